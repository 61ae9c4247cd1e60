package proxylogin

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/files"
)

// ParseFile reads the content of a file with one line, "user:password".
func ParseFile(data []byte) (*url.Userinfo, error) {
	data, err := files.Decode(data)
	if err != nil {
		return nil, err
	}
	// Blank lines do not count, but spaces on the login's own line may be the password's.
	lines := strings.FieldsFunc(string(data), func(c rune) bool { return c == '\r' || c == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	line := strings.Join(lines, "\n")
	user, password, hasColon := strings.Cut(line, ":")
	if user == "" || !hasColon || strings.ContainsFunc(line, unicode.IsControl) {
		return nil, errors.New(`it must hold one line, "user:password"`)
	}
	if password == "" {
		return nil, errors.New(`the password is empty; it must hold one line, "user:password"`)
	}
	return url.UserPassword(user, password), nil
}
