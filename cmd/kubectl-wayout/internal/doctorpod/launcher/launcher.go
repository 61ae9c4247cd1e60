// Package launcher runs inside an ephemeral container, and starts "wayout doctor"
// as the container beside it would see it: with the variables of that
// container's process, and with its files.
//
// A pod's spec does not show an image's variables or files, but /proc does, to a
// process of the same user. With no privilege there is no chroot, so the paths
// in variables and arguments are rewritten to lead through /proc/PID/root.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/containerfiles"
)

// Doctor is where the image has the wayout command.
const Doctor = "/wayout"

// These exit codes are for the plugin, and none of doctor's own.
const (
	// ExitOtherUser says that nothing was checked, because the target runs as
	// another user. The message is that user, in [UserFormat].
	ExitOtherUser = 75

	// UserFormat is the format of a user's and a group's ID.
	UserFormat = "%d:%d"
)

// Options describe the target container.
type Options struct {
	PodUID, Container string

	// Moved maps the path of each mount to where its content is in this container,
	// which is elsewhere if the mount could not be copied.
	Moved map[string]string

	// CheckUser ends the run with ExitOtherUser if the target has another user.
	CheckUser bool
}

// Run runs doctor with some arguments, and returns its [cli.ExitCode] if it fails. Doctor prints
// to standard output. Its errors, and what it could not be shown, go to messages.
func Run(ctx context.Context, options Options, args []string, messages io.Writer) error {
	target, err := findProcess("/proc", options.PodUID, options.Container)
	if err == nil && options.CheckUser && (target.uid != os.Geteuid() || target.gid != os.Getegid()) {
		fmt.Fprintf(messages, UserFormat, target.uid, target.gid)
		return cli.ExitCode(ExitOtherUser)
	}
	cmd, notes := doctorCommand(ctx, options, args, target, err)
	for _, note := range notes {
		fmt.Fprintln(messages, "wayout: note:", note)
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, messages
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return cli.ExitCode(exit.ExitCode())
	}
	return err
}

// doctorCommand returns doctor's command for the target, or for the spec alone if
// finding the target ended in err, and notes on what doctor cannot be shown.
func doctorCommand(ctx context.Context, options Options, args []string, target process, err error) (*exec.Cmd, []string) {
	var running []string
	if err == nil {
		running, err = target.environ()
	}

	cmd := exec.CommandContext(ctx, Doctor, "doctor")
	files, environ := view{containerfiles.View{NoImage: true, Mounts: options.Moved}}, os.Environ()
	var notes []string
	if err == nil {
		files = view{containerfiles.View{Root: target.dir + "/root"}}
		cmd.Dir = target.dir + "/cwd"
		cmd.Args = append(cmd.Args, "--only-installed")
		environ, notes = chooseEnviron(environ, running)
		if isWiped(running) {
			cmd.Args = append(cmd.Args, "--not-checked=the variables of the container's image")
		}
	} else {
		cmd.Args = append(cmd.Args, "--not-checked=the variables and files of the container's image")
		notes = []string{fmt.Sprintf("the result may not hold for container %q: %v. Doctor had its spec's variables and volumes, "+
			"but not its image's ENV or files, such as its CA bundle, and used the public roots in their place", options.Container, err)}
	}

	cmd.Args = slices.Concat(cmd.Args, files.rootFlags(), files.Args())
	for _, arg := range args {
		cmd.Args = append(cmd.Args, files.rewrite(arg))
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" && files.Root != "" {
			value = files.widenPath(value, target.program())
		}
		cmd.Env = append(cmd.Env, name+"="+files.rewrite(value))
	}
	return cmd, notes
}

// isWiped reports whether a process has written over its variables, as servers
// that set their title do. Every container starts with a PATH.
func isWiped(running []string) bool {
	return !slices.ContainsFunc(running, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
}

// chooseEnviron returns the variables of the running process, unless it has
// wiped them, and notes on how they differ from those that the spec gives now.
func chooseEnviron(spec, running []string) (environ, notes []string) {
	if isWiped(running) {
		return spec, []string{"the process has written over its variables, so doctor had those of its spec, but not its image's ENV"}
	}
	var changed []string
	for _, variable := range spec {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") && !slices.Contains(running, variable) {
			changed = append(changed, name)
		}
	}
	if len(changed) > 0 {
		slices.Sort(changed)
		notes = append(notes, fmt.Sprintf("the process runs with another %s than its spec gives now, and doctor had the process's; "+
			"if a Secret or ConfigMap has changed, restart the pod", strings.Join(changed, ", ")))
	}
	return running, notes
}
