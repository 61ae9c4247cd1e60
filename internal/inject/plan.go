// Package inject is the one engine that puts settings into a pod template, for
// package operand, the webhook and kubectl wayout inject. It makes no API calls.
//
// It works in two steps. [NewPlan] turns rules, as package dialect spells them,
// into the variables, volumes, containers and Secret data that any pod should
// have. [Plan.Apply] fits those into one template, beside what is the
// template's own, and records them so that the next call can take them out.
//
// A new thing to inject is one more step in NewPlan, in a file of its own.
package inject

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// Options are operand.InjectOptions, which describes the fields.
type Options struct {
	Containers []string
	Runtime    dialect.Runtime
	Dialect    dialect.Options
	CA         CAMode
	Merge      *Merge
	TakeOver   bool
}

// A Plan is what a template should have, whatever it has now. It does not change
// once made. Where it refers to the companion Secret, the name is left empty.
type Plan struct {
	options  Options
	env      []corev1.EnvVar
	mounts   []plannedMount
	volumes  []corev1.Volume
	inits    []corev1.Container // they run before the pod's own init containers
	java     javaOptions
	hasRoots bool // the public roots are mounted too; see roots.go

	data      map[string][]byte // the companion's, but for its key
	watched   map[string][]byte // what a pod reads once, as it starts; the revision covers it
	omissions []Omission
}

// A plannedMount is a read-only mount of one of the plan's volumes.
type plannedMount struct {
	volume, path string
	containers   []string // empty for all
}

// NewPlan works out what rules and options give a pod.
func NewPlan(rules *proxy.Rules, options Options) (*Plan, error) {
	p := &Plan{options: options, data: map[string][]byte{}, watched: map[string][]byte{}}
	if err := p.addProxy(rules); err != nil {
		return nil, err
	}
	if err := p.addCA(rules.Config().TrustedCA); err != nil {
		return nil, err
	}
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

// An Omission is a setting that some container cannot be told.
type Omission struct {
	dialect.Omission

	// Advice says what the template's author can do, if Why does not.
	Advice string
}

// WithAdvice returns the omission with its advice at the end of Why.
func (o Omission) WithAdvice() dialect.Omission {
	if o.Advice != "" {
		o.Why += "; " + o.Advice
	}
	return o.Omission
}

// omit reports an omission, whose reason is a format and its arguments.
func (p *Plan) omit(code dialect.OmissionCode, entry, advice, why string, args ...any) {
	p.omissions = append(p.omissions, Omission{dialect.Omission{Code: code, Entry: entry, Why: fmt.Sprintf(why, args...)}, advice})
}
