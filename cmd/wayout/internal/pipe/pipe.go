// Package pipe joins a process's input and output to a connection.
package pipe

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// patience is how long the input may be silent once the far side has finished.
// A peer that has closed looks just like one that has half-closed, and an input
// such as a terminal never ends, so only silence can tell when to stop.
const patience = time.Second

// Join copies in to conn and conn to out, and passes on the end of each direction
// while the other goes on. It returns when both have ended, or one has broken. The
// caller closes conn. A read of in may be left waiting, as it cannot be interrupted.
func Join(conn net.Conn, in io.Reader, out io.WriteCloser) error {
	farEnded := make(chan struct{})
	source := &input{reader: in, farEnded: farEnded}
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(conn, source)
		switch {
		case source.failed:
			socket.Reset(conn) // The far side must not take a part for the whole.
		case err == nil:
			_ = socket.CloseWrite(conn) // It fails only once the connection has ended, and the reading side reports how.
		}
		sent <- err
	}()

	// A failed write does not stop this copy, since a peer often says why it left.
	_, err := io.Copy(out, conn)
	if errors.Is(err, net.ErrClosed) {
		return <-sent // The input has failed.
	}
	if err == nil {
		err = out.Close()
	}
	if err != nil {
		socket.Reset(conn)
		return err
	}
	close(farEnded)
	return <-sent
}

// An input is a reader that also ends by staying silent after farEnded is closed.
// It must not be read again after that, as the last read still holds its buffer.
type input struct {
	reader   io.Reader
	farEnded <-chan struct{}
	failed   bool // the reader gave an error other than io.EOF
}

func (in *input) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	done := make(chan result, 1)
	go func() {
		n, err := in.reader.Read(p)
		done <- result{n, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-in.farEnded:
		select {
		case r = <-done:
		case <-time.After(patience):
			r.err = io.EOF
		}
	}
	in.failed = r.err != nil && !errors.Is(r.err, io.EOF)
	return r.n, r.err
}
