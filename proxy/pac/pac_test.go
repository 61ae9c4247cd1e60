package pac

import (
	"context"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/wayout/wayout/internal/simnet"
)

// hosts is a Resolver with fixed answers.
type hosts map[string][]netip.Addr

func (h hosts) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return h[host], nil
}

var (
	office = hosts{"wiki.corp": {netip.MustParseAddr("2001:db8::7"), netip.MustParseAddr("192.0.2.7")}}
	target = &url.URL{Scheme: "https", Host: "cloud.test"}
)

// script returns a script whose function has this body.
func script(body string) string { return "function FindProxyForURL(url, host) {\n" + body + "\n}\n" }

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t testing.TB, text string, options Options) *Script {
	t.Helper()
	if options.Resolver == nil {
		options.Resolver = office
	}
	options.own = func() []netip.Addr { return office["wiki.corp"] }
	s, err := Open(t.Context(), write(t, filepath.Join(t.TempDir(), "proxy.pac"), text), options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectAnswer(t *testing.T, s *Script, u *url.URL, want string) {
	t.Helper()
	if got, err := s.Find(t.Context(), u); got.Text != want {
		t.Errorf("got %q, %v; want %q", got.Text, err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v, want an error with %q and no secret", err, want)
	}
}

func TestScriptSeesNoSecretOfAURL(t *testing.T) {
	s := open(t, script(`return url + " " + host`), Options{})
	for text, want := range map[string]string{
		"https://u:SECRET@Cloud.Test:443/SECRET?SECRET#SECRET": "https://cloud.test/ cloud.test",
		"wss://cloud.test:8443/SECRET":                         "wss://cloud.test:8443/ cloud.test",
		"http://u:SECRET@cloud.test:80/a%2Fb?c#SECRET":         "http://cloud.test/a%2Fb?c cloud.test",
		"https://[2001:db8::1]/":                               "https://[2001:db8::1]/ 2001:db8::1",
		"https://bücher.test":                                  "https://xn--bcher-kva.test/ xn--bcher-kva.test",
	} {
		u, _ := url.Parse(text)
		expectAnswer(t, s, u, want)
	}
}

func TestHelperFunctions(t *testing.T) {
	// It is Friday in this zone, and already Saturday in GMT.
	now := time.Date(2026, time.December, 25, 22, 30, 15, 0, time.FixedZone("", -5*3600))
	for expression, want := range map[string]string{
		`isPlainHostName("wiki"), isPlainHostName("wiki.corp"), isPlainHostName("::1")`:                "true,false,false",
		`dnsDomainIs("a.corp", ".corp"), dnsDomainIs("corp", ".corp"), dnsDomainLevels("a.b.c")`:       "true,false,2",
		`localHostOrDomainIs("a", "a.corp"), localHostOrDomainIs("a.home", "a.corp")`:                  "true,false",
		`shExpMatch("a.corp", "*.c*p"), shExpMatch("a", "a*a"), shExpMatch("b7", "(a|b)[0-9]")`:        "true,false,true",
		`dnsResolve("wiki.corp"), dnsResolve("none") === null, isResolvable("none")`:                   "192.0.2.7,true,false",
		`isInNet("wiki.corp", "192.0.2.0", "255.255.255.000"), isInNet(null, "0.0.0.0", "0.0.0.0")`:    "true,false",
		`dnsResolveEx("wiki.corp"), isInNetEx("wiki.corp", "2001:db8::/32"), isResolvableEx("none")`:   "2001:db8::7;192.0.2.7,true,false",
		`sortIpAddressList("192.0.2.9;::2;192.0.2.1"), convert_addr("0.0.1.2")`:                        "::2;192.0.2.1;192.0.2.9,258",
		`weekdayRange("FRI"), weekdayRange("FRI", "GMT"), weekdayRange("THU", "MON")`:                  "true,false,true",
		`timeRange(22), timeRange(3, "GMT"), timeRange(22, 0, 6, 0), timeRange(22, 30, 16, 23, 0, 0)`:  "true,true,true,false",
		`dateRange(25), dateRange("NOV", "FEB"), dateRange(26, "DEC", "GMT"), dateRange(2027, 2030)`:   "true,true,true,false",
		`dateRange(1, "DEC", 2026, 24, "DEC", 2026), dateRange("DEC", 2026, "JAN", 2027), dateRange()`: "false,true,false",
		`typeof require, typeof fetch, typeof XMLHttpRequest`:                                          "undefined,undefined,undefined",
		`typeof process, typeof eval`: "undefined,undefined",
		`(function() { var keys = ""; for (var k in ["a", "b"]) keys += k; return keys })()`:    "01",
		`"a.b".split(".").concat(["c"]).join("-").replace(/b/, "x"), /^(?!a)(b)\1$/.test("bb")`: "a-x-c,true",
	} {
		t.Run(expression, func(t *testing.T) {
			expectAnswer(t, open(t, script("return String(["+expression+"])"), Options{now: func() time.Time { return now }}), target, want)
		})
	}
}

func TestRunawayFailsOnlyItsRequest(t *testing.T) {
	const short, ample = 300 * time.Millisecond, maxCallTime
	for _, tt := range []struct {
		body      string
		timeLimit time.Duration
		want      string
	}{
		{`for (;;) try { for (;;) {} } catch (e) {}`, short, "ran for more than"},
		{`/^(?=a)(a+)+$/.test("a".repeat(50) + "b")`, short, "ran for more than"},
		{`(function f() { try { f() } catch (e) {} })()`, ample, "nest more than 1000 deep"},
		{`var a = []; for (var i = 0; i < 5000; i++) a = [a]; String(a)`, ample, "nest more than 1000 deep"},
		{`for (var all = [], i = 0; i < 400; i++) all.push("x".repeat(1 << 10).repeat(1 << 10))`, ample, "more than 64 MiB"},
		{`try { "x".repeat(1 << 14).repeat(1 << 15) } catch (e) {}`, ample, "more than 64 MiB"},
		{`new Array(1e9).join("x")`, ample, "array of more than"},
		{`return "x".repeat(5000)`, ample, "more than 4096 characters"},
		{`missing()`, ample, "it threw ReferenceError: missing is not defined at FindProxyForURL (script:2"},
		{`return`, ample, "it returned undefined"},
		{`return ["DIRECT"]`, ample, "other than a string"},
	} {
		t.Run(tt.body, func(t *testing.T) {
			s := open(t, script(`if (host == "cloud.test") { `+tt.body+` } return "DIRECT"`), Options{})
			s.options.timeLimit = tt.timeLimit
			proxies, err := s.Proxies(t.Context(), target)
			if expectError(t, err, tt.want); proxies != nil {
				t.Errorf("got the routes %v", proxies)
			}
			s.options.timeLimit = ample
			expectAnswer(t, s, &url.URL{Scheme: "https", Host: "other.test"}, "DIRECT")
		})
	}
}

func TestCallEndsWithItsContext(t *testing.T) {
	s := open(t, script(`for (;;) {}`), Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Find(ctx, target); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	s := open(t, "var saved;"+script(`saved = host; dnsResolve(host); return saved`), Options{})
	var calls sync.WaitGroup
	for i := range 2 * maxBusy {
		calls.Add(1)
		go func() {
			defer calls.Done()
			host := fmt.Sprint("host", i)
			expectAnswer(t, s, &url.URL{Scheme: "https", Host: host}, host)
		}()
	}
	calls.Wait()
}

func toUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	text := script("// Zürich\nreturn 'DIRECT'")
	for name, saved := range map[string]string{
		"BOM":        "\ufeff" + text,
		"CRLF":       strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":         strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":   toUTF16(binary.LittleEndian, "\ufeff"+text),
		"UTF-16BE":   toUTF16(binary.BigEndian, "\ufeff"+text),
		"Latin-1":    strings.ReplaceAll(text, "ü", "\xfc"),
		"source map": text + "//# sourceMappingURL=file:///missing.map\n",
	} {
		t.Run(name, func(t *testing.T) { expectAnswer(t, open(t, saved, Options{}), target, "DIRECT") })
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "proxy.pac")
	for want, text := range map[string]string{
		"it is empty":                 " \n",
		"HTML page":                   "<!DOCTYPE html>",
		"not valid JavaScript":        script("return ("),
		"no function FindProxyForURL": "var a",
		"it threw Error: early":       `throw new Error("early")`,
		"of 1 MiB":                    script("") + strings.Repeat(" ", maxScript),
		"brackets nest":               strings.Repeat("(", maxDepth+1),
	} {
		_, err := Open(t.Context(), write(t, path, text), Options{})
		expectError(t, err, want)
	}
	for location, want := range map[string]string{
		"":                          "it is empty",
		path + ".missing":           "proxy.pac.missing",
		"config.test/proxy.pac":     "start it with http://",
		"ftp://u:SECRET@wpad.test/": "must be a file's name",
		"http://u:SECRET":           "not a valid URL",
	} {
		_, err := Open(t.Context(), location, Options{})
		expectError(t, err, want)
	}
}

func TestLastGoodScriptStays(t *testing.T) {
	var served atomic.Value
	served.Store(script(`return "PROXY first:1"`))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served.Load() == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, served.Load())
	}))
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	var reported []error
	s, err := Open(t.Context(), server.URL+"/proxy.pac?key=SECRET", Options{
		RootCAs: roots, Refresh: time.Hour, OnReloadError: func(err error) { reported = append(reported, err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ text, answer, failure string }{
		{"", "PROXY first:1", "503"},
		{"function (", "PROXY first:1", "not valid JavaScript"},
		{script(`return "PROXY second:1"`), "PROXY second:1", ""},
	} {
		reported = nil
		served.Store(step.text)
		s.reload(t.Context())
		s.reload(t.Context())
		expectAnswer(t, s, target, step.answer)
		if len(reported) != min(len(step.failure), 1) {
			t.Fatalf("for %q, got the reports %v", step.text, reported)
		}
		if step.failure != "" {
			expectError(t, reported[0], step.failure)
		}
	}
	server.Close()
	s.reload(t.Context())
	expectAnswer(t, s, target, "PROXY second:1")
	expectError(t, errors.Join(reported...), "keeping the last good PAC script")
}

func TestChangedFileIsReadOnItsNextUse(t *testing.T) {
	s := open(t, script(`return "PROXY first:1"`), Options{Refresh: time.Nanosecond})
	write(t, s.String(), script(`return "DIRECT"`))
	if !simnet.Eventually(func() bool { result, _ := s.Find(t.Context(), target); return result.Text == "DIRECT" }) {
		t.Error("the old script still answers")
	}
}

func BenchmarkFind(b *testing.B) {
	s := open(b, script(`return isPlainHostName(host) || shExpMatch(host, "*.corp") ? "DIRECT" : "PROXY a:1; PROXY b:1"`), Options{})
	for b.Loop() {
		if _, err := s.Find(b.Context(), target); err != nil {
			b.Fatal(err)
		}
	}
}

// Whatever the text, a script gives a route or an error, and never ends the program.
func FuzzScript(f *testing.F) {
	f.Add(script(`return shExpMatch(host, "*.(test|corp)") && isInNet("wiki.corp", "192.0.2.0", "255.255.255.0") ? "PROXY a:1" : "DIRECT"`))
	f.Add(script(`return dateRange(1, "JAN", 2, "FEB") || timeRange(1, 2, "GMT") || weekdayRange("MON") ` +
		`? sortIpAddressList("::1") : "DIRECT"`))
	f.Add(toUTF16(binary.LittleEndian, "\ufeff"+script(`return /^c/.test(host) ? ["SOCKS a", "DIRECT"].join(";") : null`)))
	path := filepath.Join(f.TempDir(), "proxy.pac")
	options := Options{Resolver: office, own: func() []netip.Addr { return nil }, timeLimit: 100 * time.Millisecond}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Open(t.Context(), write(t, path, text), options)
		if err != nil {
			return
		}
		if result, err := s.Find(t.Context(), target); (err == nil) == (len(result.Proxies) == 0) {
			t.Errorf("got the routes %v, and the error %v", result.Proxies, err)
		}
	})
}

// BenchmarkFindInALongScript is the cost of an answer that cannot be reused.
func BenchmarkFindInALongScript(b *testing.B) {
	for name, line := range map[string]string{
		"helpers": `if (dnsDomainIs(host, ".h%[1]d.corp") || shExpMatch(host, "*.h%[1]d.*")) return "DIRECT";`,
		"regexps": `if (/\.h%d\.corp$/i.test(host)) return "DIRECT";`,
	} {
		b.Run(name, func(b *testing.B) {
			s := open(b, script(numbered(line+"\n", 500)+`return "PROXY a:1"`), Options{})
			s.program.Load().memo.disable()
			for b.Loop() {
				if _, err := s.Find(b.Context(), target); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
