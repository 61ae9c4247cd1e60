package bundles

import (
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	curlFile = lazyregexp.New(`(?m)^[ \t]*(?:--)?cacert[ \t=:]+(".*|\S+).*\n?`)
	curlDir  = lazyregexp.New(`(?m)^[ \t]*(?:--)?capath[ \t=:]`)

	curlEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// addCurl adds a copy of a curlrc that names CAs, since curl then reads no variable for them.
func (s *Set) addCurl() error {
	home, chosen, xdg := s.home(), s.env.Get("CURL_HOME"), s.env.Get("XDG_CONFIG_HOME")
	text := readConfig(firstFile(
		under(chosen, ".curlrc"), under(xdg, "curlrc"), under(xdg, ".curlrc"), under(home, ".curlrc"), under(home, "_curlrc"),
		under(s.env.Get("APPDATA"), ".curlrc"), under(s.env.Get("APPDATA"), "_curlrc"),
		under(chosen, ".config/curlrc"), under(home, ".config/curlrc"),
	))
	if !curlFile.MatchString(text) && !curlDir.MatchString(text) {
		return nil
	}
	own, err := s.readSetting("curl's cacert", unquote(lastMatch(curlFile, text)))
	if err != nil {
		return err
	}
	text = strings.TrimSpace(curlFile.ReplaceAllString(text, "")) + "\ncacert = \"" + curlEscaper.Replace(s.addPEM(own)) + "\"\n"
	s.Variables = s.Variables.With("CURL_HOME", s.addDirectory(map[string][]byte{".curlrc": []byte(text)}, 0o600)) // It may hold passwords.
	return nil
}
