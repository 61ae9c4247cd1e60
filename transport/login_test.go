package transport_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/transport"
)

func TestZeroOptionsHoldBackAWrongPassword(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		for _, target := range []string{"http://cloud.test", "https://cloud.test"} {
			f := newFixture(t)
			var failed atomic.Int32
			f.proxy.Allow = func(login string) bool {
				if strings.HasSuffix(login, "old") {
					failed.Add(1)
				}
				return login == "me:SECRET"
			}
			f.use(scheme+"://me:SECRET-old@proxy.test:3128", "")
			rt := f.transport(transport.Options{})
			var err error
			for range 20 {
				_, err = fetch(rt, target)
			}
			_ = failure(t, err, transport.StageProxyAuth, "so as not to lock the account")
			// A stalled machine may reach the first retry.
			if n := failed.Load(); n < 1 || n > 2 {
				t.Errorf("%s by %s: %d failed logins", target, scheme, n)
			}
			f.use(scheme+"://me:SECRET@proxy.test:3128", "")
			if _, err := fetch(rt, target); err != nil {
				t.Errorf("%s by %s, with a new password: %v", target, scheme, err)
			}
		}
	}
}
