package negotiate_test

import (
	"encoding/base64"
	"net"
	"net/http"
	"testing"

	"github.com/wayout/wayout/transport/negotiate"
)

func TestAChallengesTargetNameDoesNotMatter(t *testing.T) {
	const head, nonce, reserved = "NTLMSSP\x00\x02\x00\x00\x00", "12345678", "\x00\x00\x00\x00\x00\x00\x00\x00"
	const flags, name = "\x01\x82\x88\xa0", "\x09\x00\x09\x00"
	for form, challenge := range map[string]string{
		"ntlm_fake_auth": head + name + "\xae\xaa\xaa\xaa" + flags + nonce + "\x00\x00\x00\x00\x00\x00:\x00WORKGROUP",
		"short":          head + name + "\x28\x00\x00\x00" + flags + nonce + reserved + "WORKGROUP",
		"shortest":       head + reserved + flags + nonce,
		"ASCII, with info": head + name + "\x30\x00\x00\x00" + flags + nonce + reserved +
			"\x04\x00\x04\x00\x39\x00\x00\x00WORKGROUP\x00\x00\x00\x00",
	} {
		eachTarget(t, form, func(t *testing.T, target string) {
			p := offering("NTLM")
			p.intercept = func(step string, _ *http.Request, conn net.Conn) bool {
				if step == "NTLM 1" {
					conn.(*proxyConn).nonce = []byte(nonce)
					refuse(conn, "NTLM "+base64.StdEncoding.EncodeToString([]byte(challenge)))
				}
				return step == "NTLM 1"
			}
			o := newOffice(t, negotiate.NTLM, p)
			o.check(o.get(target))
		})
	}
}
