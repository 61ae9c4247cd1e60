package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/redact"
)

// PrintLine writes one line to standard output. Whatever its arguments hold,
// they cannot control the terminal or start another line.
func PrintLine(format string, args ...any) { fmt.Println(redact.Escape(fmt.Sprintf(format, args...))) }

// PrintJSON writes value to standard output, indented and with no HTML escapes.
func PrintJSON[T any](value T) error {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(value); err != nil {
		return err
	}
	_, err := fmt.Print(EscapeLines(text.String())) // The escapes are JSON's own.
	return err
}

// EscapeLines escapes text, apart from its line breaks and indentation.
func EscapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		body := strings.TrimLeft(line, "\t")
		lines[i] = line[:len(line)-len(body)] + redact.Escape(body)
	}
	return strings.Join(lines, "\n")
}

// OneLine escapes text from a file or a server, and cuts it to a length that can be read.
func OneLine(text string) string { return redact.Line(redact.Escape(text), 2000) }
