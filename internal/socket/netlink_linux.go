package socket

import (
	"encoding/binary"
	"io"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A netlink asks the kernel questions of one protocol. Its socket stays open, so
// that there are answers when the process has run out of descriptors.
type netlink struct {
	protocol int

	mu   sync.Mutex
	fd   int
	open bool
}

// A refusal is the kernel's answer to a question, as against a failure to ask it.
type refusal struct{ unix.Errno }

// ask sends request, and reads the start of the answer. Both are structs of numbers, laid out as the kernel's,
// that begin with a netlink header. The error is a refusal if that is what the kernel answered.
func ask[Answer, Request any](l *netlink, request Request) (Answer, error) {
	var answer, none Answer
	reply := bytesOf(&answer) // the attributes behind it are dropped
	n, err := l.exchange(bytesOf(&request), reply)
	const typeAt, codeAt = unsafe.Offsetof(unix.NlMsghdr{}.Type), unix.SizeofNlMsghdr
	switch {
	case err != nil:
		return none, os.NewSyscallError("netlink", err)
	case n < len(reply): // Even a refusal is longer, since it quotes the request.
		return none, io.ErrUnexpectedEOF
	case binary.NativeEndian.Uint16(reply[typeAt:]) == unix.NLMSG_ERROR:
		return none, refusal{unix.Errno(-int32(binary.NativeEndian.Uint32(reply[codeAt:])))}
	}
	return answer, nil
}

// bytesOf returns the memory of v. Package binary would reflect on it, for each client of the relay.
func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

func (l *netlink) exchange(message, reply []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.open {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, l.protocol)
		if err != nil {
			return 0, err
		}
		// A socket that is connected to the kernel takes messages from nobody else.
		if err := unix.Connect(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
			unix.Close(fd)
			return 0, err
		}
		l.fd, l.open = fd, true
	}
	// The kernel has answered by the time that the write returns.
	if _, err := unix.Write(l.fd, message); err != nil {
		return 0, err
	}
	n, err := unix.Read(l.fd, reply)
	if err != nil {
		unix.Close(l.fd) // A late answer must not be taken for the next question's.
		l.open = false
	}
	return n, err
}
