package transport

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/proxylogin"
)

func TestALoginFileHoldsOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"a:b": "a:b", " \t\r\na:b\r\n  \r\n": "a:b", "a:b \n": "a:b%20", "a:b\nc:d\n": "", "a\n:b": "", " \n": "",
	} {
		if user, err := proxylogin.ParseFile([]byte(text)); user.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v, want %q", text, user, err, want)
		}
	}
}

func TestALoginFileNamesAnEmptyPassword(t *testing.T) {
	if _, err := proxylogin.ParseFile([]byte("alice:\n")); err == nil || !strings.Contains(err.Error(), "the password is empty") {
		t.Errorf("got %v", err)
	}
}

// FuzzProxyInput covers what this package parses itself: the answer to CONNECT, and ProxyAuthFile.
func FuzzProxyInput(f *testing.F) {
	f.Add([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nearly"))
	f.Add([]byte("\ufeffuser:pass:word\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		source := bytes.NewReader(input)
		if resp, early, err := readReply(source, &http.Request{Method: http.MethodConnect}); err == nil {
			rest, _ := io.ReadAll(source)
			head, whole := bytes.CutSuffix(input, append(early, rest...))
			if !whole || !bytes.HasSuffix(head, []byte("\n")) || resp.StatusCode/100 == 1 {
				t.Fatalf("the tunnel would start with %q, after status %d", early, resp.StatusCode)
			}
		}
		if user, err := proxylogin.ParseFile(input); err == nil {
			if password, _ := user.Password(); password == "" || strings.ContainsAny(user.Username()+password, "\r\n\x00") {
				t.Fatalf("accepted %q", input)
			}
		}
	})
}
