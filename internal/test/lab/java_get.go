package lab

import (
	"os/exec"
	"path/filepath"
)

// CompileGet compiles testdata/Get.java, and returns the directory of Get.class.
func (l Lab) CompileGet() string {
	l.Helper()
	dir := l.TempDir()
	source := filepath.Join(Root(), "internal/test/lab/testdata/Get.java")
	if out, err := exec.Command("javac", "-d", dir, source).CombinedOutput(); err != nil {
		l.Fatalf("javac: %v\n%s", err, out)
	}
	return dir
}
