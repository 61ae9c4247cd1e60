package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A process is the first process of the target container.
type process struct {
	dir      string // under /proc
	uid, gid int
}

// findProcess looks for a container's first process. That is PID 1 unless the
// pod shares its process namespace, so it is known by a mount that the kubelet
// gives each container for its termination message, and that anyone may list.
func findProcess(proc, podUID, container string) (process, error) {
	entries, err := os.ReadDir(proc)
	if err != nil {
		return process{}, err
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	for _, pid := range pids {
		dir := filepath.Join(proc, strconv.Itoa(pid))
		mounts, _ := os.ReadFile(filepath.Join(dir, "mountinfo")) // The process may have ended.
		if strings.Contains(string(mounts), "/"+podUID+"/containers/"+container+"/") {
			return readProcess(dir)
		}
	}
	return process{}, errors.New("it is not running, or the runtime hides its processes")
}

// readProcess reads a process's effective user and group.
func readProcess(dir string) (process, error) {
	status, err := os.ReadFile(filepath.Join(dir, "status"))
	if err != nil {
		return process{}, err
	}
	p := process{dir: dir}
	_, ids, _ := strings.Cut(string(status), "\nUid:")
	var other int
	_, err = fmt.Sscanf(ids, "%d %d %d %d\nGid: %d %d", &other, &p.uid, &other, &other, &other, &p.gid)
	if err != nil {
		return process{}, fmt.Errorf("%s/status names no user: %w", dir, err)
	}
	return p, nil
}

// environ returns the variables that the process started with. The kernel asks
// the same right for these as for its files.
func (p process) environ() ([]string, error) {
	data, err := os.ReadFile(filepath.Join(p.dir, "environ"))
	if err != nil {
		return nil, fmt.Errorf("its process may not be read (%w)", err)
	}
	return slices.DeleteFunc(strings.Split(string(data), "\x00"), func(entry string) bool { return !strings.Contains(entry, "=") }), nil
}

// program returns the path of the process's executable as it sees that, or "".
func (p process) program() string {
	name, _ := os.Readlink(filepath.Join(p.dir, "exe")) // The process may have ended.
	return name
}
