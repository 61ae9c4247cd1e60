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
// and docs/reference/codes.md lists each.
type Code string

// The codes, and what decides their severity.
const (
	// APIServerProxied is an error if Go and curl both send the API server to the proxy. It is a warning
	// if only one does, the letter cases disagree or there is no token, and info if the container's own
	// KUBERNETES_SERVICE_HOST is public, and so may need the proxy.
	APIServerProxied Code = "api-server-proxied"
	// ServiceProxied is an error if all names under .svc and the cluster's domain go to the proxy, or a
	// client in the command sends one there. It is a warning for some names, and info for addresses alone.
	ServiceProxied Code = "service-proxied"
	// ProbeProxied is an error, or a warning if the probe's client is not certain, as with wget on Alpine.
	ProbeProxied Code = "probe-proxied"
	// MetadataProxied is a warning, or an error for a client in the command.
	MetadataProxied Code = "metadata-proxied"
	// LoginUnusable is a warning: the login is missing, or it is a Windows domain's or Java's and there is
	// no relay.
	LoginUnusable Code = "login-unusable"
	// RelayBroken is an error: the relay crashes, or its image, Secret or login is missing or unusable.
	RelayBroken Code = "relay-broken"
	// PasswordLeft is a warning that needs no pod, so it is not checked under a selector.
	PasswordLeft Code = "password-left"
	// ClientDependent is info: the list works for Go or curl, but not for the clients named.
	ClientDependent Code = "client-dependent"
	// ProxyMissing is an error if the webhook should have given the container a proxy, and otherwise info.
	ProxyMissing Code = "proxy-missing"
	// ProxyStale is an error for an old password. It is a warning for another proxy, or for a pod that the
	// webhook would inject differently today.
	ProxyStale Code = "proxy-stale"
	// ProxyDoubtful is a warning: a proxy's URL is broken, quoted or unescaped, or has an undefined
	// $(VAR).
	ProxyDoubtful Code = "proxy-doubtful"
	// CAMissing is a warning if no current CA is mounted, or a CA variable points elsewhere. It is info if
	// only some are mounted, or nothing points to them.
	CAMissing Code = "ca-missing"
	// PasswordInSpec is a warning for env, the command and its arguments, and info for a ConfigMap.
	PasswordInSpec Code = "password-in-spec"
	// CasesDiffer is a warning, unless the two forms differ only in order.
	CasesDiffer Code = "cases-differ"
	// EntryDoubtful is a warning, or info for a block with host bits set.
	EntryDoubtful Code = "entry-doubtful"
	// EntryOverridden is a warning.
	EntryOverridden Code = "entry-overridden"
	// SourceMissing is an error, or a warning if the container has started already.
	SourceMissing Code = "source-missing"
	// SettingsInvalid is an error: the webhook refuses the cluster's settings.
	SettingsInvalid Code = "settings-invalid"
	// KeyUnused is a warning: the cluster's Secret has a key that nothing reads.
	KeyUnused Code = "key-unused"
	// Unknown is an error if the list of pods broke off, and a warning if a check lacks what it needs. It
	// is info if only the node can see that, as with a hostPath, or an owner could not be read.
	Unknown Code = "unknown"

	// Only a preview has these. WouldRefuse is an error, and the others are info.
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
