package main

import (
	"context"
	"log/slog"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/sharedfilesystems/v2/shares"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const driverName = "shares.wayout.example"

type identity struct {
	csi.UnimplementedIdentityServer
	name  string
	cloud *cloud
	log   *slog.Logger
}

func (i *identity) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: i.name, VendorVersion: "0.1.0"}, nil
}

func (*identity) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	service := &csi.PluginCapability_Service{Type: csi.PluginCapability_Service_CONTROLLER_SERVICE}
	return &csi.GetPluginCapabilitiesResponse{
		Capabilities: []*csi.PluginCapability{{Type: &csi.PluginCapability_Service_{Service: service}}},
	}, nil
}

// Probe lists one share, which tries the route, the CA and the token at once.
func (i *identity) Probe(ctx context.Context, _ *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	err := i.cloud.do(ctx, func(manila *gophercloud.ServiceClient) error {
		firstOnly := func(context.Context, pagination.Page) (bool, error) { return false, nil }
		return shares.ListDetail(manila, shares.ListOpts{Limit: 1}).EachPage(ctx, firstOnly)
	})
	if err != nil {
		// wayout: an outage is "not ready", which sidecars wait out; the rest needs a person.
		if codeOf(err) != codes.Unavailable {
			return nil, status.Error(codes.FailedPrecondition, status.Convert(err).Message())
		}
		i.log.Warn("not ready", "error", err)
	}
	return &csi.ProbeResponse{Ready: wrapperspb.Bool(err == nil)}, nil
}
