package proxy_test

import (
	"fmt"
	"log"
	"net/netip"
	"net/url"

	"github.com/wayout/wayout/proxy"
)

func ExampleRules_RouteResolved() {
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128", NoProxy: "10.0.0.0/8"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	u := &url.URL{Scheme: "https", Host: "registry.test"}
	inside, outside := netip.MustParseAddr("10.0.0.7"), netip.MustParseAddr("203.0.113.7")
	for _, addrs := range [][]netip.Addr{{inside}, {inside, outside}, {netip.IPv6Loopback()}, nil} {
		fmt.Println(addrs, rules.RouteResolved(u, addrs).Direct())
	}
	// Output:
	// [10.0.0.7] true
	// [10.0.0.7 203.0.113.7] false
	// [::1] false
	// [] false
}
