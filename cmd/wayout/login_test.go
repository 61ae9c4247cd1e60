package main

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/wayout/wayout/transport"
)

func TestARejectedLoginSaysWhereToMendIt(t *testing.T) {
	for _, tt := range []struct {
		file, ending string
		user         *url.Userinfo
	}{
		{"", "user name and password", url.UserPassword("a", "b")},
		{"", "given none; put them in its URL, or in a file for --proxy-auth-file)", nil},
		{"login", "in the file of --proxy-auth-file)", url.UserPassword("a", "b")},
		{"login", "a space at the line's end counts)", url.UserPassword("a", "b ")},
	} {
		var options transport.Options
		if err := (&loginFlags{scheme: "auto", file: tt.file}).apply(&options); err != nil {
			t.Fatal(err)
		}
		proxyURL := &url.URL{Host: "proxy.test", User: tt.user}
		err := options.Login.LogIn(t.Context(), proxyURL, func(transport.LoginStep) (transport.LoginReply, error) {
			return transport.LoginReply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Basic"}}, nil
		})
		var refusal *transport.LoginError
		if !errors.As(err, &refusal) || !strings.HasSuffix(refusal.Hint, tt.ending) {
			t.Errorf("got %#v, want a hint that ends in %q", err, tt.ending)
		}
	}
}
