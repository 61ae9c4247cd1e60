// Package files reads, writes and follows the files that wayout is given:
// configs, Secrets and CA bundles.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 with no byte-order mark. It converts UTF-16
// that starts with a mark, and returns any other bytes as they are.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.HasSuffix(data, text) { // nothing was converted
		return text, err
	}
	// The decoder reports damage by writing U+FFFD, which a sound file may hold
	// too. Only a sound file encodes back to the same bytes.
	order := unicode.BigEndian
	if data[0] == 0xff {
		order = unicode.LittleEndian
	}
	again, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(text)
	if err != nil || !bytes.Equal(again, data) {
		return nil, errors.New("the UTF-16 text is cut off, or holds half of a surrogate pair")
	}
	return text, nil
}

// ErrTooLarge is in the error for a file that is past its limit.
var ErrTooLarge = errors.New("larger than the limit")

func tooLarge(path string, limit int) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%s is %w of %d MiB", path, ErrTooLarge, limit>>20)
	}
	return fmt.Errorf("%s is %w of %d bytes", path, ErrTooLarge, limit)
}

// EncodedSize returns the most bytes that [Decode] can turn into size bytes,
// which is what ASCII takes in UTF-16 with its mark.
func EncodedSize(size int) int { return 2*size + 2 }

// Read returns a file's bytes, undecoded, and refuses a file of more than
// limit bytes without reading the rest of it.
func Read(path string, limit int) ([]byte, error) { return readInto(nil, path, limit) }

// readInto is [Read] that overwrites buffer, if the file fits in it.
func readInto(buffer []byte, path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var size int64 // only a hint: a pipe has none, and a file can grow
	if info, err := f.Stat(); err == nil {
		size = min(max(info.Size(), 0), int64(limit))
	}
	data := bytes.NewBuffer(slices.Grow(buffer[:0], int(size)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, int64(limit)+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit {
		return nil, tooLarge(path, limit)
	}
	return data.Bytes(), nil
}

// ReadText is [Read] followed by [Decode], with the limit on the decoded text.
func ReadText(path string, limit int) ([]byte, error) {
	data, err := Read(path, EncodedSize(limit))
	if err == nil {
		data, err = Decode(data)
	}
	if errors.Is(err, ErrTooLarge) || len(data) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

// TrimLineEnd removes the one final "\n" or "\r\n" that an editor or echo
// leaves after the value of a Secret. A lone "\r" is part of the value.
func TrimLineEnd(value string) string {
	line, found := strings.CutSuffix(value, "\n")
	if !found {
		return value
	}
	return strings.TrimSuffix(line, "\r")
}
