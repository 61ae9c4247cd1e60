package pac

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/hostport"
)

// results maps what a script returns to its routes, or to "" if it is refused.
var results = map[string]string{
	"DIRECT":                                "[direct]",
	" proxy  A.test:3128 ;;\tDirect; ":      "[http://a.test:3128 direct]",
	"HTTPS a; HTTP b; SOCKS c; SOCKS5 d:9":  "[https://a:443 http://b:80 socks5://c:1080 socks5://d:9]",
	"PROXY [2001:db8::1]:8080":              "[http://[2001:db8::1]:8080]",
	"PROXY http://a:8080/; PROXY b : 8080":  "[http://a:8080 http://b:8080]",
	"SOCKS4 a:1080; PROXY b:1; DIRECT":      "[http://b:1 direct]",
	"":                                      "",
	"PROXI a:1; DIRECT":                     "",
	"PROXY; DIRECT":                         "",
	"DIRECT a:1":                            "",
	"PROXY a:65536":                         "",
	"PROXY a:1 PROXY b:1":                   "",
	"PROXY 2001:db8::1":                     "",
	"PROXY a:1/path":                        "",
	"PROXY user:SECRET@a:1":                 "",
	"PROXY a:1\r\nProxy-Authorization: abc": "",
}

func TestParseResult(t *testing.T) {
	for text, want := range results {
		proxies, err := parseResult(text)
		if want == "" {
			expectError(t, err, "it returned")
			continue
		}
		var got []string
		for _, via := range proxies {
			if via == nil {
				got = append(got, "direct")
			} else {
				got = append(got, via.String())
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzParseResult(f *testing.F) {
	for text := range results {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		proxies, err := parseResult(text)
		if (err == nil) != (len(proxies) > 0) {
			t.Fatalf("got %v, %v", proxies, err)
		}
		if err == nil && proxies[0] == nil &&
			!strings.HasPrefix(strings.ToUpper(strings.Fields(strings.ReplaceAll(text, ";", " "))[0]), "DIRECT") {
			t.Fatal("it goes direct first, though it starts with something else")
		}
		for _, via := range proxies {
			if via == nil {
				continue
			}
			again, err := url.Parse(via.String())
			if err != nil || again.Host != via.Host || via.User != nil || via.Hostname() == "" || !hostport.ValidPort(via.Port()) {
				t.Fatalf("%q is not a host and a port: %v", via, err)
			}
		}
	})
}
