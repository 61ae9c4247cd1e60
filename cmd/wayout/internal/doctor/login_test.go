package doctor

import (
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

func TestChecksShareOneTryOfAPassword(t *testing.T) {
	for name, tt := range map[string]struct {
		status        int
		delay         time.Duration
		sent, refused int64
	}{
		"rejected": {407, time.Millisecond, 1, 5},
		"accepted": {200, time.Millisecond, 5, 0},
		// The turns run out, and only the login's own limit holds the rest back.
		"slow targets": {200, time.Hour, 3, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			next, _ := negotiate.New(negotiate.Options{})
			login := &carefulLogin{next: next, patience: time.Second, hide: func(*url.URL) {}, trials: map[string]*trial{}}
			var (
				checks        sync.WaitGroup
				sent, refused atomic.Int64
			)
			send := func(transport.LoginStep) (transport.LoginReply, error) {
				sent.Add(1)
				time.Sleep(tt.delay)
				return transport.LoginReply{Status: tt.status, Challenges: []string{"Basic"}}, nil
			}
			for range 5 {
				checks.Go(func() {
					if login.LogIn(t.Context(), &url.URL{Host: "proxy.test", User: url.UserPassword("me", "hunter2")}, send) != nil {
						refused.Add(1)
					}
				})
			}
			time.Sleep(30 * time.Second)
			if got := sent.Load(); got != tt.sent {
				t.Errorf("%s: sent the password %d times, want %d", name, got, tt.sent)
			}
			checks.Wait()
			if got := refused.Load(); got != tt.refused {
				t.Errorf("%s: %d checks failed, want %d", name, got, tt.refused)
			}
		})
	}
}
