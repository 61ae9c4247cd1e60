package main

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/proxy"
)

const (
	checkInterval = time.Minute
	checkTimeout  = 15 * time.Second
)

// A cloudCheck asks whether the cloud offers file shares. It keeps the answer
// for a while, since a login for each event would soon lock an account whose
// password is wrong, and a slow cloud would hold up every repair.
type cloudCheck struct {
	client *http.Client

	rules  *proxy.Rules // what the last answer was for
	config []byte
	asked  time.Time
	answer error
}

func (c *cloudCheck) run(ctx context.Context, rules *proxy.Rules, cloudConf string, secret map[string][]byte) error {
	// wayout: merge in memory what the driver's init container merges in the pod.
	merged, err := credentials.Merge(ctx, credentials.OpenStack(credentials.OpenStackOptions{}), []byte(cloudConf), credentials.Map(secret))
	if err != nil {
		return err
	}

	config := merged.Bytes()
	if rules != c.rules || !bytes.Equal(config, c.config) || time.Since(c.asked) >= checkInterval {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		c.rules, c.config, c.asked = rules, config, time.Now()
		// wayout: the error tells unreachable from absent from rejected, and holds no secret.
		_, c.answer = verify.OpenStack(ctx, c.client, config, verify.OpenStackOptions{Service: "sharev2"})
	}
	return c.answer
}
