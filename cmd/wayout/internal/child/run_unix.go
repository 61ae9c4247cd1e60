//go:build unix

package child

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Replace turns this process into a command. It returns only on failure.
func Replace(argv, environ []string) (int, error) {
	path, err := lookPath(argv[0])
	if err == nil {
		err = syscall.Exec(path, argv, environ)
	}
	return notStarted(argv[0], err)
}

// forwardedSignals are passed on to the child, as are SIGTSTP and SIGCONT.
var forwardedSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH,
}

// Supervise runs a command to its end, while this process's goroutines go on.
// If a signal kills the command, this process dies of it too where it can.
//
// The command stays in this process group, so that it shares the terminal with
// the rest of a pipeline.
//
// files, unless nil, exist only while the signals that would end this process
// are caught, so that only SIGKILL can leave them behind.
func Supervise(argv, environ []string, files Files) (int, error) {
	path, err := lookPath(argv[0])
	if err != nil {
		return notStarted(argv[0], err)
	}
	signals := make(chan os.Signal, 32)
	defer signal.Stop(signals) // so that they can cut short whatever the caller does next
	// SIGCHLD has its own channel, so that no burst of signals crowds it out.
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGCHLD)
	for _, s := range forwardedSignals {
		if !signal.Ignored(s) { // a handler would undo nohup for the child
			signal.Notify(signals, s)
		}
	}
	if files != nil {
		if err := files.Create(); err != nil {
			files.Remove()
			return statusNoFiles, err
		}
	}
	status, err := run(path, argv, environ, signals, changes)
	if files != nil {
		files.Remove() // not deferred, as raise may not return
	}
	if err != nil {
		return notStarted(argv[0], err)
	}
	if status.Signaled() {
		raise(status.Signal())
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}

// run starts the command, and waits for its end.
func run(path string, argv, environ []string, signals, changes chan os.Signal) (syscall.WaitStatus, error) {
	// Linux ties the child to the thread that starts it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	inherited := inheritedDescriptors()
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: environ, Files: []uintptr{0, 1, 2}, Sys: tiedToParent()})
	if err != nil {
		return 0, err
	}
	// These come after the fork, so that the child gets them as we did. A closed
	// standard error is no reason to take the child down.
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	signal.Ignore(syscall.SIGPIPE)
	closeInherited(inherited)
	return waitForChild(pid, signals, changes), nil
}

// waitForChild passes signals on until the child ends, and stops this process
// when the child stops.
//
// One goroutine both signals and reaps, so a reused process id is never signalled.
func waitForChild(pid int, signals, changes <-chan os.Signal) syscall.WaitStatus {
	askedToStop := false      // SIGTSTP has come, and no SIGCONT since.
	var stop <-chan time.Time // When it fires, this process stops itself.
	for {
		select {
		case s := <-signals:
			switch s {
			case syscall.SIGTSTP:
				askedToStop = true
			case syscall.SIGCONT:
				askedToStop = false
				stop = nil
			}
			if !terminalSent(s, pid) {
				_ = syscall.Kill(pid, s.(syscall.Signal)) // a child that has ended shows up in changes
			}
		case <-changes:
			switch status, changed := reap(pid); {
			case !changed:
			case status.Exited(), status.Signaled():
				return status
			case askedToStop, inForeground(pid):
				// The shell watches this process alone. The delay lets a SIGTSTP
				// or SIGCONT that went to the whole group be seen first.
				stop = time.After(20 * time.Millisecond)
			}
		case <-stop:
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
	}
}

// reap returns the child's latest change of state. It also collects the
// orphans that fall to a container's first process.
func reap(pid int) (latest syscall.WaitStatus, changed bool) {
	for {
		var status syscall.WaitStatus
		switch got, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case got <= 0:
			return latest, changed
		case got == pid:
			latest, changed = status, true
		}
	}
}

// raise kills this process with the signal that killed the child. A shell
// leaves a loop on Ctrl-C only if the command died of it.
//
// It returns where Go would ignore the signal or dump its stacks,
// and in a container's first process, which the kernel shields.
func raise(s syscall.Signal) {
	switch s {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL:
		signal.Reset(s)
		if os.Getpid() != 1 && syscall.Kill(os.Getpid(), s) == nil {
			time.Sleep(time.Second) // another thread may be the one to take it
		}
	}
}
