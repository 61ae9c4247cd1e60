package main

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/credentials/verify"
)

const (
	checkTimeout = 15 * time.Second

	// How long an answer stands, while nothing changes.
	afterSuccess     = 10 * time.Minute
	afterFailure     = time.Minute
	afterRejectedMax = 30 * time.Minute
)

// A cloudCheck asks whether one cloud accepts an account and offers file shares.
// It keeps the answer, since a login for each reconcile would soon lock an account
// whose password is wrong, and a slow cloud would hold up every repair.
type cloudCheck struct {
	account map[string][]byte // what the answer is for
	via     route

	answer  error
	expires time.Time
	backoff time.Duration // grows each time that the account is rejected
}

// run returns the answer for an account, which is a Secret's data with the config under configKey.
func (c *cloudCheck) run(ctx context.Context, via route, account map[string][]byte) error {
	if !maps.EqualFunc(account, c.account, bytes.Equal) {
		*c = cloudCheck{account: account}
	}
	// Another route may mend any failure but a wrong password.
	rerouted := via.rules != c.via.rules && !failedAs(c.answer, verify.Rejected)
	c.via = via
	if time.Now().Before(c.expires) && !rerouted {
		return c.answer
	}

	c.answer = logIn(ctx, via, account)
	wait := afterFailure
	switch {
	case c.answer == nil, failedAs(c.answer, verify.Absent):
		wait, c.backoff = afterSuccess, 0
	case failedAs(c.answer, verify.Rejected): // not for ever, as the cloud may be given the password later
		c.backoff = min(max(4*c.backoff, afterFailure), afterRejectedMax)
		wait = c.backoff
	}
	c.expires = time.Now().Add(wait)
	return c.answer
}

func logIn(ctx context.Context, via route, account map[string][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// wayout: merge in memory what the driver's init container merges in the pod.
	format := credentials.OpenStack(credentials.OpenStackOptions{})
	merged, err := credentials.Merge(ctx, format, account[configKey], credentials.Map(account))
	if err != nil {
		return err
	}
	// wayout: the error tells unreachable from absent from rejected, and holds no secret.
	_, err = verify.OpenStack(ctx, via.client, merged.Bytes(), verify.OpenStackOptions{Service: "sharev2"})
	return err
}

func failedAs(err error, kind verify.Kind) bool {
	failure, ok := errors.AsType[*verify.Error](err)
	return ok && failure.Kind == kind
}
