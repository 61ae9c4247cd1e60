package socket

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// AfterReadable calls f in a goroutine of its own, once conn's socket has data, an end or an error
// to read. Until then it costs no goroutine. A socket can have one such wait at a time.
//
// Closing conn does not end the wait. Calling stop does, and reports whether that kept f from running.
func AfterReadable(conn net.Conn, f func()) (stop func() bool, err error) {
	epoll, id, err := readers.add(f)
	if err != nil {
		return nil, err
	}
	stop = func() bool { return readers.take(id) != nil }
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(id), Pad: int32(id >> 32)}
	closed := control(conn, func(fd int) {
		if err = unix.EpollCtl(epoll, unix.EPOLL_CTL_MOD, fd, &event); errors.Is(err, unix.ENOENT) {
			err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &event)
		}
	})
	if err := errors.Join(closed, err); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// A poller waits for many sockets with one goroutine, which ends with the last wait.
// An event names its wait by a number that is never used again, as a descriptor's would be.
type poller struct {
	mu      sync.Mutex
	epoll   int
	file    *os.File          // holds epoll
	waiting map[uint64]func() // nil while there are none, and then epoll is not open
	lastID  uint64
}

var readers poller

func (p *poller) add(f func()) (epoll int, id uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == nil {
		if err := p.open(); err != nil {
			return 0, 0, err
		}
		p.waiting = map[uint64]func(){}
	}
	p.lastID++
	p.waiting[p.lastID] = f
	return p.epoll, p.lastID, nil
}

// take ends a wait, and returns its function, or nil if it had ended.
func (p *poller) take(id uint64) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.waiting[id]
	delete(p.waiting, id)
	if f != nil && len(p.waiting) == 0 {
		p.waiting = nil
		_ = p.file.SetReadDeadline(time.Now()) // Close would wait for dispatch, which may be the caller.
	}
	return f
}

// open starts the poller. Its goroutine waits in the runtime's own poller, so that it holds no thread.
func (p *poller) open() (err error) {
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(p.epoll, true) // If it fails, so does SetReadDeadline.
	file := os.NewFile(uintptr(p.epoll), "epoll")
	raw, err := file.SyscallConn()
	if err := errors.Join(err, file.SetReadDeadline(time.Time{})); err != nil { // Only a file that the runtime polls has deadlines.
		file.Close()
		return err
	}
	p.file = file
	go func() {
		_ = raw.Read(p.dispatch) // It ends at take's deadline.
		file.Close()
	}()
	return nil
}

// dispatch starts the functions of the sockets that are ready, and asks to be called again.
func (p *poller) dispatch(epoll uintptr) (done bool) {
	var events [64]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(epoll), events[:], 0)
		for _, event := range events[:max(n, 0)] {
			if f := p.take(uint64(uint32(event.Pad))<<32 | uint64(uint32(event.Fd))); f != nil {
				go f()
			}
		}
		if n < len(events) && !errors.Is(err, unix.EINTR) {
			return false
		}
	}
}
