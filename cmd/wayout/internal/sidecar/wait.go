package sidecar

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	contract "github.com/wayout/wayout/internal/sidecar"
)

// The relay tells Wait how its start went in one line, on a socket in its state
// directory. Unlike a file or the relay's port, that speaks only for a relay that runs.
const (
	socketName = "ready"
	readyLine  = "ready\n"

	// waitTime bounds Wait, since the kubelet gives a hook no time limit.
	waitTime = time.Minute

	// lingerTime is how long a relay that cannot start stays for Wait, which ends with it in a container.
	lingerTime = 2 * time.Second
)

// Wait returns once the relay under root listens and has made the trust files, or cannot.
func Wait(ctx context.Context, root string) error {
	ctx, cancel := context.WithTimeout(ctx, waitTime)
	defer cancel()
	dir := filepath.Join(root, contract.StateDir)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("this is not a relay's container: %w", err)
	}
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, socketName))
		if err == nil {
			return readOutcome(ctx, conn)
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the relay has not started, and its log may say why: %w", err)
		}
	}
}

func readOutcome(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	line, err := bufio.NewReader(conn).ReadString('\n')
	switch {
	case err != nil:
		return errors.New("the relay ended or stalled before it was ready; its log may say why")
	case line != readyLine:
		return errors.New("the relay cannot start: " + strings.TrimSpace(line))
	}
	return nil
}

// waiters are the runs of Wait. Those that come early stay in the listener's queue.
type waiters struct{ *net.UnixListener }

func listenForWaiters(stateDir string) (waiters, error) {
	path := filepath.Join(stateDir, socketName)
	_ = os.Remove(path) // A relay that was killed leaves one.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return waiters{}, fmt.Errorf("the relay needs a volume that it can write at %s: %w", stateDir, err)
	}
	return waiters{listener}, nil
}

// tellReady answers each waiter, until the listener is closed.
func (w waiters) tellReady() {
	for {
		conn, err := w.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, readyLine) // The waiter may have left.
		conn.Close()
	}
}

// tellFailure gives one waiter the cause, and the time to print it.
func (w waiters) tellFailure(cause error) {
	const printTime = 200 * time.Millisecond
	_ = w.SetDeadline(time.Now().Add(lingerTime)) // It fails only if Accept does.
	conn, err := w.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintln(conn, describeError(cause))
	time.Sleep(printTime)
}
