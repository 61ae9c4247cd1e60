package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// readWget models wget, which reads only lower-case variables and compares
// the list with the host as text.
func readWget(env environment) client {
	list := env.first("no_proxy")
	words := wgetWords(list.value)
	return byScheme(func(scheme string) client {
		via := env.first(scheme + "_proxy")
		var unlisted Prediction
		switch to := via.plainURL(); {
		case via.value == "":
			return always(noProxySet("lower-case " + scheme + "_proxy"))
		case to != nil && strings.HasPrefix(to.Scheme, "socks"):
			unlisted = fails("wget does not support SOCKS")
		case to != nil && to.Scheme == "https":
			unlisted = unknown("wget does not reliably speak TLS to a proxy")
		default:
			unlisted = via.through("wget reads lower-case no_proxy alone, and knows only names and whole addresses there")
		}
		return func(u *url.URL) Prediction {
			host := strings.ToLower(u.Hostname())
			for _, w := range words {
				if strings.HasSuffix(host, w.name) && (w.name[0] == '.' || inDomain(host, w.name)) {
					return listed(list, w.text)
				}
			}
			return unlisted
		}
	})
}

// wgetWords reads a list as wget does.
func wgetWords(list string) []word {
	words := newWords(list)
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimLeft(entry, " \t\r\n\v\f"); entry != "" {
			words = append(words, word{text: entry, name: strings.ToLower(entry)})
		}
	}
	return words
}

// readWget2 models wget2, in which a name covers only itself, and a leading
// dot only subdomains. A build with libproxy leaves the decision to that.
func readWget2(env environment) client {
	list := env.first("no_proxy")
	words := wgetWords(list.value)
	for i := range words {
		w := &words[i]
		w.name, _ = hostport.ASCIIName(w.name)
		w.block = parseBlock(w.name)
		w.doubtful = !w.block.IsValid() && strings.Contains(w.name, "/") && looseLength.MatchString(w.name)
	}
	return byScheme(func(scheme string) client {
		via := env.first(scheme + "_proxy")
		var unlisted Prediction
		switch to := via.plainURL(); {
		case via.value == "":
			return always(noProxySet("lower-case " + scheme + "_proxy"))
		case to != nil && to.Scheme != "http":
			unlisted = unknown("wget2 does not reliably use this kind of proxy")
		case to != nil && to.User != nil:
			to.User = nil
			via.value = to.String()
			unlisted = via.through("wget2 does not send the login in it, and needs a leading dot for subdomains")
		default:
			unlisted = via.through("wget2 reads lower-case no_proxy alone, needs a leading dot for subdomains, and knows no ports")
		}
		return func(u *url.URL) Prediction {
			host := strings.ToLower(u.Hostname())
			addr := parseAddr(host)
			for _, w := range words {
				switch {
				case w.name == host, strings.HasPrefix(w.name, ".") && strings.HasSuffix(host, w.name), w.block.Contains(addr):
					return listed(list, w.text)
				case addr.IsValid() && w.doubtful:
					return unknown("wget2 takes whatever digits follow a slash in " + list.name + " for a length")
				}
			}
			return unlisted
		}
	})
}

// looseLength matches an address with a slash after it.
var looseLength = lazyregexp.New(`^[0-9a-f.:]+/`)

// spellWget2 is [spellEitherWget], with blocks.
func spellWget2(e *rules.Entry) (words []string, partial bool) {
	if e.Kind == rules.Block && e.Port == "" {
		return []string{e.String()}, false
	}
	return spellEitherWget(e)
}

// spellEitherWget is [spellWget], with a leading dot for a domain too, since in
// wget2 only that covers subdomains.
func spellEitherWget(e *rules.Entry) (words []string, partial bool) {
	if e.Kind == rules.Domain && e.Port == "" {
		return append(withAndWithoutDot(e), "."+e.String(), "."+e.DottedString()), false
	}
	return spellWget(e)
}

// spellWget writes names and single addresses, with no port.
func spellWget(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind != rules.Block:
		return withAndWithoutDot(e), false
	case e.Prefix.IsSingleIP():
		return []string{e.String()}, false
	}
	return nil, false
}
