package settingsfile

import (
	"errors"
	"io"
	"iter"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These errors stand in for the parser's own, which may quote a password.
// Each completes a sentence that starts with "line N".
var (
	errShellUnclosed = errors.New("opens a quote, bracket or block that is never closed")
	errShellSyntax   = errors.New("starts text that a shell cannot parse, or that is not UTF-8")
	errShellDepth    = errors.New("nests brackets or blocks too deeply")
)

// A shellSource feeds the shell parser, which is recursive and has no limit of
// its own. The parser asks for a kilobyte at a time, so the source can stop it
// once the call stack is deep, and long before the stack overflows.
type shellSource struct{ text *strings.Reader }

// maxFrames allows some 60 levels of nesting.
const maxFrames = 450

func (s shellSource) Read(buffer []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errShellDepth
	}
	return s.text.Read(buffer)
}

// parseFirst returns the first word or statement of text, according to which
// of the parser's sequences it is given. A failed parse may have read far
// ahead, so that work counts against the limit on copying.
func parseFirst[N syntax.Node](text string, work *progress, sequence func(io.Reader) iter.Seq2[N, error]) (N, error) {
	var first N
	err := errShellSyntax
	source := shellSource{strings.NewReader(text)}
	// This is no range loop, since the parser may yield an error after it is told to stop.
	sequence(source)(func(n N, parseErr error) bool {
		first = n
		err = parseErr
		return false
	})
	if err == nil {
		return first, nil
	}
	work.spent += len(text) - source.text.Len()
	switch {
	case errors.Is(err, errShellDepth):
		return first, errShellDepth
	case syntax.IsIncomplete(err):
		return first, errShellUnclosed
	}
	return first, errShellSyntax
}

// parseStatement returns the command or whole block that the unread text
// starts with, in the language of bash or, failing that, of zsh.
func (f *envFile) parseStatement() (*syntax.Stmt, error) {
	statement, err := parseFirst(f.rest, &f.progress, f.bash.StmtsSeq)
	if errors.Is(err, errShellSyntax) {
		return parseFirst(f.rest, &f.progress, f.zsh.StmtsSeq)
	}
	return statement, err
}
