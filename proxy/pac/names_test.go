package pac

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// slowDNS is a Resolver that takes this long to give every name the same address.
type slowDNS time.Duration

func (d slowDNS) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	select {
	case <-time.After(time.Duration(d)):
		return office["wiki.corp"], nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// expectTimedAnswer checks an answer, and how long it takes by the clock of synctest.
func expectTimedAnswer(t *testing.T, s *Script, host, want string, took time.Duration) {
	t.Helper()
	start := time.Now()
	expectAnswer(t, s, &url.URL{Scheme: "https", Host: host}, want)
	if got := time.Since(start); got != took {
		t.Errorf("%s took %v, want %v", host, got, took)
	}
}

func TestSlowLookUpsHoldUpNoOtherCall(t *testing.T) {
	for _, tt := range []struct {
		dns, took time.Duration
		want      string
	}{
		{time.Hour, 2 * lookupWait, "PROXY outside:1"},
		{time.Second, time.Second, "PROXY inside:1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, script(`if (host == "plain") return "DIRECT";
				return isResolvable(host) || isResolvable("www." + host) ? "PROXY inside:1" : "PROXY outside:1"`),
				Options{Resolver: slowDNS(tt.dns), Refresh: time.Hour})
			var calls sync.WaitGroup
			for i := range 3 * maxBusy {
				calls.Go(func() { expectTimedAnswer(t, s, fmt.Sprint("host", i), tt.want, tt.took) })
			}
			synctest.Wait()
			expectTimedAnswer(t, s, "plain", "DIRECT", 0)
			calls.Wait()
			time.Sleep(lookupTimeout)
		})
	}
}

func TestSlowLookUpSendsNothingDirect(t *testing.T) {
	const away = `isResolvable("proxy.corp") ? "PROXY a:1" : "DIRECT"`
	for _, tt := range []struct {
		text      string
		dns, took time.Duration
		want      string
	}{
		{script("return " + away), 5 * time.Second, 5 * time.Second, "PROXY a:1"},
		{script("return " + away), time.Hour, lookupTimeout, "DIRECT"},
		{"var route = " + away + ";" + script("return route"), 5 * time.Second, 5*time.Second - lookupWait, "PROXY a:1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			expectTimedAnswer(t, open(t, tt.text, Options{Resolver: slowDNS(tt.dns), Refresh: time.Hour}), "a.test", tt.want, tt.took)
		})
	}
}

func TestLateAnswerIsKeptAndThenAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dns = 5 * time.Second
		s := open(t, script(`return isResolvable(host) ? "DIRECT" : "PROXY a:1"`), Options{Resolver: slowDNS(dns), Refresh: time.Hour})
		expectTimedAnswer(t, s, "wiki.corp", "PROXY a:1", lookupWait)
		time.Sleep(dns)
		expectTimedAnswer(t, s, "wiki.corp", "DIRECT", 0)
		time.Sleep(nameLifetime)
		expectTimedAnswer(t, s, "wiki.corp", "DIRECT", dns)
	})
}

func TestScriptFollowsANewAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, "var saved = myIpAddress();"+script(`return saved + " " + myIpAddress()`), Options{Refresh: time.Hour})
		expectAnswer(t, s, target, "192.0.2.7 192.0.2.7")
		s.names.own = func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("192.0.2.8")} }
		time.Sleep(ownLifetime)
		expectAnswer(t, s, target, "192.0.2.8 192.0.2.8")
	})
}

func TestMainAddressIsThatOfARoute(t *testing.T) {
	var all []netip.Addr
	for _, text := range []string{"127.0.0.1", "172.17.0.1", "fe80::1", "10.40.2.7", "2001:db8:7::7"} {
		all = append(all, netip.MustParseAddr(text))
	}
	for name, tt := range map[string]struct {
		routes map[string]string // the source for each block
		want   string
	}{
		"default route":  {map[string]string{"0.0.0.0/0": "10.40.2.7"}, "10.40.2.7;172.17.0.1;2001:db8:7::7"},
		"both families":  {map[string]string{"0.0.0.0/0": "10.40.2.7", "::/0": "2001:db8:7::7"}, "10.40.2.7;2001:db8:7::7;172.17.0.1"},
		"private route":  {map[string]string{"10.0.0.0/8": "10.40.2.7"}, "10.40.2.7;172.17.0.1;2001:db8:7::7"},
		"loopback route": {map[string]string{"0.0.0.0/0": "127.0.0.1"}, "172.17.0.1;10.40.2.7;2001:db8:7::7"},
		"no route":       {nil, "172.17.0.1;10.40.2.7;2001:db8:7::7"},
	} {
		sourceFor := func(destination netip.Addr) netip.Addr {
			for block, source := range tt.routes {
				if netip.MustParsePrefix(block).Contains(destination) {
					return netip.MustParseAddr(source)
				}
			}
			return netip.Addr{}
		}
		if diff := cmp.Diff(tt.want, joinAddresses(machineAddresses(sourceFor, all))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRouteToLoopbackStartsThere(t *testing.T) {
	if want := netip.MustParseAddr("127.0.0.1"); routeSource(want) != want {
		t.Errorf("got %v, want %v", routeSource(want), want)
	}
}

func TestGrowthOfTheProgramFailsNoCall(t *testing.T) {
	s := open(t, script(`myIpAddress(); return "DIRECT"`), Options{timeLimit: maxCallTime})
	var cache []byte
	s.names.own = func() []netip.Addr {
		cache = make([]byte, 2*maxGrowth)
		return nil
	}
	runtime.GC()
	expectAnswer(t, s, target, "DIRECT")
	runtime.KeepAlive(cache)
}
