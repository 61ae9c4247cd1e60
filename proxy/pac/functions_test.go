package pac

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSlipFailsTheRequest(t *testing.T) {
	for condition, want := range map[string]string{
		`dnsDomainIs(host)`:                        "must be a string, and is undefined at FindProxyForURL (script:2:",
		`dnsDomainIs(".corp")`:                     "argument 2 of dnsDomainIs",
		`dnsDomainIs(host, null)`:                  "argument 2 of dnsDomainIs must be a string, and is null",
		`dnsDomainIs(host, [".a", , ".b"][1])`:     "argument 2 of dnsDomainIs",
		`dnsDomainIs(url.host, ".corp")`:           "argument 1 of dnsDomainIs",
		`isPlainHostName()`:                        "argument 1 of isPlainHostName",
		`isPlainHostName(dnsResolve(host))`:        "argument 1 of isPlainHostName",
		`isPlainHostName(host.length)`:             "argument 1 of isPlainHostName",
		`isPlainHostName([])`:                      "argument 1 of isPlainHostName",
		`dnsDomainLevels(url.host) == 0`:           "argument 1 of dnsDomainLevels",
		`localHostOrDomainIs()`:                    "argument 2 of localHostOrDomainIs",
		`!localHostOrDomainIs(host)`:               "argument 2 of localHostOrDomainIs",
		`shExpMatch(url.host, host.pattern)`:       "argument 2 of shExpMatch",
		`!shExpMatch(host, /test/)`:                "argument 2 of shExpMatch",
		`(convert_addr(host.mask) & 0xff) == 0`:    "argument 1 of convert_addr",
		`convert_addr(dnsResolve(host)) < 1 << 24`: "argument 1 of convert_addr",
		`!timeRange(9, 17, "UTC")`:                 "timeRange takes 1, 2, 4 or 6 numbers",
	} {
		t.Run(condition, func(t *testing.T) {
			proxies, err := open(t, script(`return `+condition+` ? "DIRECT" : "PROXY a:1"`), Options{}).Proxies(t.Context(), target)
			if expectError(t, err, want); proxies != nil {
				t.Errorf("got the routes %v", proxies)
			}
		})
	}
}

func TestOddArgumentsGiveWhatBrowsersGive(t *testing.T) {
	resolver := hosts{"undefined": office["wiki.corp"], "null": office["wiki.corp"]}
	for expression, want := range map[string]string{
		`dnsDomainIs(host, []), dnsDomainIs(host, [".test"]), dnsDomainIs(host, function() {})`: "false,false,false",
		`dnsDomainIs(host, new String(".test")), dnsDomainIs(host, "")`:                         "true,true",
		`localHostOrDomainIs(null, ".corp"), localHostOrDomainIs(undefined, "")`:                "false,false",
		`shExpMatch(null, "10.*"), shExpMatch(undefined, "")`:                                   "false,false",
		`isResolvable(), isResolvable(null), dnsResolve() === null`:                             "false,false,true",
		`isInNet(undefined, "0.0.0.0", "0.0.0.0"), isInNet("10.0.0.1", "10.0.0.0")`:             "false,false",
		`isValidIpAddress("10.0.0.001"), isValidIpAddress("10.0.0.256"), isValidIpAddress()`:    "true,false,false",
		`isValidIpAddress(" 10.0.0.1"), isValidIpAddress("::1"), isValidIpAddress(host)`:        "false,false,false",
		`weekdayRange(), weekdayRange(undefined), dateRange(undefined), timeRange(undefined)`:   "false,false,false,false",
	} {
		t.Run(expression, func(t *testing.T) {
			got, err := open(t, script("return String(["+expression+"])"), Options{Resolver: resolver}).Find(t.Context(), target)
			if diff := cmp.Diff(want, got.Text); diff != "" {
				t.Errorf("got the error %v, and (-want +got):\n%s", err, diff)
			}
		})
	}
}
