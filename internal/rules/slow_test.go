package rules

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/hostport"
)

// slowMatch is the obvious matcher: it tries every entry, and keeps the most specific.
func slowMatch(entries []Entry, scheme, authority string) (text string, direct bool) {
	u := url.URL{Host: authority}
	host, _ := hostport.ASCIIName(u.Hostname())
	host = strings.ToLower(host)
	addr, err := netip.ParseAddr(host)
	zone, name := addr.Zone(), strings.TrimSuffix(host, ".")
	addr = addr.WithZone("").Unmap()

	best := -3
	for _, e := range entries {
		var covers bool
		var rank int
		switch e.Kind {
		case All:
			covers, rank = true, -2
		case Local:
			covers, rank = err != nil && !strings.Contains(name, ".") && strings.Trim(name, "0123456789") != "", -1
		case Block:
			covers, rank = e.Prefix.Contains(addr) && (e.Zone == "" || e.Zone == zone), e.Prefix.Bits()
		default:
			covers, rank = err != nil && slowName(e, name), len(e.Name)
		}
		if covers && e.allows(scheme, u.Port()) && rank > best {
			text, best = e.Text, rank
		}
	}
	return text, best > -3 || name == "localhost" || addr.IsLoopback()
}

func slowName(e Entry, name string) bool {
	if e.Glob == "" {
		return strings.HasSuffix(name, "."+e.Name) || e.Kind == Domain && name == e.Name
	}
	pattern := ""
	if e.Kind == Subdomains {
		pattern = `(?s:.*)\.`
	}
	for label := range strings.SplitSeq(e.Glob, ".") {
		if label == "*" {
			pattern += `[^.]+\.`
		} else {
			pattern += strings.Replace(label, "*", `[^.]*`, 1) + `\.`
		}
	}
	return regexp.MustCompile("^" + pattern + regexp.QuoteMeta(e.Name) + "$").MatchString(name)
}

func equalsSlow(t *testing.T, list string, hosts ...string) (hits int) {
	t.Helper()
	entries, _ := Parse(list)
	m := NewMatcher(entries, Entry{}, false)
	for _, host := range hosts {
		text, direct := slowMatch(entries, "https", host)
		for path, e := range map[string]*Entry{"tuned": m.Match("https", host), "plain": m.matchPlain("https", host)} {
			if (e != nil) != direct || e != nil && e.Text != text {
				t.Fatalf("list %q, host %q: the %s path gives %v, want %q, %v", list, host, path, e, text, direct)
			}
		}
		if direct {
			hits++
		}
	}
	return hits
}

func TestTunedEqualsSlow(t *testing.T) {
	rnd := rand.New(rand.NewPCG(4, 5))
	one := func(of ...string) string { return of[rnd.IntN(len(of))] }
	name := func() string {
		s := one("a", "io", "test", "Local", "n1", "localhost", "corporate", "bücher")
		for range rnd.IntN(4) {
			s = one("a", "B", "n-1", "7", "_x", "example", "kubernetes", "a-label-that-is-longer-than-three-words") +
				one(".", ".", ".", "") + s
		}
		return s
	}
	octet := func() string { return one("0", "1", "1", "10", "10", "99", "127", "200", "255", "256", "01") }
	v4 := func() string { return octet() + "." + octet() + "." + octet() + "." + octet() }
	v6 := func() string {
		return one("fd00", "fd00:1", "", "fe80") + "::" + one("1", "ff:1", "8000", "ffff:10.1.1.1")
	}
	port := func() string { return one("", "", "", ":1", ":443", ":65535") }

	hits := 0
	for range 1500 {
		var list []string
		for range rnd.IntN(40) {
			list = append(list, one("", "", "", "", "https://", "http://")+one(
				one("", ".", "*.", "*", "n-*.", "*.*.")+name(), name(), v4(), v4()+"-"+octet(), octet()+".*",
				fmt.Sprint(v4(), "/", rnd.IntN(33)), "["+v6()+one("", "%eth0")+"]", fmt.Sprint(v6(), "/", rnd.IntN(129)),
			)+port())
		}
		list = append(list, one("", "", "", "", "", "", "<local>", "*"))
		hosts := make([]string, 60)
		for i := range hosts {
			hosts[i] = one(name(), name(), name()+".", v4(), v4(), "["+v6()+one("", "%eth0")+"]") + one(port(), port(), ":", ":000000443")
		}
		hits += equalsSlow(t, strings.Join(list, ","), hosts...)
	}
	if hits < 20000 || hits > 70000 {
		t.Errorf("%d of 90000 hosts matched, want a mix", hits)
	}
}

func TestParse4EqualsNetip(t *testing.T) {
	rnd := rand.New(rand.NewPCG(6, 7))
	parts := []string{"0", "7", "42", "99", "100", "255", "", "00", "07", "256", "999", "1000", "a", ":", "/", "1.1"}
	for range 200000 {
		pick := func() string { return parts[rnd.IntN(6+rnd.IntN(11))] }
		s := pick() + "." + pick() + "." + pick() + []string{".", ".", ".", "", ":"}[rnd.IntN(5)] + pick()
		want, err := netip.ParseAddr(s)
		if got, ok := parse4(s, lastWord(s)); ok != (err == nil) || ok && addr4(got) != want {
			t.Fatalf("%q: got %v, %v", s, addr4(got), ok)
		}
	}
}

func TestParse6AgreesWithNetip(t *testing.T) {
	rnd := rand.New(rand.NewPCG(8, 9))
	parts := []string{"1", "0", "fd00", "ABc", "ffff", "00f", "", "", "12345", "g", "1.2.3.4", "]", "1%e"}
	accepted := 0
	for range 200000 {
		groups := make([]string, 1+rnd.IntN(10))
		for i := range groups {
			groups[i] = parts[rnd.IntN(7+rnd.IntN(7))]
		}
		s := strings.Join(groups, ":")
		if hi, lo, ok := parse6("[" + s + "]"); ok {
			if want, _ := netip.ParseAddr(s); addr6(hi, lo) != want || want.Is4In6() {
				t.Fatalf("%q: got %v, want %v", s, addr6(hi, lo), want)
			}
			accepted++
		}
	}
	if accepted < 5000 {
		t.Errorf("only %d were accepted", accepted)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`["a.test:443", 10.0.0.1-9 n-*.b.test];<local> # c`, "n-1.b.test:443")
	f.Add("https://[fe80::1%25eth0]:1|10.1/16,*.bücher.test.", "10.1.0.1")
	f.Add("**.a.test,**b.c.test", "y.x.a.test")
	f.Add("https://10.*,https://11.0.0.1-9,fe80::1%2525eth0,fe80::2%25", "10.0.0.1")
	f.Fuzz(func(t *testing.T, list, host string) {
		entries, _ := Parse(list)
		for _, e := range entries {
			if e.Kind == Block && !e.Prefix.IsSingleIP() {
				e.Scheme = "" // see Entry.String
			}
			if again, _ := Parse(e.String()); len(again) != 1 || again[0].String() != e.String() {
				t.Fatalf("%q is written as %q, which reads back as %v", e.Text, e.String(), again)
			}
		}
		NewMatcher(entries, Entry{}, false).Match("https", host)
		if u, err := url.Parse("https://" + host); err == nil && (strings.HasPrefix(u.Host, "[") || !strings.Contains(u.Hostname(), ":")) {
			equalsSlow(t, list, u.Host)
		}
	})
}

func TestAnIPv6APIServerIsDirectWithNoIPv6Entry(t *testing.T) {
	api, _ := Parse("[fd00::1]:443")
	m := NewMatcher(nil, api[0], false)
	if m.Match("https", "[fd00::1]:443") == nil || m.Match("https", "[fd00::2]:443") != nil {
		t.Error("want the API server direct, and its neighbour not")
	}
}
