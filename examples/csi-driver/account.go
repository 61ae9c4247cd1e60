package main

import (
	"context"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wayout/wayout/credentials/verify"
)

const loginPause = time.Minute

// An account is one version of the merged config, and how its last login went.
type account struct {
	config []byte
	manila *gophercloud.ServiceClient // nil while there is no token
	err    error
	tried  time.Time
}

// login gets a token if there is none. It pauses after a refusal, since
// repeated ones lock the user out, and after any failure if the caller can wait.
func (a *account) login(ctx context.Context, client *http.Client, canWait bool) error {
	if a.manila != nil {
		return nil
	}
	if a.err != nil && time.Since(a.tried) < loginPause && (canWait || codeOf(a.err) == codes.Unauthenticated) {
		return a.err
	}
	a.manila, a.err = connect(ctx, client, a.config)
	a.tried = time.Now()
	return a.err
}

func connect(ctx context.Context, client *http.Client, config []byte) (*gophercloud.ServiceClient, error) {
	// wayout: check first. Gophercloud gives the same 401 for a wrong password and a wrong project.
	if _, err := verify.OpenStack(ctx, client, config, verify.OpenStackOptions{Service: "sharev2"}); err != nil {
		return nil, err
	}
	auth, where, err := parseConfig(config)
	if err == nil {
		err = checkAuth(auth)
	}
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return nil, err
	}
	// wayout: hand over the client before the first request.
	provider.HTTPClient = *client
	if err := openstack.Authenticate(ctx, provider, auth); err != nil {
		return nil, err
	}
	manila, err := openstack.NewSharedFileSystemV2(provider, where)
	if err != nil {
		return nil, err
	}
	manila.Microversion = "2.6" // the first to give both the name and the id of a share's type
	return manila, nil
}
