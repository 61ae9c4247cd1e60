package relay

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRestoreBrackets(t *testing.T) {
	for _, tt := range []struct{ line, host, want string }{
		{"CONNECT fd00::1:443", "", "CONNECT [fd00::1]:443"},
		{"CONNECT [fd00::1:443]:1", "", "CONNECT [fd00::1:443]:1"},
		{"GET http://a.test:80/a:b:c", "", "GET http://a.test:80/a:b:c"},
		{"GET http://fd00::1:10250/", "", "GET http://[fd00::1]:10250/"},
		{"GET http://fd00::1:80/", "[fd00::1]:80", "GET http://[fd00::1]:80/"},
		{"GET http://fd00::1:80/", "[fd00::1:80]", "GET http://[fd00::1:80]/"},
		{"GET http://::ffff:192.0.2.1:80?a", "", "GET http://[::ffff:192.0.2.1]:80?a"},
	} {
		got := restoreBrackets([]byte(tt.line+" HTTP/1.1\r\n"), tt.host)
		if diff := cmp.Diff(tt.want+" HTTP/1.1\r\n", string(got)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAddressWithoutBracketsIsReached(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("[2001:db8::1]:8080", "HTTP/1.1 204 No Content\r\n\r\n")
	f.open("GET http://2001:db8::1:8080/ HTTP/1.1\r\nHost: [2001:db8::1]:8080\r\n" + basic("http:"+f.password) + "\r\n").response(204)
}
