// Package pipe joins a process's input and output to a connection.
package pipe

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// patience is how often Join looks for a far side that has gone, once that has finished and the input is silent.
const patience = time.Second

var errUndelivered = errors.New("the far side left before it had all of the input")

// Join copies in to conn and conn to out, and passes on the end of each direction
// while the other goes on. It returns when both have ended, one has broken, or the far side
// has gone. The caller closes conn. A read of in may be left waiting, as it cannot be interrupted.
func Join(conn net.Conn, in io.Reader, out io.WriteCloser) error {
	source := &input{reader: in}
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(conn, source)
		switch {
		case source.failed:
			socket.Reset(conn) // The far side must not take a part for the whole.
		case err != nil:
		case !arrives(conn):
			err = errUndelivered
		default:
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
	// A peer that has closed looks just like one that has half-closed and still reads, so a pause in
	// the input ends nothing. The system knows of a peer on this machine, and keep-alives find out any other.
	for {
		select {
		case err := <-sent:
			return err
		case <-time.After(patience):
		}
		if socket.Connected(conn) && !socket.PeerClosed(conn) || source.busy.Load() {
			continue
		}
		if !arrives(conn) {
			return errUndelivered
		}
		return nil
	}
}

// arrives waits until the far side has all that was written, and reports false if the connection
// ends first. A write succeeds even if nobody is left to read it.
func arrives(conn net.Conn) bool {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		connected := socket.Connected(conn)
		if waiting := socket.QueueOf(conn).Unacknowledged; waiting == 0 || !connected {
			return waiting == 0
		}
		time.Sleep(pause)
	}
}

// An input is a reader that tells how its reads go.
type input struct {
	reader io.Reader
	busy   atomic.Bool // a read has returned, and no other has begun
	failed bool        // the reader gave an error other than io.EOF
}

func (in *input) Read(p []byte) (int, error) {
	in.busy.Store(false)
	n, err := in.reader.Read(p)
	in.busy.Store(true)
	in.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}
