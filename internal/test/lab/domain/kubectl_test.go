package domain_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/test/lab"
)

// listWatchAndExecWithKubectl is listWatchAndExec for an unchanged kubectl, both
// under "wayout exec" and through "wayout serve". Only wayout gets env.
func listWatchAndExecWithKubectl(l lab.Lab, env []string, user string) {
	l.Helper()
	ns := l.Namespace()
	pod := ns.Start(lab.Template(lab.Busybox))
	program := l.Wayout()
	ctx, cancel := context.WithTimeout(l.Context(), 2*time.Minute)
	defer cancel()
	command := func(env []string, argv ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env, cmd.Stderr = env, os.Stderr
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // exec passes this on.
		return cmd
	}
	follow := func(cmd *exec.Cmd) *bufio.Scanner {
		out, err := cmd.StdoutPipe()
		l.Check(err)
		l.Check(cmd.Start())
		l.Cleanup(func() { _ = cmd.Wait() }) // It ends with ctx.
		return bufio.NewScanner(out)
	}
	expectLine := func(way string, lines *bufio.Scanner, want string) {
		for lines.Scan() {
			if lines.Text() == want {
				return
			}
		}
		l.Fatalf("%s: kubectl ended without printing %s", way, want)
	}

	served := follow(command(env, program, "serve", "--listen", "127.0.0.1:0"))
	served.Scan()
	var relay string
	_, err := fmt.Sscanf(served.Text(), "listening on %s", &relay)
	l.Check(err)

	for name, way := range map[string]struct{ env, prefix []string }{
		"exec":  {env, []string{program, "exec", "--"}},
		"serve": {[]string{"HTTPS_PROXY=" + relay}, nil},
	} {
		log := l.Tail("domain-access.log")
		flags := []string{
			l.Get("KUBECTL"), "--kubeconfig", l.Path("kubeconfig-remote"), "--cache-dir", l.Path("kubectl-cache"), "-n",
			pod.Namespace,
		}
		kubectl := func(args ...string) *exec.Cmd { return command(way.env, slices.Concat(way.prefix, flags, args)...) }

		ns.Kubectl("", "create", "configmap", name+"-listed")
		watch := follow(kubectl("get", "configmaps", "--watch", "-o", "name"))
		expectLine(name, watch, "configmap/"+name+"-listed")
		ns.Kubectl("", "create", "configmap", name+"-watched")
		expectLine(name, watch, "configmap/"+name+"-watched")

		cat := kubectl("exec", "-i", pod.Name, "--", "cat")
		cat.Stdin = strings.NewReader("hello")
		if out, err := cat.Output(); err != nil || string(out) != "hello" {
			l.Errorf("%s: kubectl exec gave %q, %v", name, out, err)
		}
		expectLogged(l, log, "/200 CONNECT api.remote.test:6443", user)
	}
}
