package transport

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/files"
)

// An authError is a failure of [Options.ProxyAuth].
type authError struct{ error }

func (e authError) Error() string { return "getting the credentials: " + e.error.Error() }
func (e authError) Unwrap() error { return e.error }

// credentials returns what to send to the route's proxy, or nil.
func (t *Transport) credentials(ctx context.Context, r route) (*url.Userinfo, error) {
	via := r.proxyURL()
	switch {
	case t.authFile != nil && !r.overridden:
		return *t.authFile.Fresh(), nil
	case t.options.ProxyAuth != nil:
		ctx, cancel := context.WithTimeout(untraced(ctx), t.options.ConnectTimeout)
		defer cancel()
		user, err := t.options.ProxyAuth(ctx, &url.URL{Scheme: via.Scheme, Host: via.Host})
		if err != nil {
			return nil, authError{err}
		}
		if user != nil {
			return user, nil
		}
	}
	return via.User, nil
}

// parseAuth reads the content of Options.ProxyAuthFile.
func parseAuth(data []byte) (*url.Userinfo, error) {
	data, err := files.Decode(data)
	if err != nil {
		return nil, err
	}
	// Blank lines do not count, but spaces on the login's own line may be the password's.
	lines := strings.FieldsFunc(string(data), func(c rune) bool { return c == '\r' || c == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	line := strings.Join(lines, "\n")
	user, password, _ := strings.Cut(line, ":")
	if user == "" || password == "" || strings.ContainsFunc(line, unicode.IsControl) {
		return nil, errors.New(`it must hold one line, "user:password"`)
	}
	return url.UserPassword(user, password), nil
}
