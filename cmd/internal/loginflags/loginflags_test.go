package loginflags

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// newHome gives the test folders of its own, and returns the path that the store would have.
func newHome(t testing.TB) string {
	for _, name := range []string{"HOME", "TMPDIR", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("XDG_RUNTIME_DIR", "")
	cache, err := os.UserCacheDir()
	if err := errors.Join(err, os.MkdirAll(cache, 0o700)); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "wayout-logins")
}

func TestARejectedLoginSaysWhereToMendIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Proxy-Authenticate", "Basic")
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer server.Close()
	dir := newHome(t)
	for _, tt := range []struct {
		file, ending string
		user         *url.Userinfo
	}{
		{"", "user name and password", url.UserPassword("a", "b")},
		{"", "given none; put them in its URL, or in a file for --proxy-auth-file)", nil},
		{"login", "in the file of --proxy-auth-file)", url.UserPassword("a", "c")},
		{"login", "a space at the line's end counts)", url.UserPassword("a", "b ")},
		{"", "delete " + dir + " and start again", url.UserPassword("a", "b")},
	} {
		l := Add(new(cobra.Command))
		l.file = tt.file
		via := &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: tt.user}
		rules, _ := proxy.Config{}.Compile()
		rt, err := transport.New(proxy.NewRouter(rules), transport.Options{Login: l, Override: http.ProxyURL(via)})
		if err != nil {
			t.Fatal(err)
		}
		_, err = rt.DialTCP(t.Context(), "cloud.test:443")
		var refusal *transport.Error
		if !errors.As(err, &refusal) || !strings.HasSuffix(refusal.Hint, tt.ending) {
			t.Errorf("got %#v, want a hint that ends in %q", err, tt.ending)
		}
	}
}
