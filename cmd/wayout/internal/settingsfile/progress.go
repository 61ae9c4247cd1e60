package settingsfile

import "fmt"

// A progress is the state of a reader's work. Like a bufio.Scanner it keeps the
// first error, so that a reader's steps need not pass errors up. It also counts
// the bytes that references have copied, since a few lines that each double a
// value would fill any memory.
type progress struct {
	err   error
	spent int
}

const (
	maxCopied = 64 << 20
	stepCost  = 16 // so that copying empty values is not free
)

// fail records err, unless it is nil or there is an earlier one.
func (p *progress) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// spend counts size bytes, copied for the given line, against the limit. It
// reports whether the work may go on.
func (p *progress) spend(size, line int) bool {
	p.spent += stepCost + size
	if p.err == nil && p.spent > maxCopied {
		p.err = fmt.Errorf("line %d: the references expand to more than %d MiB", line, maxCopied>>20)
	}
	return p.err == nil
}
