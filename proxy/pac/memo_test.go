package pac

import (
	"context"
	"net/netip"
	"net/url"
	"testing"
	"testing/synctest"
	"time"
)

func TestScriptThatKeepsStateRunsEachTime(t *testing.T) {
	for _, tt := range []struct{ top, body string }{ // Each body sets a to 1 at first, and then to 2.
		{`var n = 0`, `a = ++n`},
		{`var n = 0`, `n = n + 1; a = n`},
		{`let n = 0`, `n += 1; a = n`},
		{`var n = 1`, `a = n; n = 2`},
		{`var n = 1`, `if (!host) n = 1; a = n; n = 2`},
		{`var n = 1`, `{ let n = 5 } a = n; n = 2`},
		{`var n = 1`, `a = ({n}).n; n = 2`},
		{`var n = 1`, `a = n; for (n of [2]);`},
		{`var n = 1`, `for (n in {}); a = n; n = 2`},
		{`var n = 1`, `a = n; [n] = [2]`},
		{`var n = 1`, `a = this.n; n = 2`},
		{`var n = 1`, `a = globalThis.n; n = 2`},
		{`var n = 1`, `try { throw 0 } catch (e) { a = n; n = 2 }`},
		{`var n = 1`, `switch (1) { case 0: n = 1; case 1: a = n; n = 2 }`},
		{``, `a = typeof seen == "undefined" ? 1 : 2; seen = true`},
		{`var o = {n: 0}`, `a = ++o.n`},
		{`var o = {n: 1}`, `a = o.n || 2; delete o.n`},
		{`var o = {n: 1}`, `var p = o; a = p.n; p["n"] = 2`},
		{`var o = {n: 1}, assign = Object.assign`, `a = o.n; assign(o, {n: 2})`},
		{`var n = 0, o = {get next() { return ++n }}`, `a = o.next`},
		{`var list = [1, 2]`, `a = list.shift()`},
		{`var list = [1, 2]`, `a = list["shift"]()`},
		{`var list = [1, 2]`, `a = list?.shift()`},
		{`var list = []`, `a = list.push(0)`},
		{`var list = [1, 2], next = list.shift.bind(list)`, `a = next()`},
		{`var list = []`, `[0].forEach(list.push, list); a = list.length / 3`},
		{`var list = [1, 2].values()`, `for (a of list) break`},
		{`var next = (function() { var n = 0; return () => ++n })()`, `a = next()`},
		{`var re = /\d/g`, `a = re.exec("12")[0]`},
		{`var re = new RegExp("x", "y")`, `a = re.test("x") ? 1 : 2`},
		{`/(1)/.test("1")`, `a = RegExp.$1; /(2)/.test("2")`},
	} {
		t.Run(tt.top+"; "+tt.body, func(t *testing.T) {
			s := open(t, tt.top+";\n"+script("var a; "+tt.body+`; return "PROXY p:" + a`), Options{})
			expectAnswer(t, s, target, "PROXY p:1")
			expectAnswer(t, s, target, "PROXY p:2")
		})
	}
}

func TestOrdinaryScriptRunsOnce(t *testing.T) {
	for _, body := range []string{
		`host = host.toLowerCase(); if (shExpMatch(url, "*/x/*") || /^a/.test(host)) return "DIRECT"`,
		`for (var i = 0; i < list.length; i++) if (dnsDomainIs(host, list[i])) return "DIRECT"`,
		`for (i = 0; i < list.length; i++) { each = list[i]; if (host == each) return "DIRECT" }`,
		`for (let i = 0; i < 2; i++) { const name = host.replace(/\./g, "-") }`,
		`for (i in list) if (list.some(name => name == host)) return "DIRECT"`,
		`ip = dnsResolve(host); if (isInNet(ip, "10.0.0.0", "255.0.0.0")) return "DIRECT"`,
	} {
		s := open(t, `var list = [".corp"]; list.push(".lan");`+script(body+`; return "PROXY p:1"`), Options{})
		first, err := s.Find(t.Context(), target)
		if err != nil {
			t.Fatal(err)
		}
		first.Proxies[0].Host = "changed by the caller"
		idle := s.program.Load().idle
		<-idle // A run would leave a new engine.
		if second, err := s.Find(t.Context(), target); err != nil || second.Proxies[0].Host != "p:1" || len(idle) > 0 {
			t.Errorf("%s: got %v and %v, with %d more runs", body, second.Proxies, err, len(idle))
		}
	}
}

func TestAnswerFollowsThePath(t *testing.T) {
	for _, text := range []string{
		script(`return "PROXY p:" + url.slice(-1)`),
		script(`return "PROXY p:" + arguments[0].slice(-1)`),
		script(`return "DIRECT"`) + `FindProxyForURL = u => "PROXY p:" + u.slice(-1)`,
		script(`return "DIRECT"`) + `{ function FindProxyForURL(u) { return "PROXY p:" + u.slice(-1) } }`,
	} {
		s := open(t, text, Options{})
		for _, n := range []string{"1", "2", "1"} {
			expectAnswer(t, s, &url.URL{Scheme: "http", Host: "cloud.test", Path: "/" + n}, "PROXY p:"+n)
		}
	}
}

func TestAnswerFollowsTheClock(t *testing.T) {
	for test, step := range map[string]time.Duration{
		`timeRange(0, 0, 0, 11, 59, 59, "GMT")`: time.Millisecond,
		`weekdayRange("FRI", "GMT")`:            24 * time.Hour,
		`Date.now() % 1000 == 999`:              -time.Millisecond,
		`new Date().getTime() % 1000 == 999`:    -time.Millisecond,
	} {
		now := time.Date(2027, 1, 1, 11, 59, 59, 999e6, time.UTC)
		s := open(t, script(`return `+test+` ? "PROXY p:1" : "PROXY p:2"`), Options{now: func() time.Time { return now }})
		expectAnswer(t, s, target, "PROXY p:1")
		now = now.Add(step)
		expectAnswer(t, s, target, "PROXY p:2")
	}
}

func TestRandomAnswerIsDrawnEachTime(t *testing.T) {
	s := open(t, script(`return "PROXY p:1; " + Math.random() + Math.random()`), Options{})
	first, err := s.Find(t.Context(), target)
	if second, _ := s.Find(t.Context(), target); err != nil || first.Text == second.Text {
		t.Errorf("got %q twice, and %v", first.Text, err)
	}
}

// movingHost is a Resolver with a new answer each time.
type movingHost struct{ last netip.Addr }

func (h *movingHost) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	h.last = h.last.Next()
	return []netip.Addr{h.last}, nil
}

func TestAnswerExpiresWithItsLookUp(t *testing.T) {
	for _, text := range []string{
		script(`return "PROXY " + dnsResolve("p") + ":1"`),
		`var p = dnsResolve("p");` + script(`return "PROXY " + p + ":1"`),
	} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, text, Options{Resolver: &movingHost{netip.MustParseAddr("192.0.2.0")}})
			expectAnswer(t, s, target, "PROXY 192.0.2.1:1")
			time.Sleep(nameLifetime)
			expectAnswer(t, s, target, "PROXY 192.0.2.2:1")
		})
	}
}
