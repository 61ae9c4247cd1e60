package audit

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/fault"
)

// A Finding is one kind of fault in one container of a workload. It holds no
// password. Programs decide on Code and Severity; the wording may change.
type Finding struct {
	Code      Code     `json:"code"`
	Severity  Severity `json:"severity"`
	Namespace string   `json:"namespace"`
	Kind      string   `json:"kind"` // the top owner's, or "Cluster" for what concerns every pod
	Name      string   `json:"name"`
	Container string   `json:"container"` // empty for what concerns the whole pod
	Problem   string   `json:"problem"`
	Fix       string   `json:"fix"`

	Pod  string `json:"-"` // one pod that has the fault
	Pods int    `json:"-"` // how many have it

	refused string // the resource that the user may not read, if that is the fault
}

// A Code says what kind of fault a [Finding] reports. The values are stable,
// and docs/audit.md explains each.
type Code string

// The codes.
const (
	APIServerProxied Code = "api-server-proxied"
	ServiceProxied   Code = "service-proxied"
	ProbeProxied     Code = "probe-proxied"
	MetadataProxied  Code = "metadata-proxied"
	LoginUnusable    Code = "login-unusable"
	RelayBroken      Code = "relay-broken"
	PasswordLeft     Code = "password-left"
	ClientDependent  Code = "client-dependent"
	ProxyMissing     Code = "proxy-missing"
	ProxyStale       Code = "proxy-stale"
	ProxyDoubtful    Code = "proxy-doubtful"
	CAMissing        Code = "ca-missing"
	PasswordInSpec   Code = "password-in-spec"
	CasesDiffer      Code = "cases-differ"
	EntryDoubtful    Code = "entry-doubtful"
	EntryOverridden  Code = "entry-overridden"
	SourceMissing    Code = "source-missing"
	Unknown          Code = "unknown"

	// Only a preview has these.
	WouldChange Code = "would-change"
	WouldOmit   Code = "would-omit"
	WouldRefuse Code = "would-refuse"
)

// clusterKind is the Kind of a finding that concerns no one workload.
const clusterKind = "Cluster"

// A Severity says how sure it is that a fault does harm.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // it fails when the container tries it
	Warning Severity = "warning" // it is likely to fail or leak, or could not be checked
	Info    Severity = "info"    // a healthy workload may have it
)

// rank is lowest for the worst severity, and highest for none.
func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Info, ""}, s) }

// unreadable returns the finding for something that could not be read. effect
// says what went unchecked as a result.
func unreadable(effect string, err error) Finding {
	f := Finding{
		Code: Unknown, Severity: Warning,
		Problem: effect + ": " + fault.Message(err),
		Fix:     "run the audit as a user who may read that, or correct what the message names",
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(err) && refusal.ErrStatus.Details != nil {
		f.refused = refusal.ErrStatus.Details.Kind
	}
	return f
}

// A report gathers findings from many goroutines, and keeps the worst one for
// each code in each container of a workload.
type report struct {
	mu       sync.Mutex
	findings map[reportKey]Finding
}

type reportKey struct {
	code                             Code
	namespace, kind, name, container string
}

// add takes all the findings of one pod, or some about the cluster.
func (r *report) add(findings ...Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counted := map[reportKey]bool{}
	for _, f := range findings {
		key := reportKey{f.Code, f.Namespace, f.Kind, f.Name, f.Container}
		kept, seen := r.findings[key]
		pods := kept.Pods
		if f.Pod != "" && !counted[key] {
			counted[key] = true
			pods++
		}
		// The pod's name breaks ties, so that the result does not depend on timing.
		if !seen || cmp.Or(cmp.Compare(f.Severity.rank(), kept.Severity.rank()), cmp.Compare(f.Pod, kept.Pod)) < 0 {
			kept = f
		}
		kept.Pods = pods
		r.findings[key] = kept
	}
}

// addForCluster adds a finding that concerns no one workload.
func (r *report) addForCluster(name string, f Finding) {
	f.Kind, f.Name = clusterKind, name
	r.add(f)
}

// sorted returns the findings, worst first. The result is never nil.
func (r *report) sorted() []Finding {
	findings := slices.AppendSeq([]Finding{}, maps.Values(r.findings))
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.rank(), b.Severity.rank()), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Code, b.Code))
	})
	return findings
}
