package kerberos

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// holding returns a client that has a service ticket with an hour to run, and knows no KDC.
func holding(h home, login Login) *Client {
	cache := cacheOf(h, "alice", time.Hour)
	h.write("cache", cache)
	t := parseCache([]byte(cache))
	c := NewClient(h.getenv, "")
	c.hold(login, (&credential{user: t.client, tgt: t}).fingerprint(), t)
	return c
}

func TestAHeldTicketServesUntilItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, login := newHome(t), Login{Host: "proxy.test"}
		c := holding(h, login)
		time.Sleep(58 * time.Minute)
		if _, err := c.Token(t.Context(), login, nil); err != nil {
			t.Errorf("with no KDC: %v", err)
		}
		time.Sleep(2 * time.Minute)
		if _, err := c.Token(t.Context(), login, nil); causeOf(err) != Expired {
			t.Errorf("at its end: got %v, want an expired ticket", err)
		}
	})
}

func TestAHeldTicketOutlastsARewriteButNotKdestroy(t *testing.T) {
	h, login := newHome(t), Login{Host: "proxy.test"}
	c := holding(h, login)
	h.write("cache", "")
	if _, err := c.Token(t.Context(), login, nil); err != nil {
		t.Errorf("with an empty cache: %v", err)
	}
	h.env["KRB5CCNAME"] += ".gone"
	if _, err := c.Token(t.Context(), login, nil); causeOf(err) != NoTicket {
		t.Errorf("with no cache: got %v, want no ticket", err)
	}
}

func TestARefusedTicketIsForgottenUnlessItIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		login := Login{Host: "proxy.test"}
		c := holding(newHome(t), login)
		if c.Forget(login, time.Now()) {
			t.Error("a new ticket was forgotten")
		}
		time.Sleep(time.Minute)
		if !c.Forget(login, time.Now()) {
			t.Error("an old ticket was kept")
		}
		if _, err := c.Token(t.Context(), login, nil); causeOf(err) != Unreachable {
			t.Errorf("got %v, want a search for a KDC", err)
		}
	})
}

func TestAKDCCannotChooseAWeakOrEndlessKey(t *testing.T) {
	c := &credential{user: principal{"alice", "CORP.TEST"}, password: "x"}
	for name, tt := range map[string]struct {
		cipher, rounds string
		ok             bool
	}{
		"usual":     {"\x11", "\x00\x00\x10\x00", true},
		"RC4":       {"\x17", "\x00\x00\x10\x00", false},
		"one round": {"\x11", "\x00\x00\x00\x01", false},
		"endless":   {"\x11", "\xff\xff\xff\xff", false},
	} {
		info := "\x30\x0f\x30\x0d\xa0\x03\x02\x01" + tt.cipher + "\xa2\x06\x04\x04" + tt.rounds // ETYPE-INFO2 in DER
		_, err := c.proof(types.PADataSequence{{PADataType: patype.PA_ETYPE_INFO2, PADataValue: []byte(info)}}, time.Now())
		if (err == nil) != tt.ok {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
