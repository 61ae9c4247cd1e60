package child

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary play several programs, chosen by its first argument.
func TestMain(m *testing.M) {
	supervise := func(argv, environ []string) (int, error) { return Supervise(argv, environ, nil) }
	linger := func(argv, environ []string) (int, error) {
		status, err := supervise(argv, environ)
		fmt.Fprintln(os.Stderr, "lingering") // its output has gone to the child
		time.Sleep(30 * time.Second)
		return status, err
	}
	roles := map[string]func(argv, environ []string) (int, error){
		"supervise": supervise,
		"linger":    linger,
		"replace":   Replace,
		"report":    report,
	}
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		status, err := roles[os.Args[1]](os.Args[2:], os.Environ())
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(status)
	}
	// Under nohup or &, the programs would otherwise start with these ignored.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	os.Exit(m.Run())
}

// report prints each signal and each line that it gets, until the line "end".
func report(_, _ []string) (int, error) {
	signals := make(chan os.Signal, 32)
	signal.Notify(signals, forwardedSignals...)
	go func() {
		for s := range signals {
			fmt.Printf("<%v>\n", s)
		}
	}()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != "end"; {
		fmt.Printf("<%s>\n", lines.Text())
	}
	return 7, nil
}

var self, _ = os.Executable()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process runs in a session of its own, away from the developer's terminal.
type process struct {
	*exec.Cmd
	t       *testing.T
	in, out *os.File
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// start gives the process pipes for its streams, and a copy of its output as descriptor 5.
func start(t *testing.T, argv ...string) *process {
	stdin, in := pipe(t)
	out, stdout := pipe(t)
	defer stdin.Close()
	defer stdout.Close()
	p := &process{exec.Command(argv[0], argv[1:]...), t, in, out}
	p.Stdin, p.Stdout, p.ExtraFiles = stdin, stdout, []*os.File{nil, nil, stdout}
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return p.launch()
}

func (p *process) launch() *process {
	check(p.t, p.Start())
	check(p.t, p.out.SetReadDeadline(time.Now().Add(30*time.Second)))
	p.t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	return p
}

func (p *process) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, text)
	check(p.t, err)
}

// expect reads up to the end of text, and returns all that it read.
func (p *process) expect(text string) (seen string) {
	p.t.Helper()
	for b := make([]byte, 1); !strings.HasSuffix(seen, text); seen += string(b) {
		if _, err := p.out.Read(b); err != nil {
			p.t.Fatalf("waiting for %q: %v, after %q", text, err, seen)
		}
	}
	return seen
}

func (p *process) expectRest(want string) {
	p.t.Helper()
	if got, err := io.ReadAll(p.out); err != nil || string(got) != want {
		p.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (p *process) expectEnd(want string) {
	p.t.Helper()
	if err := p.Wait(); fmt.Sprint(err) != want {
		p.t.Errorf("got %v, want %s", err, want)
	}
}

func TestEndsAsTheChildDid(t *testing.T) {
	for script, want := range map[string]string{
		"exit 0":        "<nil>",
		"exit 42":       "exit status 42",
		"kill -TERM $$": "signal: terminated",
		"kill -INT $$":  "signal: interrupt",
		"kill -HUP $$":  "signal: hangup",
		"kill -KILL $$": "signal: killed",
		"kill -USR1 $$": fmt.Sprint("exit status ", 128+int(syscall.SIGUSR1)),
		"kill -PIPE $$": "exit status 141",
	} {
		t.Run(script, func(t *testing.T) { start(t, self, "supervise", "sh", "-c", script).expectEnd(want) })
	}
}

func TestCommandThatCannotRun(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	check(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "garbage"), []byte{0}, 0o755))
	for name, want := range map[string]int{
		"absent": 127, dir + "/absent": 127, "plain": 126, dir + "/plain": 126, "garbage": 126, dir: 126,
	} {
		for _, role := range []string{"supervise", "replace"} {
			cmd := exec.Command(self, role, name)
			if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != want || strings.Count(string(out), name) != 1 {
				t.Errorf("%s %s: got %v, %q; want status %d", role, name, err, out, want)
			}
		}
	}
}

func TestReplaceKeepsTheProcess(t *testing.T) {
	p := start(t, self, "replace", "sh", "-c", "echo $$")
	p.expectRest(fmt.Sprintln(p.Process.Pid))
}

func TestSignalsAreForwarded(t *testing.T) {
	p := start(t, self, "supervise", self, "report")
	p.expect("ready")
	for _, s := range forwardedSignals {
		check(t, p.Process.Signal(s))
		p.expect(fmt.Sprintf("<%v>", s))
	}
	p.send("end\n")
	p.expectEnd("exit status 7")
}

func TestSignalsActAgainOnceTheChildHasEnded(t *testing.T) {
	p := start(t, "sh", "-c", `exec "$0" linger true 2>&1`, self)
	p.expect("lingering")
	check(t, p.Process.Signal(syscall.SIGTERM))
	p.expectEnd("signal: terminated")
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	const child = `kill -HUP $$ $PPID; kill -INT $$ $PPID; kill -TSTP $$; echo alive`
	p := start(t, "sh", "-c", `trap "" HUP INT TSTP; exec "$@"`, "sh", self, "supervise", "sh", "-c", child)
	p.expectRest("alive\n")
	p.expectEnd("<nil>")
}

func TestDescriptorsBelongToTheChild(t *testing.T) {
	p := start(t, self, "supervise", "sh", "-c", "echo one; echo five >&5; exec >&- 5>&-; read status; exit $status")
	p.expectRest("one\nfive\n") // the end comes while both processes still run
	p.send("3\n")
	p.expectEnd("exit status 3")
}

func TestChildDoesNotOutliveSIGKILL(t *testing.T) {
	p := start(t, self, "supervise", self, "report")
	p.expect("ready\n")
	check(t, p.Process.Kill())
	p.expectRest("")
}
