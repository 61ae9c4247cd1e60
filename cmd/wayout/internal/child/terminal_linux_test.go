package child

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// startOnTerminal gives the process a new pseudo-terminal to control.
func startOnTerminal(t *testing.T, argv ...string) *process {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(t, err)
	keyboard := os.NewFile(uintptr(fd), "ptmx")
	t.Cleanup(func() { keyboard.Close() })
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer tty.Close()

	p := &process{exec.Command(argv[0], argv[1:]...), t, keyboard, keyboard}
	p.Stdin, p.Stdout, p.Stderr = tty, tty, tty
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return p.launch()
}

func TestChildHasTheTerminal(t *testing.T) {
	p := startOnTerminal(t, self, "supervise", "sh", "-c", `test -t 0 && test -t 1 && test -t 2 && read line </dev/tty && echo "<$line>"`)
	p.send("typed\n")
	p.expect("<typed>")
	p.expectEnd("<nil>")
}

func TestKeysSignalTheChildOnce(t *testing.T) {
	for key, want := range map[string]string{"\x03": "<interrupt>", "\x1c": "<quit>"} {
		p := startOnTerminal(t, self, "supervise", self, "report")
		p.expect("ready")
		// While the supervisor is held, a second signal cannot merge with the first.
		check(t, p.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil)
		check(t, err)
		p.send(key)
		p.expect(want)
		check(t, p.Process.Signal(syscall.SIGCONT))
		for range 2 {
			check(t, p.Process.Signal(syscall.SIGTERM))
			if seen := p.expect("<terminated>"); strings.Contains(seen, want) {
				t.Errorf("the child got %s again", want)
			}
		}
	}
}

func TestJobControl(t *testing.T) {
	const script = `"$@"; echo "<stopped>"; fg; echo "<status $?>"`
	t.Run("Ctrl-Z", func(t *testing.T) {
		p := startOnTerminal(t, "sh", "-mc", script, "sh", self, "supervise", self, "report")
		p.expect("ready")
		p.send("\x1a")
		p.expect("<stopped>")
		p.send("again\nend\n")
		p.expect("<again>")
		p.expect("<status 7>")
	})
	t.Run("the child stops itself", func(t *testing.T) {
		p := startOnTerminal(t, "sh", "-mc", script, "sh", self, "supervise", "sh", "-c", "kill -TSTP $$; exit 7")
		p.expect("<stopped>")
		p.expect("<status 7>")
	})
}
