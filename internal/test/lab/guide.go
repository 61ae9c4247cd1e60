package lab

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/test/manual"
)

// A Guide types the console blocks of a page into one shell, as a reader would. Each command must
// print what the page shows, and succeed unless it ends with the comment "# fails".
type Guide struct {
	// Dir is where the shell starts. It is empty, and is also the shell's HOME.
	Dir string

	lab      Lab
	commands []manual.Command // those still to run
	input    io.Writer
	output   string // the file that the shell writes to
}

// Guide starts a shell for a page of docs/guide, after replacing old, new pairs in the page. The shell
// has the admin's kubectl, both commands, and no proxy. A test that leaves a command unrun fails.
func (l Lab) Guide(page string, replacements ...string) *Guide {
	l.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), "docs", "guide", page))
	l.Check(err)
	g := &Guide{Dir: l.TempDir(), lab: l, output: filepath.Join(l.TempDir(), "output")}
	g.commands = manual.Commands(strings.NewReplacer(replacements...).Replace(string(text)))
	if len(g.commands) == 0 {
		l.Fatalf("%s has no commands", page)
	}
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOPATH").Output()
	l.Check(err)
	cache, gopath, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	path := []string{filepath.Dir(l.Wayout()), filepath.Dir(l.Plugin()), filepath.Dir(l.Get("KUBECTL")), os.Getenv("PATH")}
	output, err := os.Create(g.output)
	l.Check(err)
	defer output.Close()

	shell := exec.Command("bash", "--norc", "-o", "pipefail")
	shell.Dir, shell.Stdout, shell.Stderr = g.Dir, output, output
	shell.Env = []string{
		"HOME=" + g.Dir, "PATH=" + strings.Join(path, ":"), "KUBECONFIG=" + l.Path("kubeconfig-direct"), "AWS_EC2_METADATA_DISABLED=true",
		"GOCACHE=" + cache, "GOPATH=" + gopath, "GOFLAGS=" + os.Getenv("GOFLAGS"), "CGO_ENABLED=0", "GOPROXY=off", "GOSUMDB=off",
	}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	g.input, err = shell.StdinPipe()
	l.Check(err)
	l.Check(shell.Start())
	l.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // with whatever the page left in the background
		_ = shell.Wait()
		if len(g.commands) > 0 && !l.Failed() {
			l.Errorf("%s: never ran %s", page, g.commands[0].Text)
		}
	})
	return g
}

// RunTo runs the page's commands up to the next one that contains text, which it leaves.
func (g *Guide) RunTo(text string) {
	g.lab.Helper()
	for len(g.commands) > 0 {
		if strings.Contains(g.commands[0].Text, text) {
			return
		}
		g.next()
	}
	g.lab.Fatalf("no command was left with %q", text)
}

// Finish runs the rest of the page's commands.
func (g *Guide) Finish() {
	g.lab.Helper()
	for len(g.commands) > 0 {
		g.next()
	}
}

func (g *Guide) next() {
	g.lab.Helper()
	c := g.commands[0]
	g.commands = g.commands[1:]
	g.run(c)
}

// Shell runs a command of the test's own in the reader's shell, and returns its output. It must succeed.
func (g *Guide) Shell(command string) string {
	g.lab.Helper()
	return g.run(manual.Command{Text: command})
}

var exitMark = regexp.MustCompile(`\x1e(\d+)\n`)

func (g *Guide) run(c manual.Command) string {
	g.lab.Helper()
	before, err := os.Stat(g.output)
	g.lab.Check(err)
	_, err = fmt.Fprintf(g.input, "{ %s\n} </dev/null; printf '\\036%%d\\n' $?\n", c.Text)
	g.lab.Check(err)
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		all, err := os.ReadFile(g.output)
		g.lab.Check(err)
		mark := exitMark.FindSubmatch(all[before.Size():])
		got := string(exitMark.ReplaceAll(all[before.Size():], nil))
		late := time.Since(start) > 5*time.Minute
		if !late && (mark == nil || c.Background() && !c.Printed(got)) {
			continue
		}
		if late || (string(mark[1]) != "0") != c.Fails() || !c.Printed(got) {
			g.lab.Fatalf("$ %s\n%s\nthat ended with status %q, and the page shows:\n%s", c.Text, got, mark, strings.Join(c.Output, "\n"))
		}
		return got
	}
}
