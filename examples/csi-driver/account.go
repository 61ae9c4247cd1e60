package main

import (
	"context"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"google.golang.org/grpc/codes"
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
