package operand

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// InjectOptions adjust [Inject]. The zero value gives every container the
// proxy variables and the extra CAs.
type InjectOptions struct {
	// Containers names the containers and init containers to inject. Empty
	// means all of them.
	Containers []string

	// Runtime is the client that the variables are written for. Empty gives
	// the usual syntax of names, addresses and CIDRs, which Go reads in full.
	Runtime dialect.Runtime

	// Dialect gives the targets that matter, for a runtime that cannot
	// express every entry. The API server is always one of them.
	Dialect dialect.Options

	// CA says how the rules' TrustedCA reaches the containers. Use
	// [CAEverywhere] unless they run only Go or Node.
	CA CAMode

	// Merge, if set, adds an init container that runs "wayout merge".
	Merge *MergeOptions

	// TakeOver makes HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in any letter case,
	// follow the rules in the injected containers, whoever set them. It is for
	// an operator that used to set them itself, and may stay on.
	TakeOver bool
}

// An Injection is what goes with an injected template. It prints, logs and
// marshals without the Secret's data.
type Injection struct {
	// Secret is the companion Secret as it should now be. Apply it before the
	// workload. It is nil only if the companion was.
	Secret *corev1.Secret

	// Omissions are the settings that the containers cannot be told. Log them.
	// Their codes are those of [dialect.Translate], and Inject's own:
	//
	//   - "trusted-ca-unsupported" ([dialect.OmissionTrustedCA]): a client
	//     cannot be told to trust the mounted CAs.
	//   - "variable-overridden": a container keeps a variable of its own, whose
	//     value the settings do not give. Entry is "container/VARIABLE".
	//   - "proxy-unsupported": Java cannot use this kind of proxy.
	//   - "java-route-withheld": Java gets no proxy in the container that Entry
	//     names, which has proxy variables of its own.
	//   - "java-options-moved": Java's options are in JDK_JAVA_OPTIONS, which
	//     Java 8 ignores. Entry is "container/JAVA_TOOL_OPTIONS".
	Omissions []dialect.Omission
}

// String names the Secret and the omissions.
func (i Injection) String() string {
	return fmt.Sprintf("Secret %q, omissions %v", secretName(i.Secret), i.Omissions)
}

// MarshalText gives [Injection.String].
func (i Injection) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// Inject makes a pod template follow rules. It makes no API calls, and on an
// error it leaves the template as it was.
//
// The companion Secret holds what must not be in the template. Pass it as it is
// in the cluster, or with just a namespace and a name if it does not exist yet.
// It is not changed. Without its data a new random key is made, which restarts
// the pods, so do not read it from a cache. Give each template its own, except
// that those injected with [CAEverywhere] and the same rules and Runtime may
// share one.
//
// The companion may be nil while the proxy has no login, and there is no CA to
// pass on and no merge. Otherwise the error wraps [ErrCompanionNeeded].
//
// The template may be fresh or already injected. Injecting twice changes
// nothing, and what rules and options no longer ask for is removed. A variable
// that someone else has set or edited is left alone, in both letter cases, and
// is an omission if its value differs, unless [InjectOptions.TakeOver] is set.
// The pods restart when the settings, CAs or credentials change.
// docs/injection.md in the repository lists all that is stored.
func Inject(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	injection, err := injectTemplate(template, companion, rules, options)
	if err != nil {
		return Injection{}, fmt.Errorf("injecting the pod template: %w", err)
	}
	return injection, nil
}

// injectTemplate changes the template only once nothing can fail.
func injectTemplate(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	if template == nil {
		return Injection{}, errors.New("it is nil")
	}
	r, err := render(template, companion, rules, options)
	if err != nil {
		return Injection{}, err
	}
	if err := checkCompanionSize(r.secret); err != nil {
		return Injection{}, err
	}
	*template = *r.template
	if companion == nil {
		return Injection{Omissions: r.omissions}, nil
	}
	return Injection{Secret: r.secret, Omissions: r.omissions}, nil
}

// A rendering is a plan, and a copy of the template that follows it.
type rendering struct {
	*injectPlan
	template *corev1.PodTemplateSpec
}

// render plans what the template should have, and then edits a copy.
func render(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (rendering, error) {
	secret, err := newCompanion(companion)
	if err != nil {
		return rendering{}, err
	}
	before, err := readInjectRecord(template)
	if err != nil {
		return rendering{}, err
	}
	plan := &injectPlan{secret: secret, containers: options.Containers, takeOver: options.TakeOver, watched: map[string][]byte{}}
	if err := plan.addProxy(rules, options); err != nil {
		return rendering{}, err
	}
	if err := plan.addCA(rules.Config().TrustedCA, options); err != nil {
		return rendering{}, err
	}
	if companion == nil {
		if err := plan.checkNeedsNoCompanion(options); err != nil {
			return rendering{}, err
		}
	}
	if err := plan.addMerge(options.Merge, &template.Spec); err != nil {
		return rendering{}, err
	}
	if before.Version == 0 {
		before = plan.recoverRecord(&template.Spec)
	}

	draft := template.DeepCopy()
	after, err := plan.editPod(&draft.Spec, before)
	if err != nil {
		return rendering{}, err
	}
	if err := after.annotate(draft, plan.revision()); err != nil {
		return rendering{}, err
	}
	return rendering{plan, draft}, nil
}

// An injectPlan is what a template should have, whatever it has now.
type injectPlan struct {
	containers []string // those that get env; empty for all
	takeOver   bool     // their own proxy variables are dropped
	env        []corev1.EnvVar
	mounts     []plannedMount
	volumes    []corev1.Volume
	merge      *corev1.Container
	java       javaOptions
	hasRoots   bool // the public roots are mounted too; see inject_everywhere.go

	secret    *corev1.Secret
	watched   map[string][]byte // what a pod reads once, as it starts; the revision covers it
	omissions []dialect.Omission
}

// omit reports a setting that some container cannot be told.
func (p *injectPlan) omit(code dialect.OmissionCode, entry, why string) {
	p.omissions = append(p.omissions, dialect.Omission{Code: code, Entry: entry, Why: why})
}

// A plannedMount is a read-only mount of one of the plan's volumes.
type plannedMount struct {
	volume, path string
	containers   []string // empty for all
}

// selectsContainer reports whether a list of containers includes name. An empty
// list includes all.
func selectsContainer(selection []string, name string) bool {
	return len(selection) == 0 || slices.Contains(selection, name)
}
