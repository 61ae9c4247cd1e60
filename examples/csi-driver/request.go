package main

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/gophercloud/gophercloud/v2/openstack/sharedfilesystems/v2/shares"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	gib        = 1 << 30 // Manila's unit of size
	onlyMounts = "a share needs an access mode, and can be mounted but is no block device"
)

// shareFor checks a request, and puts it in Manila's terms.
func shareFor(req *csi.CreateVolumeRequest) (want shares.CreateOpts, err error) {
	required, limit := req.GetCapacityRange().GetRequiredBytes(), req.GetCapacityRange().GetLimitBytes()
	size := (max(required, 1)-1)/gib + 1
	switch {
	case req.GetName() == "" || len(req.GetVolumeCapabilities()) == 0:
		return want, status.Error(codes.InvalidArgument, "the name or the capabilities are missing")
	case !mountable(req.GetVolumeCapabilities()):
		return want, status.Error(codes.InvalidArgument, onlyMounts)
	case req.GetVolumeContentSource() != nil || len(req.GetMutableParameters()) > 0:
		return want, status.Error(codes.InvalidArgument, "snapshots, clones and mutable parameters are not supported")
	case required < 0 || limit < 0:
		return want, status.Error(codes.InvalidArgument, "the capacity is negative")
	case size > math.MaxInt32 || limit > 0 && size > limit/gib:
		return want, status.Error(codes.OutOfRange, "no share size, in whole GiB, is within the capacity range")
	}
	parameters := req.GetParameters()
	for key := range parameters {
		if key != "protocol" && key != "type" && !strings.HasPrefix(key, "csi.storage.k8s.io/") {
			return want, status.Errorf(codes.InvalidArgument, "unknown parameter %q; use protocol or type", key)
		}
	}
	protocol := strings.ToUpper(cmp.Or(parameters["protocol"], "NFS"))
	return shares.CreateOpts{Name: req.GetName(), Size: int(size), ShareProto: protocol, ShareType: parameters["type"]}, nil
}

func mountable(capabilities []*csi.VolumeCapability) bool {
	return !slices.ContainsFunc(capabilities, func(c *csi.VolumeCapability) bool {
		return c.GetMount() == nil || c.GetAccessMode().GetMode() == csi.VolumeCapability_AccessMode_UNKNOWN
	})
}

func satisfies(share *shares.Share, want shares.CreateOpts, capacity *csi.CapacityRange) bool {
	return share.Size >= want.Size && int64(share.Size)*gib <= cmp.Or(capacity.GetLimitBytes(), math.MaxInt64) &&
		share.ShareProto == want.ShareProto &&
		slices.Contains([]string{"", share.ShareType, share.ShareTypeName}, want.ShareType)
}
