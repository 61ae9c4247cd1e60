package main

import (
	"context"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/gophercloud/gophercloud/v2/openstack/sharedfilesystems/v2/shares"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type controller struct {
	csi.UnimplementedControllerServer
	cloud    *cloud
	creating sync.Map // by name, since Manila would make two shares with the same one
}

func (*controller) ControllerGetCapabilities(
	context.Context, *csi.ControllerGetCapabilitiesRequest,
) (*csi.ControllerGetCapabilitiesResponse, error) {
	rpc := &csi.ControllerServiceCapability_RPC{Type: csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME}
	return &csi.ControllerGetCapabilitiesResponse{
		Capabilities: []*csi.ControllerServiceCapability{{Type: &csi.ControllerServiceCapability_Rpc{Rpc: rpc}}},
	}, nil
}

func (c *controller) CreateVolume(ctx context.Context, req *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	want, err := shareFor(req)
	if err != nil {
		return nil, err
	}
	if _, busy := c.creating.LoadOrStore(want.Name, true); busy {
		return nil, status.Errorf(codes.Aborted, "volume %q is being created", want.Name)
	}
	defer c.creating.Delete(want.Name)

	share, err := c.cloud.findOrCreate(ctx, want)
	if err != nil {
		return nil, err
	}
	if !satisfies(share, want, req.GetCapacityRange()) {
		return nil, status.Errorf(codes.AlreadyExists, "volume %q exists with another size, protocol or type", want.Name)
	}
	if share, err = c.cloud.await(ctx, share, "creating"); err != nil {
		return nil, err
	}
	switch {
	case share == nil:
		return nil, status.Errorf(codes.Aborted, "volume %q was deleted meanwhile", want.Name)
	case share.Status == "available":
		return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: share.ID, CapacityBytes: int64(share.Size) * gib}}, nil
	case share.Status == "error":
		// The caller never learns this id, so nobody else would delete it.
		if err := c.remove(ctx, share); err != nil {
			return nil, err
		}
		return nil, status.Errorf(codes.Internal, "share %s could not be built; Manila's user messages say why", share.ID)
	}
	return nil, status.Errorf(codes.Aborted, "share %s is %s", share.ID, share.Status)
}

func (c *controller) DeleteVolume(ctx context.Context, req *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if req.GetVolumeId() == "" {
		return nil, status.Error(codes.InvalidArgument, "the volume id is missing")
	}
	share, err := c.cloud.get(ctx, req.GetVolumeId())
	if share != nil {
		err = c.remove(ctx, share)
	}
	if err != nil {
		return nil, err
	}
	return &csi.DeleteVolumeResponse{}, nil
}

// remove waits for the share to go, since Manila can still fail after it has agreed.
func (c *controller) remove(ctx context.Context, share *shares.Share) error {
	if share.Status != "deleting" { // Manila refuses a second request
		if err := c.cloud.delete(ctx, share.ID); err != nil {
			return err
		}
		share.Status = "deleting"
	}
	share, err := c.cloud.await(ctx, share, "deleting")
	if share != nil {
		return status.Errorf(codes.Internal, "share %s was not deleted, and is %s", share.ID, share.Status)
	}
	return err
}

func (c *controller) ValidateVolumeCapabilities(
	ctx context.Context, req *csi.ValidateVolumeCapabilitiesRequest,
) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	if req.GetVolumeId() == "" || len(req.GetVolumeCapabilities()) == 0 {
		return nil, status.Error(codes.InvalidArgument, "the volume id or the capabilities are missing")
	}
	share, err := c.cloud.get(ctx, req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	if share == nil {
		return nil, status.Errorf(codes.NotFound, "there is no share %q", req.GetVolumeId())
	}
	if !mountable(req.GetVolumeCapabilities()) {
		return &csi.ValidateVolumeCapabilitiesResponse{Message: onlyMounts}, nil
	}
	confirmed := &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: req.GetVolumeCapabilities()}
	return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: confirmed}, nil
}
