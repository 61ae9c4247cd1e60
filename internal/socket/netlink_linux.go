package socket

import (
	"encoding/binary"
	"os"
	"sync"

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

// ask sends request, and reads the start of the answer into answer. Both begin with
// a netlink header. The error is a refusal if that is what the kernel answered.
func (l *netlink) ask(request, answer any) error {
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	reply := make([]byte, binary.Size(answer)) // the attributes behind it are dropped
	n, err := l.exchange(message, reply)
	if err != nil {
		return os.NewSyscallError("netlink", err)
	}
	var failure struct {
		Header unix.NlMsghdr
		Code   int32
	}
	if _, err := binary.Decode(reply[:n], binary.NativeEndian, &failure); err == nil && failure.Header.Type == unix.NLMSG_ERROR {
		return refusal{unix.Errno(-failure.Code)}
	}
	_, err = binary.Decode(reply[:n], binary.NativeEndian, answer)
	return err
}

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
