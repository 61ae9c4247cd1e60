package cli

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// HideTypedLogins hides the password of whatever on the command line looks like a
// login. No flag takes one, so it is there by mistake, and an error would repeat it.
func HideTypedLogins(text string) string { return typedLogins().Replace(text) }

var typedLogins = sync.OnceValue(func() *strings.Replacer { return loginHider(os.Args[1:]) })

var (
	// portOrPath is what follows the colon in an address or a URL.
	portOrPath = lazyregexp.New(`^(\d{1,5}([/?#][^@]*)?|)$`)

	// filePath matches the start of a path. CORP/alice is left to be a user.
	filePath = lazyregexp.New(`^([/.~]|[A-Za-z]:[\\/])`)

	// colonFlags take names that often have a colon.
	colonFlags = []string{"--as", "--as-group", "--cluster", "--context", "--image"}
)

func loginHider(args []string) *strings.Replacer {
	var secrets, pairs []string
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined || !strings.HasPrefix(flag, "-") || strings.Contains(flag, ":") {
			flag, value = args[max(i-1, 0)], arg
		}
		if isMapping := strings.HasPrefix(flag, "--map") && strings.Contains(value, "="); !isMapping && !slices.Contains(colonFlags, flag) {
			secrets = append(secrets, secretsIn(value, strings.HasPrefix(flag, "--proxy-auth"))...)
		}
	}
	for _, secret := range secrets {
		// The punctuation stays, and keeps the same letters elsewhere from being hidden.
		hidden := ":" + redact.Hidden
		if secret[0] == '/' {
			hidden = "//" + redact.Hidden + "@"
		}
		quoted := strconv.Quote(secret)
		pairs = append(pairs, secret, hidden, quoted[1:len(quoted)-1], hidden, strings.ToLower(secret), hidden)
	}
	return strings.NewReplacer(pairs...)
}

// secretsIn returns the ":password" or "//token@" that an argument may hold, and
// then the start of it, at which a URL's parser would stop. A password that looks
// like a port counts only if a login is expected.
func secretsIn(arg string, expected bool) []string {
	_, rest, isURL := strings.Cut(arg, "://")
	if !isURL {
		rest = arg
	}
	at := strings.LastIndexByte(rest, '@')
	user, password, ok := strings.Cut(rest, ":")
	address, _, _ := strings.Cut(rest, "/")
	_, notAddress := netip.ParseAddr(address)
	switch {
	case strings.Contains(user, "["), isURL && strings.Contains(user, "/"), filePath.MatchString(rest), notAddress == nil:
		return nil
	case isURL && at > len(user):
		password = rest[len(user)+1 : at]
	case isURL && at > 0:
		return []string{"//" + rest[:at+1]}
	case !ok, portOrPath.MatchString(password) && !expected:
		return nil
	}
	var secrets []string
	for i := len(password); i > 0; i = strings.LastIndexAny(password[:i], "@/?#") {
		secrets = append(secrets, ":"+password[:i])
	}
	return secrets
}
