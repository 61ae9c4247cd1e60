package kerberos

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const sessionKey = "secret-key-16-by"

// cacheOf returns a ticket cache of version 4, with one ticket-granting ticket.
func cacheOf(t testing.TB, user string, life time.Duration) string {
	number := func(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
	data := func(s string) string { return number(len(s)) + s }
	granter := ticketGranter("CORP.TEST", "CORP.TEST")
	sealed, err := (&messages.Ticket{
		TktVNO:  5,
		Realm:   granter.realm,
		SName:   granter.wire(),
		EncPart: types.EncryptedData{Cipher: []byte("sealed")},
	}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	client := number(1) + number(1) + data("CORP.TEST") + data(user)
	server := number(2) + number(2) + data("CORP.TEST") + data("krbtgt") + data("CORP.TEST")
	times := number(0) + number(0) + number(int(time.Now().Add(life).Unix())) + number(0)
	flagsAndLists := "\x00" + number(0) + number(0) + number(0)
	return "\x05\x04\x00\x00" + client + client + server + "\x00\x11" + data(sessionKey) +
		times + flagsAndLists + data(string(sealed)) + data("")
}

// keytabOf returns a keytab with these versions of a user's key.
func keytabOf(t testing.TB, user string, versions ...uint8) string {
	table := keytab.New()
	for _, version := range versions {
		if err := table.AddEntry(user, "CORP.TEST", fmt.Sprint(version), time.Now(), version, etypeID.RC4_HMAC); err != nil {
			t.Fatal(err)
		}
	}
	data, err := table.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheBestCredentialIsChosen(t *testing.T) {
	valid, expired, keys := cacheOf(t, "alice", time.Hour), cacheOf(t, "alice", -time.Hour), keytabOf(t, "alice", 1, 3, 2)
	alice, bob := Login{User: `CORP\Alice`, Password: "x"}, Login{User: "bob", Password: "x"}
	for name, tt := range map[string]struct {
		cache, keytab string
		login         Login
		want          string
	}{
		"a ticket comes first":       {valid, keys, alice, "ticket of alice@CORP.TEST"},
		"then the newest key":        {expired, keys, alice, "1 key of alice@CORP.TEST"},
		"then the password":          {expired, "", alice, "password of Alice@CORP.TEST"},
		"not another user's":         {valid, keys, bob, "password of bob@CORP.TEST"},
		"a ticket's last minute":     {cacheOf(t, "alice", 50*time.Second), "", Login{}, "ticket of alice@CORP.TEST"},
		"an entry is being appended": {valid + valid[40:70], "", Login{}, "ticket of alice@CORP.TEST"},
		"nothing":                    {"", "", Login{}, "there is no Kerberos ticket in"},
		"expired":                    {expired, "", Login{}, "the Kerberos ticket of alice@CORP.TEST expired at"},
		"no realm":                   {"", "", Login{User: `X\bob`, Password: "x"}, "no known realm"},
	} {
		h := newHome(t)
		for file, content := range map[string]string{"cache": tt.cache, "keytab": tt.keytab} {
			if content != "" {
				h.write(file, content)
			}
		}
		var got string
		switch c, err := findCredential(h.profile(), tt.login); {
		case err != nil:
			got = err.Error()
		case c.tgt != nil:
			got = "ticket of " + c.user.String()
		case c.keys != nil:
			got = fmt.Sprint(len(c.keys), " key of ", c.user)
		default:
			got = "password of " + c.user.String()
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestAFileThatIsCutShortIsRefusedAndNotQuoted(t *testing.T) {
	for file, whole := range map[string]string{"cache": cacheOf(t, "secret", time.Hour), "keytab": keytabOf(t, "secret", 1)} {
		h := newHome(t)
		p := h.profile()
		for size := range len(whole) {
			h.write(file, whole[:size])
			_, err := findCredential(p, Login{})
			if causeOf(err) != BadFile || strings.Contains(err.Error(), "secret") {
				t.Fatalf("%d bytes of a %s: got %v, want a bad file", size, file, err)
			}
		}
	}
}

func FuzzCache(f *testing.F) {
	f.Add([]byte(cacheOf(f, "alice", time.Hour)))
	f.Fuzz(func(t *testing.T, data []byte) {
		tgt := parseCache(data)
		if tgt == nil {
			return
		}
		if token, err := tgt.token(); (err == nil) == (len(token) == 0) {
			t.Errorf("got a token of %d bytes, and the error %v", len(token), err)
		}
	})
}

func FuzzKeytab(f *testing.F) {
	f.Add(keytabOf(f, "alice", 1, 2))
	f.Add("\x05\x02\x80\x00\x00\x00") // a deleted entry whose length cannot be negated
	h := newHome(f)
	p := h.profile()
	f.Fuzz(func(t *testing.T, data string) {
		h.TB = t
		path := h.write("keytab", data)
		found, err := readKeys(p, path, "")
		switch {
		case err == nil && len(found.keys) == 0:
			t.Error("got no key and no error")
		case err != nil && err.Error() != path+" is empty, is cut short, or is not a keytab":
			t.Errorf("got %q, want the error that quotes nothing", err)
		}
	})
}
