package settingsfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// unitWord matches one word of a directive, and unitQuoting the quotes and escapes in it.
	unitWord    = lazyregexp.New(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.?|[^\s"'\\])+`)
	unitQuoting = lazyregexp.New(`"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\\.)`)
	unitEscape  = lazyregexp.New(`\\(?:x\w\w|u\w{4}|U\w{8}|[0-7]{3}|.)`)

	// specifier matches %%, a URL's percent-encoding, or % and a letter or digit.
	specifier = lazyregexp.New(`%(?:%|[[:xdigit:]]{2}|[[:alnum:]])`)
)

// specifierLetters are those that systemd.unit(5) gives a meaning after %.
const specifierLetters = "aAbBCdDEfgGhHiIjJlLmMnNopPqsStTuUvVwWyY"

// words splits a directive's text, and removes quotes and escapes. As systemd
// does, it gives up on the line at a word with an unknown escape.
func (u *unit) words(text string, number int) []string {
	var words []string
	for text != "" {
		written := unitWord.FindString(text)
		if written == "" {
			u.fail(fmt.Errorf("line %d opens a quote that is never closed", number))
			break
		}
		valid := true
		word := unitEscape.ReplaceAllStringFunc(unitQuoting.ReplaceAllString(written, "$1$2$3"), func(escape string) string {
			decoded, known := unescape(escape)
			valid = valid && known
			return decoded
		})
		if !valid && !u.shown {
			u.reportIgnored(text, number, "systemd drops the rest of a line from a word with an unknown escape",
				`write each \ as \\, or in a user name as %%5C`)
			break
		}
		words = append(words, word)
		text = strings.TrimSpace(text[len(written):])
	}
	return words
}

// unescape decodes an escape, and reports whether a unit file may have it.
func unescape(escape string) (text string, known bool) {
	switch escape {
	case `\s`:
		return " ", true
	case `\'`:
		return "'", true
	case `\$`, "\\`": // systemctl show quotes for a shell.
		return escape[1:], false
	}
	if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return text, true
	}
	return escape, false
}

// resolveSpecifiers turns %% into %, and a specifier such as %H into a gap. It
// reports false for text that does not survive: systemd drops a value with an
// unknown specifier, as in %40, and makes "/etc2" of %E2.
func (u *unit) resolveSpecifiers(text string) (v value, ok bool) {
	if u.shown {
		return literal(text), true
	}
	ok = true
	resolved := specifier.ReplaceAllStringFunc(string(literal(text)), func(written string) string {
		if written == "%%" {
			return "%"
		}
		ok = ok && len(written) == 2 && strings.Contains(specifierLetters, written[1:])
		return string(unknown(written, "a specifier that systemd fills in (a plain % is written %%)"))
	})
	return value(resolved), ok
}
