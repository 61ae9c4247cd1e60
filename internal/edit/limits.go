package edit

import (
	"errors"
	"fmt"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// The limits of any YAML text.
const (
	MaxSize  = 4 << 20 // bytes
	MaxDepth = 100     // collections inside one another
)

// The limits of a config, which hold for the text that goes in and the text that comes
// out. The parsers need hundreds of bytes for each value, however short, so it is the
// number of values that keeps a merge under 256 MB.
const (
	MaxConfigSize = 1 << 20 // bytes, which is what a ConfigMap or a Secret holds
	MaxValues     = 150_000 // YAML's keys, values and collections with the aliases written out, or INI's lines

	// maxConfigDepth bounds the indentation of each value, when the settings are displayed.
	maxConfigDepth = 32
	// maxName bounds an INI name, which costs its length again for each setting under it.
	maxName = 512
	// maxIndicators bounds what the YAML parser builds before the values can be counted.
	maxIndicators = 200_000
)

// yamlLimits are those of a [YAMLDecoder]. With its aliases written out, and a byte for each
// node besides its text, a text may have twice the size. The parsers count nodes only, so
// one long string repeated by many aliases gets past them.
type yamlLimits struct{ size, values, depth int }

var (
	errTooLarge      = tooLarge(MaxConfigSize)
	errGrowsTooLarge = pastLimit(errTooLarge)
	errTooManyValues = overLimit("%d values, counting keys and all that aliases stand for", MaxValues)
	errTooManyLines  = overLimit("%d lines", MaxValues)
	errTooDense      = overLimit(`%d characters that can start a value, such as "," and ":", with two for each comment`, maxIndicators)
	errLongName      = overLimit("%d bytes for a name", maxName)
)

func tooLarge(size int) error { return overLimit("%d MiB", size>>20) }

// overLimit returns the refusal for a text that is past a limit, which format describes.
func overLimit(format string, n int) error {
	limit := fmt.Sprintf(format, n)
	return &Error{Reason: "it is larger than the limit of " + limit, limit: limit}
}

// tagDirective matches a %TAG line, whose text the parser copies into each value that uses it.
var tagDirective = lazyregexp.New(`(^|[\r\n\x{85}\x{2028}\x{2029}])%TAG[ \t]`)

// checkYAMLCost refuses a config that would take too much memory even to parse.
func checkYAMLCost(text []byte) error {
	indicators := 0 // each adds at most two nodes
	for i, c := range text {
		switch c {
		case ',', ':', '?', '[', '{':
			indicators++
		case '#': // a comment costs the parser more than a value
			if i == 0 || text[i-1] != '#' {
				indicators += 2
			}
		case '-': // only before white space, which may be outside ASCII
			if i+1 < len(text) && (text[i+1] <= ' ' || text[i+1] > '~') {
				indicators++
			}
		}
	}
	if indicators > maxIndicators {
		return errTooDense
	}
	return nil
}

// checkValueSizes refuses edits whose values alone are past the limit, before any is copied.
func checkValueSizes(edits []Edit) error {
	size := 0
	for _, e := range edits {
		value, _ := e.Value.(string)
		size += len(value)
	}
	if size > MaxConfigSize {
		return errGrowsTooLarge
	}
	return nil
}

// pastLimit returns the refusal for an edited text whose parser failed with err, if a
// limit is the cause, and else nil.
func pastLimit(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.limit != "" {
		return refuse(0, "with the new values it would be larger than the limit of %s", refusal.limit)
	}
	return nil
}
