package kerberos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
	"golang.org/x/net/dns/dnsmessage"
)

// resolverOf returns a resolver that knows only these SRV and CNAME records, by name.
func resolverOf(records map[string]dnsmessage.ResourceBody) *net.Resolver {
	serve := func(conn net.Conn) {
		defer conn.Close()
		query := make([]byte, 1500)
		n, err := io.ReadAtLeast(conn, query, 3)
		var m dnsmessage.Message
		if err != nil || m.Unpack(query[2:n]) != nil {
			return
		}
		m.Response, m.Authoritative, m.Additionals = true, true, nil
		if name := m.Questions[0].Name; records[name.String()] != nil {
			header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}
			m.Answers = []dnsmessage.Resource{{Header: header, Body: records[name.String()]}}
		}
		reply, _ := m.Pack()
		_, _ = conn.Write(append([]byte{byte(len(reply) >> 8), byte(len(reply))}, reply...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go serve(theirs)
		return ours, nil
	}}
}

func srv(host string) dnsmessage.ResourceBody {
	return &dnsmessage.SRVResource{Target: dnsmessage.MustNewName(host), Port: 88}
}

func TestAPasswordGoesOnlyToARealmThatIsNamedOrTheProxys(t *testing.T) {
	const (
		stock = "[libdefaults]\ndefault_realm = ATHENA.MIT.EDU\n[realms]\nCS.CMU.EDU = {\nkdc = kdc.test\n}\n"
		own   = "[libdefaults]\ndefault_realm = CORP.TEST\n"
		maps  = "[domain_realm]\n.far.test = CORP.TEST\n"
		none  = "no KDC is asked"
	)
	resolver := resolverOf(map[string]dnsmessage.ResourceBody{
		"_kerberos._tcp.DNS.TEST.": srv("kdc.dns.test."),
		"alias.far.test.":          &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName("proxy.corp.test.")},
	})
	for name, tt := range map[string]struct{ config, user, host, service, cached, want string }{
		"a stock default":           {config: stock, user: "alice", host: "proxy.corp.test", want: none},
		"a stock default, address":  {config: stock, user: "alice", host: "192.0.2.1", want: none},
		"a public suffix in common": {config: stock, user: "alice", host: "proxy.edu", want: none},
		"a stock realm's label":     {config: stock, user: `CS\alice`, host: "proxy.corp.test", want: none},
		"a stock default, sign-in":  {config: stock, user: "alice@mail.test", host: "proxy.corp.test", want: none},
		"another company's default": {config: own, user: "alice", host: "proxy.far.test", want: none},
		"a stock realm's own proxy": {config: stock, user: `CS\alice`, host: "proxy.cmu.edu", want: "password of alice@CS.CMU.EDU"},
		"a stock realm by name":     {config: stock, user: "alice@CS.CMU.EDU", host: "p.test", want: "password of alice@CS.CMU.EDU"},
		"the proxy's domain":        {config: own, user: "alice", host: "Proxy.EU.corp.test", want: "password of alice@CORP.TEST"},
		"an alias":                  {config: own, user: "alice", host: "alias.far.test", want: "password of alice@CORP.TEST"},
		"domain_realm":              {config: own + maps, user: "alice", host: "proxy.far.test", want: "password of alice@CORP.TEST"},
		"domain_realm over stock":   {config: stock + maps, user: "alice", host: "proxy.far.test", want: "password of alice@CORP.TEST"},
		"the company's short name":  {config: own, user: `CORP\alice`, host: "proxy.far.test", want: "password of alice@CORP.TEST"},
		"no default":                {config: maps, user: "alice", host: "proxy.far.test", want: "password of alice@CORP.TEST"},
		"a label that a sample has too": {
			config: stock + "CS.CORP.TEST = {\nkdc = kdc.test\n}\n", user: `CS\alice`, host: "p.test",
			want: "password of alice@CS.CORP.TEST",
		},
		"the service's name": {
			config: own, user: "alice", host: "192.0.2.1", service: "HTTP@p.corp.test", want: "password of alice@CORP.TEST",
		},
		"a sign-in name": {config: own, user: "alice@mail.test", host: "p.corp.test", want: "enterprise alice@mail.test@CORP.TEST"},
		"a sign-in name's ticket": {
			config: stock, user: "alice@mail.test", host: "p.test", cached: "alice", want: "ticket of alice@CORP.TEST",
		},
		"a ticket of kinit -E": {
			config: stock, user: "alice@mail.test", host: "p.test", cached: "alice@mail.test", want: "ticket of alice@mail.test@CORP.TEST",
		},
		"another user's ticket": {config: stock, user: "alice@mail.test", host: "p.test", cached: "bob", want: none},
		"a realm in DNS": {
			config: own, user: "alice@dns.test", host: "p.corp.test", cached: "alice", want: "password of alice@DNS.TEST",
		},
	} {
		h := newHome(t)
		h.write("krb5.conf", tt.config+"[libdefaults]\ndefault_client_keytab_name = $DIR/keytab\n")
		if tt.cached != "" {
			h.write("cache", cacheOf(t, tt.cached, time.Hour))
		}
		p, login := h.profile(), Login{Host: tt.host, User: tt.user, Password: "x"}
		p.resolver = resolver
		c, err := findCredential(p, login)
		if err == nil && c.password != "" {
			c, err = NewClient(h.getenv, tt.service).locate(t.Context(), p, c, login)
		}
		var got string
		switch {
		case err != nil:
			got = none
		case c.tgt != nil:
			got = "ticket of " + c.user.String()
		case c.enterprise:
			got = "enterprise " + c.user.String()
		default:
			got = "password of " + c.user.String()
		}
		if got != tt.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, tt.want)
		}
	}
}

func TestKDCsAreFoundByEitherSRVRecord(t *testing.T) {
	got := map[string][]string{}
	resolver := resolverOf(map[string]dnsmessage.ResourceBody{
		"_kerberos._tcp.BOTH.TEST.": srv("tcp.test."), "_kerberos._udp.BOTH.TEST.": srv("udp.test."),
		"_kerberos._tcp.DOT.TEST.": srv("."), "_kerberos._udp.DOT.TEST.": srv("udp.test."),
		"_kerberos._udp.UDP.TEST.": srv("udp.test."),
	})
	want := map[string][]string{
		"BOTH.TEST": {"tcp.test.:88"}, "DOT.TEST": {"udp.test.:88"}, "UDP.TEST": {"udp.test.:88"}, "NONE.TEST": nil,
	}
	for name := range want {
		got[name] = lookUpKDCs(t.Context(), resolver, name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestASignInNameFollowsAReferral(t *testing.T) {
	var config string
	for name, code := range map[string]int32{"CORP.TEST": errorcode.KDC_ERR_WRONG_REALM, "EU.CORP.TEST": errorcode.KDC_ERR_KEY_EXPIRED} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		refusal := messages.NewKRBError(ticketGranter(name, name).wire(), name, code, "")
		refusal.CRealm = "EU.CORP.TEST"
		reply, err := refusal.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		go answerWith(listener, reply)
		config += fmt.Sprintf("[realms]\n%s = {\nkdc = %s\n}\n", name, listener.Addr())
	}
	h := newHome(t)
	h.write("conf.d/realms", config)
	unguarded := func(_ context.Context, _ string, try func() error) error { return try() }
	_, err := NewClient(h.getenv, "").Token(t.Context(), Login{Host: "p.corp.test", User: "alice@mail.test", Password: "x"}, unguarded)
	if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), "has expired") {
		t.Errorf("got %v, want the second realm's answer", err)
	}
}

func TestACachedTicketEndsByTheKDCsClock(t *testing.T) {
	const twoHoursBehind = "\x05\x04\x00\x0c\x00\x01\x00\x08\xff\xff\xe3\xe0\x00\x00\x00\x00"
	h := newHome(t)
	h.write("cache", twoHoursBehind+cacheOf(t, "alice", -time.Hour)[4:])
	c, err := findCredential(h.profile(), Login{})
	if err != nil || c.tgt.clock != clock(-2*time.Hour) {
		t.Errorf("got %+v and %v, want a ticket with an hour to run", c, err)
	}
	h.write("conf.d/off", "[libdefaults]\nkdc_timesync = 0\n")
	if _, err := findCredential(h.profile(), Login{}); causeOf(err) != Expired {
		t.Errorf("with kdc_timesync off: got %v, want an expired ticket", err)
	}
}
