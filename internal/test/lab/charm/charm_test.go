// Package charm tests examples/charm/src/wayout.py, the file that charm authors
// copy, against Rules.Route and with real clients and proxies. It also runs the
// charm's guide.
package charm

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/test/lab"
)

var source = filepath.Join(lab.Root(), "examples/charm/src")

// eachPython runs a test with Debian's Python and with the lab's current one,
// whose httpx and requests are years apart.
func eachPython(t *testing.T, test func(l lab.Lab, python string)) {
	for name, python := range map[string]string{"debian": "/usr/bin/python3", "current": lab.Join(t).Get("CLIENTS") + "/python"} {
		t.Run(name, func(t *testing.T) { test(lab.Join(t), python) })
	}
}

// run returns the output of a Python script that has these variables and can import wayout.py.
func run(l lab.Lab, environ []string, input []byte, python string, args ...string) []byte {
	l.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(l.Context(), python, args...)
	cmd.Env = append([]string{"PATH=/usr/bin:/bin", "PYTHONPATH=" + source, "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1"}, environ...)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%q: %v\n%s", args, err, &stderr)
	}
	return out
}

type env = map[string]string

// A question is an environment, and the URLs to route in it.
type question struct {
	Env  env
	URLs []string
}

// An answer is what wayout.py makes of a question.
type answer struct {
	Routes   []string // for each URL: "direct", "error" or the proxy's URL
	Warnings []string
	Workload env
	Printed  string // the repr of the routes, or the exception with its traceback
}

func ask(l lab.Lab, python string, questions ...question) []answer {
	l.Helper()
	input, err := json.Marshal(questions)
	l.Check(err)
	var answers []answer
	l.Check(json.Unmarshal(run(l, nil, input, python, "testdata/route.py"), &answers))
	if len(answers) != len(questions) {
		l.Fatalf("%d answers to %d questions", len(answers), len(questions))
	}
	return answers
}

func TestCodeHasAtMost150Lines(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(source, "wayout.py"))
	if err != nil {
		t.Fatal(err)
	}
	_, code, _ := bytes.Cut(text, []byte("\n\"\"\"\n"))
	if lines := bytes.Count(code, []byte("\n")); lines == 0 || lines > 150 {
		t.Errorf("wayout.py has %d lines after its docstring", lines)
	}
}

func TestOtherEntriesTakeTheProxyWithAWarning(t *testing.T) {
	eachPython(t, func(l lab.Lab, python string) {
		for _, entry := range []string{"10.*", "10.0.0.1-9", "10.0.0.0/255.0.0.0", "<local>", "*web", "https://web", "web;db"} {
			got := ask(l, python, question{
				env{"JUJU_CHARM_HTTPS_PROXY": "proxy.test:3128", "JUJU_CHARM_NO_PROXY": "a.test," + entry + ",b.test"},
				[]string{"https://a.test", "https://10.0.0.1", "https://web", "https://b.test"},
			})[0]
			if diff := cmp.Diff([]string{"direct", "http://proxy.test:3128", "http://proxy.test:3128", "direct"}, got.Routes); diff != "" {
				l.Errorf("%s (-want +got):\n%s", entry, diff)
			}
			warnings := []string{"JUJU_CHARM_NO_PROXY: '" + entry + "' matches nothing, so it takes the proxy"}
			if diff := cmp.Diff(warnings, got.Warnings); diff != "" {
				l.Errorf("%s (-want +got):\n%s", entry, diff)
			}
		}
	})
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	var questions []question
	for _, value := range []string{
		"http://app:hunter2@proxy.test", "http://app:hunter2@proxy.test:x", "htp://app:hunter2@proxy.test", "http://app:hunter2",
		"http://app:hunter2 hunter2@proxy.test", "http://app:hunter2,hunter2,#hunter2@proxy.test", "app:[hunter2]@[proxy.test",
	} {
		questions = append(questions, question{Env: env{"HTTPS_PROXY": value}})
		if strings.Contains(value, "@") {
			questions = append(questions, question{Env: env{"NO_PROXY": "a.test," + value}})
		}
	}
	eachPython(t, func(l lab.Lab, python string) {
		for i, got := range ask(l, python, questions...) {
			if printed := got.Printed + strings.Join(got.Warnings, "\n"); strings.Contains(printed, "hunter2") {
				l.Errorf("%q gives %s", questions[i].Env, printed)
			}
		}
	})
}

func TestWorkloadGetsBothCasesAndThePassword(t *testing.T) {
	const escaped, list = "http://app:p%23ss@proxy.test:3128", "localhost,127.0.0.1,::1,10.0.0.1,.svc"
	tests := []struct{ given, want env }{
		{env{"NO_PROXY": ".svc"}, env{}},
		{
			env{"JUJU_CHARM_HTTPS_PROXY": "app:p#ss@proxy.test:3128", "JUJU_CHARM_NO_PROXY": ".svc", "KUBERNETES_SERVICE_HOST": "10.0.0.1"},
			env{"https_proxy": escaped, "HTTPS_PROXY": escaped, "no_proxy": list, "NO_PROXY": list},
		},
		{
			env{"ALL_PROXY": escaped, "NO_PROXY": ".svc,*"},
			env{
				"http_proxy": escaped, "HTTP_PROXY": escaped, "https_proxy": escaped, "HTTPS_PROXY": escaped,
				"no_proxy": "*", "NO_PROXY": "*",
			},
		},
	}
	eachPython(t, func(l lab.Lab, python string) {
		for _, test := range tests {
			if diff := cmp.Diff(test.want, ask(l, python, question{Env: test.given})[0].Workload); diff != "" {
				l.Errorf("%q (-want +got):\n%s", test.given, diff)
			}
		}
	})
}
