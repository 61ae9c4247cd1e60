package main

import (
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/wayouttest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"wayout": main, injectorName: main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: scriptCommands})
}

// scriptCommands are the commands that scripts have besides testscript's own.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	// newca NAME writes a CA to NAME.pem and NAME.der. $NAME is a line that only its PEM has.
	"newca": func(ts *testscript.TestScript, _ bool, args []string) {
		ca := wayouttest.NewCA(args[0]).PEM
		block, _ := pem.Decode(ca)
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pem"), ca, 0o600))
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+".der"), block.Bytes, 0o600))
		lines := strings.Fields(string(ca))
		ts.Setenv(args[0], lines[len(lines)-4])
	},
	// exits CODE COMMAND... runs a command that must end with that status.
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		var exit *exec.ExitError
		if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || fmt.Sprint(exit.ExitCode()) != args[0] {
			ts.Fatalf("got %v, want exit status %s", err, args[0])
		}
	},
	// rejectingproxy starts a proxy at $PROXY that takes no password.
	"rejectingproxy": func(ts *testscript.TestScript, _ bool, _ []string) {
		network := new(simnet.Network)
		ts.Defer(network.Close)
		ts.Setenv("PROXY", (&simnet.Proxy{Network: network, Allow: func(string) bool { return false }}).Start("proxy.test:3128"))
	},
	// mode OCTAL FILE checks a file's permissions.
	"mode": func(ts *testscript.TestScript, _ bool, args []string) {
		info, err := os.Stat(ts.MkAbs(args[1]))
		if ts.Check(err); fmt.Sprintf("%04o", info.Mode().Perm()) != args[0] {
			ts.Fatalf("the mode is %v", info.Mode())
		}
	},
	// await PATTERN FILE waits until a file matches.
	"await": func(ts *testscript.TestScript, _ bool, args []string) {
		if !simnet.Eventually(func() bool {
			data, _ := os.ReadFile(ts.MkAbs(args[1]))
			return regexp.MustCompile(args[0]).Match(data)
		}) {
			ts.Fatalf("%s never matched %s", args[1], args[0])
		}
	},
}
