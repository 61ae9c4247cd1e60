package lab

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
)

var builtPlugin struct {
	sync.Once
	output []byte
	err    error
}

// Plugin returns the path of kubectl-wayout, built once from the checkout. It
// has a directory to itself, which a test can put on PATH.
func (l Lab) Plugin() string {
	l.Helper()
	path := l.Path(fmt.Sprint("plugin-", os.Getpid(), "/kubectl-wayout"))
	builtPlugin.Do(func() {
		build := exec.Command("go", "build", "-C", Root(), "-trimpath", linkerFlags, "-o", path, "./cmd/kubectl-wayout")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		builtPlugin.output, builtPlugin.err = build.CombinedOutput()
	})
	if builtPlugin.err != nil {
		l.Fatalf("building kubectl-wayout: %v\n%s", builtPlugin.err, builtPlugin.output)
	}
	return path
}
