package pipe

import (
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/socket"
)

// A session is a running Join, seen from its three far ends.
type session struct {
	*testing.T
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	far    *net.TCPConn
	ended  chan error
}

func start(t *testing.T) session {
	s := session{T: t, ended: make(chan error, 1)}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.check(err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	s.check(err)
	s.far, err = listener.AcceptTCP()
	s.check(err)
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	s.stdin, s.stdout = stdin, stdout
	t.Cleanup(func() {
		near.Close()
		s.far.Close()
		stdin.Close()
	})
	go func() { s.ended <- Join(near, in, out) }()
	return s
}

func (s session) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// carry sends more than the buffers hold, and its end, and expects both to arrive.
func (s session) carry(w io.Writer, end func() error, r io.Reader) {
	s.Helper()
	text := strings.Repeat("\x00\r\n\xff", 1<<18)
	sent := make(chan error, 1)
	go func() {
		_, err := io.WriteString(w, text)
		sent <- errors.Join(err, end())
	}()
	got, err := io.ReadAll(r)
	s.check(err)
	s.check(<-sent)
	if diff := cmp.Diff(text, string(got)); diff != "" {
		s.Error(diff)
	}
}

func TestAnswerFollowsTheEndOfInput(t *testing.T) {
	s := start(t)
	s.carry(s.stdin, s.stdin.Close, s.far)
	s.carry(s.far, s.far.Close, s.stdout)
	s.check(<-s.ended)
}

func TestInputFollowsTheEndOfOutput(t *testing.T) {
	s := start(t)
	s.carry(s.far, s.far.CloseWrite, s.stdout)
	s.carry(s.stdin, s.stdin.Close, s.far)
	s.check(<-s.ended)
}

func TestSilentInputDoesNotOutlastTheFarSide(t *testing.T) {
	s := start(t)
	s.carry(s.far, s.far.Close, s.stdout)
	s.check(<-s.ended)
}

func TestInputMayPauseAfterTheFarSideHasHalfClosed(t *testing.T) {
	s := start(t)
	s.carry(s.far, s.far.CloseWrite, s.stdout)
	select {
	case err := <-s.ended:
		t.Fatalf("Join gave up on the input, with %v", err)
	case <-time.After(patience + patience/2):
	}
	s.carry(s.stdin, s.stdin.Close, s.far)
	s.check(<-s.ended)
}

func TestOneLastWriteToAClosedPeerIsAnError(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what has arrived")
	}
	s := start(t)
	s.check(s.far.Close())
	_, err := io.WriteString(s.stdin, "last")
	s.check(errors.Join(err, s.stdin.Close()))
	if err := <-s.ended; err == nil {
		t.Error("the input was lost in silence")
	}
}

func TestResetIsAnError(t *testing.T) {
	s := start(t)
	socket.Reset(s.far)
	if err := <-s.ended; !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestUndeliveredInputIsAnError(t *testing.T) {
	s := start(t)
	s.check(s.far.Close())
	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(s.stdin, "more")
		}
	}()
	if err := <-s.ended; err == nil {
		t.Error("the input was lost in silence")
	}
}

func TestLocalFailureReachesTheFarSideAsAReset(t *testing.T) {
	for name, fail := range map[string]func(session){
		"input": func(s session) { s.stdin.CloseWithError(iotest.ErrTimeout) },
		"output": func(s session) {
			s.stdout.CloseWithError(iotest.ErrTimeout)
			_, err := io.WriteString(s.far, "unwanted")
			s.check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			fail(s)
			if _, err := io.ReadAll(s.far); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("the far side got %v, want a reset", err)
			}
			if err := <-s.ended; !errors.Is(err, iotest.ErrTimeout) {
				t.Errorf("got %v, want the failure", err)
			}
		})
	}
}
