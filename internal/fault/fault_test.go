package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestMessageLeavesOutOnlyItsOwnPrefix(t *testing.T) {
	err := Errorf("reading: %w", io.EOF)
	if err.Error() != "wayout: reading: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, which should have the prefix and wrap its cause", err)
	}
	for _, tt := range []struct {
		err  error
		want string
	}{
		{err, "reading: EOF"},
		{fmt.Errorf("outer: %w", err), "outer: wayout: reading: EOF"},
		{io.EOF, "EOF"},
	} {
		if got := Message(tt.err); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}
