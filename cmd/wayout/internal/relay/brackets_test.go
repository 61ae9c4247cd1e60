package relay

import (
	"context"
	"net/http"
	"net/url"
	"testing"
)

func TestRestoreBrackets(t *testing.T) {
	for _, tt := range []struct{ method, target, read, want string }{
		{http.MethodConnect, "fd00::1:443", "", "[fd00::1]:443"},
		{http.MethodConnect, "[fd00::1:443]:1", "", "[fd00::1:443]:1"},
		{http.MethodGet, "a.test:80", "", "a.test:80"},
		{http.MethodGet, "fd00::1:10250", "", "[fd00::1]:10250"},
		{http.MethodGet, "fd00::1:80", "\r\nHost: [fd00::1]:80\r\n", "[fd00::1]:80"},
		{http.MethodGet, "fd00::1:80", "\r\nHost: [fd00::1]:80\r\n\r\nHost: [fd00::1:80]\r\n", "[fd00::1:80]"},
	} {
		req := &http.Request{Method: tt.method, URL: &url.URL{Host: tt.target}}
		req = req.WithContext(withConn(context.Background(), &recordingConn{recent: []byte(tt.read)}))
		if restoreBrackets(req); req.URL.Host != tt.want {
			t.Errorf("%s %s: got %s, want %s", tt.method, tt.target, req.URL.Host, tt.want)
		}
	}
}
