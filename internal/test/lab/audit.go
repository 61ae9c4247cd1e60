package lab

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
)

// An AuditFinding is one finding of kubectl wayout audit.
type AuditFinding struct{ Code, Severity, Namespace, Kind, Name, Container, Problem, Fix string }

// An AuditRequest is one request, as the API server logged it.
type AuditRequest struct {
	Verb, RequestURI, UserAgent string
	User                        struct{ Username string }
}

// An Audit is the outcome of kubectl wayout audit.
type Audit struct {
	Findings []AuditFinding
	Status   int
	Requests []AuditRequest
}

// Audit runs kubectl wayout audit as the admin. It fails the test if that
// prints the proxy's password, or sends anything but get and list.
func (l Lab) Audit(args ...string) Audit {
	l.Helper()
	cmd := exec.Command(l.Plugin(), append([]string{"audit", "-o=json", "--kubeconfig", l.Path("kubeconfig-direct")}, args...)...)
	log := l.Tail("audit.log")
	out, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		l.Check(err)
	}
	var audit Audit
	if json.Unmarshal(out, &audit) != nil || strings.Contains(string(out), "lab-secret") {
		l.Fatalf("audit %v printed something other than JSON, or the password:\n%s", args, out)
	}
	audit.Status = cmd.ProcessState.ExitCode()

	// A request is logged after its answer, so wait for a later one.
	marker := "marker-" + rand.String(8)
	l.Kubectl("", "get", "--ignore-not-found", "namespace", marker)
	for deadline := time.Now().Add(patience); !strings.Contains(log(), marker); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatal("the API server's log has stopped")
		}
	}
	for line := range strings.Lines(log()) {
		var request AuditRequest
		// The last line may be half written. A webhook is the same program as another user.
		if json.Unmarshal([]byte(line), &request) != nil ||
			!strings.HasPrefix(request.UserAgent, "kubectl-wayout") || request.User.Username != "admin" {
			continue
		}
		audit.Requests = append(audit.Requests, request)
		if request.Verb != "get" && request.Verb != "list" {
			l.Errorf("audit sent %+v", request)
		}
	}
	if len(audit.Requests) == 0 {
		l.Fatal("the API server's log has none of audit's requests")
	}
	return audit
}
