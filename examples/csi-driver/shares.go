package main

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/sharedfilesystems/v2/shares"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// findOrCreate returns the share with the wanted name, which may differ from want in all else.
func (c *cloud) findOrCreate(ctx context.Context, want shares.CreateOpts) (share *shares.Share, err error) {
	err = c.do(ctx, func(manila *gophercloud.ServiceClient) error {
		pages, err := shares.ListDetail(manila, shares.ListOpts{Name: want.Name}).AllPages(ctx)
		if err != nil {
			return err
		}
		found, err := shares.ExtractShares(pages)
		switch {
		case err != nil:
		case len(found) == 0:
			share, err = shares.Create(ctx, manila, want).Extract()
		case len(found) == 1:
			share = &found[0]
		default:
			err = status.Errorf(codes.FailedPrecondition, "%d shares are named %q; rename or delete all but one", len(found), want.Name)
		}
		return err
	})
	if err == nil && share == nil {
		err = status.Error(codes.Unavailable, "Manila's answer holds no share")
	}
	return share, err
}

// get returns nil if there is no such share.
func (c *cloud) get(ctx context.Context, id string) (share *shares.Share, err error) {
	if uuid.Validate(id) != nil { // it becomes part of a URL
		return nil, nil
	}
	err = c.do(ctx, func(manila *gophercloud.ServiceClient) error {
		share, err = shares.Get(ctx, manila, id).Extract()
		return ignoreNotFound(err)
	})
	return share, err
}

func (c *cloud) delete(ctx context.Context, id string) error {
	return c.do(ctx, func(manila *gophercloud.ServiceClient) error {
		return ignoreNotFound(shares.Delete(ctx, manila, id).ExtractErr())
	})
}

// await returns the share once it has left a state, or nil once it is gone.
// Any failure is Unavailable, since Manila carries on and the caller has to ask again.
func (c *cloud) await(ctx context.Context, share *shares.Share, state string) (*shares.Share, error) {
	for pause := 10 * time.Millisecond; share != nil && share.Status == state; pause = min(2*pause, 3*time.Second) {
		var err error
		id := share.ID
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(pause):
			share, err = c.get(ctx, id)
		}
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "share %s is still %s: %v", id, state, err)
		}
	}
	return share, nil
}

func ignoreNotFound(err error) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	}
	return err
}
