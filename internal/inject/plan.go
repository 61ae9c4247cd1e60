// Package inject is the one engine that puts settings into a pod template, for
// package operand, the webhook and kubectl wayout inject. It makes no API calls.
//
// It works in two steps. [NewPlan] turns rules, as package dialect spells them,
// into the variables, volumes, containers and Secret data that any pod should
// have. [Plan.Apply] fits those into one template, beside what is the
// template's own, and records them so that the next call can take them out.
//
// A plan has one of two forms. With the relay, the variables name a sidecar, which
// holds the real settings. With variables alone, they name the real proxy.
//
// A new thing to inject is one more step in basePlan or newPlan, in a file of its own.
package inject

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// Options are operand.InjectOptions, which describes all but the last two fields.
type Options struct {
	Containers []string
	Runtime    dialect.Runtime
	Dialect    dialect.Options
	CA         CAMode
	Relay      *Relay
	Merge      *Merge
	TakeOver   bool

	// Foreign says that the templates are other people's. An empty variable is then
	// a chart's way to leave it unset, the defaults get a Secret of their own, and
	// what only Java would miss is reported only where Java shows.
	Foreign bool

	// asksForJava says that the options name Java, or name every runtime, for an image of
	// the caller's own. Every JVM is then served, at the price of the image's JAVA_TOOL_OPTIONS.
	asksForJava bool
}

// A Plan is what a template should have, whatever it has now. It does not change
// once made. Where it refers to the companion Secret, the name is left empty.
type Plan struct {
	rules   *proxy.Rules
	options Options
	port    int                   // the relay's; zero with variables alone
	alone   func() (*Plan, error) // see [Plan.Alone]

	env      []corev1.EnvVar // all but the list and Java's, which differ between containers
	list     directList
	java     javaOptions
	mounts   []plannedMount
	volumes  []corev1.Volume
	inits    []corev1.Container // they run before the pod's own init containers
	hasRoots bool               // the public roots are mounted too; see roots.go

	data      map[string][]byte     // the companion's, but for its key
	files     map[string]*trustFile // those of data that hold certificates
	watched   map[string][]byte     // what a pod reads once, as it starts; the revision covers it
	omissions []Omission
}

// A plannedMount is a read-only mount of one of the plan's volumes.
type plannedMount struct {
	volume, path string
	containers   []string // empty for all
}

// NewPlan works out what rules and options give a pod. The rules keep most of that work.
func NewPlan(rules *proxy.Rules, options Options) (*Plan, error) {
	options.asksForJava = options.Runtime == dialect.Java || options.CA == CAEverywhere && !options.Foreign
	if options.CA == "" && options.Runtime == "" {
		options.CA = CAEverywhere
	}
	if options.Relay == nil {
		return newPlan(rules, options, 0)
	}
	return newPlan(rules, options, sidecar.DefaultPort)
}

func newPlan(rules *proxy.Rules, options Options, port int) (*Plan, error) {
	base, err := basePlan(rules, options, port)
	if err != nil {
		return nil, err
	}
	p := new(*base)
	p.options, p.mounts = options, slices.Clone(base.mounts)
	for i := range p.mounts {
		p.mounts[i].containers = options.Containers
	}
	p.alone = sync.OnceValues(func() (*Plan, error) { return newPlan(rules, options, 0) })
	if err := p.addMerge(); err != nil {
		return nil, err
	}
	if err := p.checkSize(); err != nil {
		return nil, err
	}
	return p, nil
}

// Empty reports whether the plan gives a pod nothing.
func (p *Plan) Empty() bool { return len(p.env)+len(p.volumes) == 0 }

// HasRelay reports whether the plan adds the relay. With no proxy, none does.
func (p *Plan) HasRelay() bool { return p.port != 0 }

// Alone returns the plan for the same rules with variables alone. It can fail where
// the relay's did not, as for a list that fits in no variable.
func (p *Plan) Alone() (*Plan, error) {
	if !p.HasRelay() {
		return p, nil
	}
	return p.alone()
}

// An Omission is a setting that some container cannot be told.
type Omission struct {
	dialect.Omission

	// Advice says what the template's author can do, if Why does not.
	Advice string
}

// These omissions are mended by the relay. Their advice names the library's option,
// so a command puts its own in that place.
const (
	OmissionJavaLogin   dialect.OmissionCode = "login-unsupported"
	OmissionDomainLogin dialect.OmissionCode = "login-needs-relay"

	useRelay = "set InjectOptions.Relay"
)

// WithAdvice returns the omission with its advice at the end of Why.
func (o Omission) WithAdvice() dialect.Omission {
	if o.Advice != "" {
		o.Why += "; " + o.Advice
	}
	return o.Omission
}

func omission(code dialect.OmissionCode, entry, advice, why string, args ...any) Omission {
	return Omission{dialect.Omission{Code: code, Entry: entry, Why: fmt.Sprintf(why, args...)}, advice}
}

// omit reports an omission, whose reason is a format and its arguments.
func (p *Plan) omit(code dialect.OmissionCode, entry, advice, why string, args ...any) {
	p.omissions = append(p.omissions, omission(code, entry, advice, why, args...))
}
