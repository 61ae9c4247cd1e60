package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/credentials/verify"
)

// connect logs in with a merged config, and returns a client for Manila.
func connect(ctx context.Context, client *http.Client, config []byte) (*gophercloud.ServiceClient, error) {
	// wayout: the settings, exactly as the check below and "wayout doctor" read them.
	login, err := credentials.ReadOpenStackLogin(config, credentials.OpenStackOptions{})
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	// wayout: check first. Gophercloud gives the same 401 for a wrong password and a wrong project.
	if _, err := verify.OpenStack(ctx, client, config, verify.OpenStackOptions{Service: "sharev2"}); err != nil {
		return nil, err
	}
	provider, err := openstack.NewClient(login.AuthURL)
	if err != nil {
		return nil, err
	}
	// wayout: hand over the client before the first request.
	provider.HTTPClient = *client
	if err := openstack.AuthenticateV3(ctx, provider, tokenRequest{login.Request}, gophercloud.EndpointOpts{}); err != nil {
		return nil, err
	}
	where := gophercloud.EndpointOpts{Region: login.Region, Availability: gophercloud.Availability(login.Interface)}
	manila, err := openstack.NewSharedFileSystemV2(provider, where)
	if err != nil {
		return nil, err
	}
	manila.Microversion = "2.6" // the first to give both the name and the id of a share's type
	return manila, nil
}

// A tokenRequest gives gophercloud a request that is ready to send, in place of
// the AuthOptions from which it would build its own.
type tokenRequest struct{ body credentials.Secret }

func (r tokenRequest) ToTokenV3CreateMap(map[string]any) (map[string]any, error) {
	var request map[string]any
	err := json.Unmarshal([]byte(r.body.Reveal()), &request)
	return request, err
}

// ToTokenV3ScopeMap returns no scope, since the body holds it.
func (tokenRequest) ToTokenV3ScopeMap() (map[string]any, error) { return nil, nil }

func (tokenRequest) ToTokenV3HeadersMap(map[string]any) (map[string]string, error) { return nil, nil }

// CanReauth is false, since cloud.do logs in again itself, with the newest credentials.
func (tokenRequest) CanReauth() bool { return false }
