package socket

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestMain lets a test ask FromOwnUser in another process, about descriptor 3.
func TestMain(m *testing.M) {
	if os.Getenv("ASK_FROM_OWN_USER") == "" {
		os.Exit(m.Run())
	}
	conn, err := net.FileConn(os.NewFile(3, "connection"))
	if err != nil {
		panic(err)
	}
	fmt.Print(FromOwnUser(conn))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns both ends of a connection from a socket of the given family.
func connect(t *testing.T, listen string, family int, to string) (client, server *net.TCPConn) {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, "0"))
	if err != nil {
		t.Skip("this machine lacks the address: ", err)
	}
	defer listener.Close()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Skip("this machine lacks the family: ", err)
	}
	file := os.NewFile(uintptr(fd), "client")
	defer file.Close()
	addr, port := netip.MustParseAddr(to), listener.Addr().(*net.TCPAddr).Port
	if family == syscall.AF_INET {
		// Connect alone may share a port with other sockets, and then nothing can listen on it.
		check(t, syscall.Bind(fd, &syscall.SockaddrInet4{}))
		check(t, syscall.Connect(fd, &syscall.SockaddrInet4{Addr: addr.As4(), Port: port}))
	} else {
		check(t, syscall.Connect(fd, &syscall.SockaddrInet6{Addr: addr.As16(), Port: port}))
	}
	dialled, err := net.FileConn(file)
	check(t, err)
	t.Cleanup(func() { dialled.Close() })
	accepted, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { accepted.Close() })
	return dialled.(*net.TCPConn), accepted.(*net.TCPConn)
}

func TestOwnUserIsFoundInEachFamily(t *testing.T) {
	for name, tt := range map[string]struct {
		listen string
		family int
		to     string
	}{
		"IPv4":               {"127.0.0.1", syscall.AF_INET, "127.0.0.1"},
		"IPv6":               {"::1", syscall.AF_INET6, "::1"},
		"mapped, as a JVM's": {"127.0.0.1", syscall.AF_INET6, "::ffff:127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, server := connect(t, tt.listen, tt.family, tt.to); !FromOwnUser(server) {
				t.Error("the peer was not recognised")
			}
		})
	}
}

func TestOnlyAnOpenPeerCounts(t *testing.T) {
	for name, tt := range map[string]struct {
		end  func(*testing.T, *net.TCPConn)
		want bool
	}{
		"half-closed": {func(t *testing.T, c *net.TCPConn) { check(t, c.CloseWrite()) }, true},
		"closed":      {func(t *testing.T, c *net.TCPConn) { check(t, c.Close()) }, false},
		"reset":       {func(_ *testing.T, c *net.TCPConn) { Reset(c) }, false},
		"replaced by a listener": {func(t *testing.T, c *net.TCPConn) {
			Reset(c)
			listener, err := net.Listen("tcp", c.LocalAddr().String())
			check(t, err)
			t.Cleanup(func() { listener.Close() })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := connect(t, "127.0.0.1", syscall.AF_INET, "127.0.0.1")
			tt.end(t, client)
			_, _ = io.Copy(io.Discard, server) // until the end has arrived
			// The wrapper hides the socket, so that only the peer's state decides.
			if got := FromOwnUser(struct{ net.Conn }{server}); got != tt.want {
				t.Errorf("got %v, want %v", got, tt.want)
			}
			if got := PeerHeld(server); got != tt.want {
				t.Errorf("held: got %v, want %v", got, tt.want)
			}
		})
	}
}

func TestPeerIsHeldAfterOurOwnEnd(t *testing.T) {
	client, server := connect(t, "127.0.0.1", syscall.AF_INET, "127.0.0.1")
	check(t, server.CloseWrite())
	_, _ = io.Copy(io.Discard, client) // until the end has arrived
	if !PeerHeld(server) {
		t.Error("the peer was taken to have left")
	}
}

func TestOwnUserIsFoundWithNoDescriptorLeft(t *testing.T) {
	_, server := connect(t, "127.0.0.1", syscall.AF_INET, "127.0.0.1")
	FromOwnUser(server) // A relay's first client comes before descriptors run out.
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	found := FromOwnUser(server)
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !found {
		t.Error("the peer was not recognised")
	}
}

func TestPipeHasNoUser(t *testing.T) {
	if conn, _ := net.Pipe(); FromOwnUser(conn) {
		t.Error("a pipe passed")
	}
}

func TestOtherAndUnmappedUsersDoNotCount(t *testing.T) {
	if os.Geteuid() != 0 || !mapsEveryUser() {
		t.Skip("changing users needs the machine's root")
	}
	overflow, err := overflowUID()
	check(t, err)
	nobody := int(overflow)
	as := func(uid int) *syscall.SysProcAttr {
		return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid)}}
	}
	rootMappedTo := func(uid int) *syscall.SysProcAttr {
		ids := []syscall.SysProcIDMap{{ContainerID: uid, HostID: 0, Size: 1}}
		return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids}
	}
	for name, tt := range map[string]struct {
		peer  int
		asker *syscall.SysProcAttr
		want  string
	}{
		"the same user":                 {1234, as(1234), "true"},
		"both nobody":                   {nobody, as(nobody), "true"},
		"root asks about a user":        {1234, as(0), "false"},
		"a user asks about root":        {0, as(1234), "false"},
		"mapped":                        {0, rootMappedTo(1000), "true"},
		"unmapped, of the same number":  {1000, rootMappedTo(1000), "false"},
		"unmapped, and we are nobody":   {1234, rootMappedTo(nobody), "false"},
		"unmapped, and we are unmapped": {1234, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}, "false"},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := connect(t, "127.0.0.1", syscall.AF_INET, "127.0.0.1")
			peer, err := client.File()
			check(t, err)
			defer peer.Close()
			check(t, peer.Chown(tt.peer, -1))
			own, err := server.File()
			check(t, err)
			defer own.Close()

			ask := exec.Command("/proc/self/exe")
			ask.Env, ask.ExtraFiles, ask.SysProcAttr = []string{"ASK_FROM_OWN_USER=1"}, []*os.File{own}, tt.asker
			got, err := ask.Output()
			if ask.Process == nil {
				t.Skip("this machine does not allow it: ", err)
			}
			check(t, err)
			if diff := cmp.Diff(tt.want, string(got)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
