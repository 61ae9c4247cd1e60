package relay

import (
	"bytes"
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// clientList returns the command's no_proxy. A client that is told of a proxy by its own settings
// goes around the relay, and has only this list to keep it from sending listed hosts there.
//
// Whatever a client does not match reaches the relay, which is exact. So each entry is spelled so that
// no client takes it for more than it is, or is left out. With ownProxy a near miss is the lesser
// harm, and the entries are spelled so that no client takes them for less.
func clientList(entries []rules.Entry, ownProxy bool) string {
	var words []string
	size := 0
	for _, e := range entries {
		if e.Port != "" || e.Scheme != "" || e.Zone != "" || e.Glob != "" {
			continue
		}
		if e.Kind == rules.All {
			return "*"
		}
		if word := clientEntry(e, ownProxy); word != "" && size+len(word) < rules.MaxEntryBytes {
			words, size = append(words, word), size+len(word)+1
		}
	}
	return strings.Join(words, ",")
}

func clientEntry(e rules.Entry, ownProxy bool) string {
	addr, notAddress := netip.ParseAddr(e.Text)
	_, notBlock := netip.ParsePrefix(e.Text)
	switch {
	case e.Kind == rules.Domain && (ownProxy || e.Name == "localhost"):
		return e.Name
	case e.Kind == rules.Domain, e.Kind == rules.Subdomains && ownProxy:
		// Without the dot, wget would match "badcorp.test" too. With it, curl still matches the name itself.
		return "." + e.Name
	case e.Kind != rules.Block:
		return ""
	case notAddress == nil && (ownProxy || addr.Is4() && addr.As4()[0] >= 100): // For wget, 10.0.0.1 matches 110.0.0.1.
		return addr.String()
	case (notAddress == nil || notBlock == nil) && e.Prefix.Addr().Is4(): // httpx fails on an IPv6 block.
		return e.Prefix.String()
	}
	return ""
}

// proxySetting matches a line that names a proxy in the settings of git, curl, wget, npm or pip.
var proxySetting = lazyregexp.New(`(?im)^[ \t]*(-x|-*(https?[_-])?proxy)[ \t]*[=: \t][ \t"']*\w`)

// hasOwnProxy reports whether a well-known client has a proxy that the relay's variables do not replace.
func hasOwnProxy(env environ.List) bool {
	home := env.Get("HOME")
	config := cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	paths := []string{
		env.Get("GIT_CONFIG_GLOBAL"), home + "/.gitconfig", config + "/git/config", "/etc/gitconfig", ".git/config",
		home + "/.curlrc", env.Get("WGETRC"), home + "/.wgetrc", "/etc/wgetrc",
		home + "/.npmrc", env.Get("PIP_CONFIG_FILE"), config + "/pip/pip.conf", home + "/.pip/pip.conf", "/etc/pip.conf",
	}
	return env.Get("ftp_proxy") != "" || env.Get("FTP_PROXY") != "" ||
		slices.ContainsFunc(paths, func(path string) bool { return fileMatches(path, proxySetting) })
}

// proxyArgument matches a command line that gives a proxy to curl, git, wget, npm or pip, and a variable that does.
var proxyArgument = lazyregexp.New(`curl\b([^|;&\n]|\\\n)*\s-[a-zA-Z]*x|\s--((https-|pre)?proxy|socks[\w-]+)[ =]|` +
	`\bhttp\.(\S+\.)?proxy\b|\s-e ?https?_proxy|(?im:^(npm_config_(https_)?|pip_)proxy=.)`)

// isGivenProxy reports whether the command's line, a script that it names, or its environment gives a client a proxy.
func isGivenProxy(env environ.List, argv []string) bool {
	return proxyArgument.MatchString(strings.Join(argv, " ")) || slices.ContainsFunc(env, proxyArgument.MatchString) ||
		slices.ContainsFunc(argv[:min(len(argv), 3)], func(path string) bool { return fileMatches(path, proxyArgument) })
}

// fileMatches reports whether path is a small text file with a match. A program's
// binary does not count: curl's has every option in its help.
func fileMatches(path string, pattern *lazyregexp.Regexp) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 { // A pipe can be read only once.
		return false
	}
	text, _ := os.ReadFile(path) // If we cannot read it, neither can the client.
	return bytes.IndexByte(text, 0) < 0 && pattern.Match(text)
}
