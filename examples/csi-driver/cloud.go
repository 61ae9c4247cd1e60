package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A cloud makes calls to Manila with the newest credentials that work.
type cloud struct {
	options options
	http    *http.Client
	log     *slog.Logger

	mu       sync.Mutex
	latest   *account // what the files say
	good     *account // the last that logged in; nil until one has
	reported string   // the last bad update that was logged
}

func newCloud(o options, log *slog.Logger) (*cloud, error) {
	// wayout: take the route from HTTPS_PROXY and NO_PROXY.
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return nil, err
	}
	for _, finding := range router.Load().Findings() {
		log.Warn("doubtful proxy setting", "finding", finding)
	}
	var caFiles []string
	if o.caFile != "" {
		caFiles = []string{o.caFile}
	}
	// wayout: one transport for every call. It follows the CA file by itself.
	t, err := transport.New(router, transport.Options{CAFiles: caFiles, Logger: log})
	if err != nil {
		return nil, err
	}
	// Gophercloud discovers versions with no context, so only this limit ends that.
	client := &http.Client{Transport: t, Timeout: time.Minute}
	return &cloud{options: o, http: client, log: log, latest: &account{}}, nil
}

// do runs call, and once more with a new token if the old one has expired.
func (c *cloud) do(ctx context.Context, call func(*gophercloud.ServiceClient) error) error {
	manila, err := c.client(ctx, nil)
	if err != nil {
		return err
	}
	if err = call(manila); !gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return err
	}
	if manila, err = c.client(ctx, manila); err != nil {
		return err
	}
	return call(manila)
}

// client reads the files on each use. That costs far less than the call that
// follows, and leaves nothing to watch.
func (c *cloud) client(ctx context.Context, expired *gophercloud.ServiceClient) (*gophercloud.ServiceClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.good != nil && c.good.manila == expired {
		c.good.manila = nil
	}

	config, warnings, err := c.read(ctx)
	if err == nil {
		if !bytes.Equal(config, c.latest.config) {
			c.latest = &account{config: config}
			for _, warning := range warnings {
				c.log.Warn("doubtful credentials", "warning", warning)
			}
		}
		canWait := c.good != nil && c.good.manila != nil
		if err = c.latest.login(ctx, c.http, canWait); err == nil && c.good != c.latest {
			c.good = c.latest
			c.log.Info("using new credentials")
		}
		if c.good == c.latest {
			c.reported = ""
			return c.good.manila, err
		}
	}
	if c.good == nil {
		return nil, err
	}
	if c.reported != err.Error() {
		c.reported = err.Error()
		c.log.Warn("keeping the last good credentials", "error", err)
	}
	if c.good.login(ctx, c.http, false) != nil {
		return nil, fmt.Errorf("%w; the last good credentials fail too", err)
	}
	return c.good.manila, nil
}

func (c *cloud) read(ctx context.Context) (config []byte, warnings []string, err error) {
	config, err = os.ReadFile(c.options.cloudConfig)
	if err == nil && c.options.credsPath != "" {
		// wayout: merge the Secret into the config, in memory.
		var merged credentials.Result
		format := credentials.OpenStack(credentials.OpenStackOptions{})
		merged, err = credentials.Merge(ctx, format, config, credentials.Dir(c.options.credsPath))
		config, warnings = merged.Bytes(), merged.Warnings()
	}
	if err != nil {
		return nil, nil, status.Errorf(codes.FailedPrecondition, "loading %s: %v", c.options.cloudConfig, err)
	}
	return config, warnings, nil
}
