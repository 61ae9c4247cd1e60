// Package inject injects the workloads in a stream of Kubernetes manifests,
// and adds the Secrets that they then need. It contacts no cluster, and its
// output depends on its input alone.
package inject

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// A File holds manifests in YAML or JSON, as UTF-8.
type File struct {
	Name string // for messages
	Text []byte
}

// Options adjust [Inject]. The zero value works.
type Options struct {
	// Namespace is where the objects that name no namespace will be applied. It
	// lets them share a Secret with those that name it.
	Namespace string

	// SecretName names new companion Secrets. By default each is named after
	// one of its workloads.
	SecretName string
}

// A Result is the injected stream, and what its user should know about it.
type Result struct {
	Text []byte

	// Omissions are the settings that some containers cannot be told, each once.
	Omissions []Omission

	// Passed names the objects that seem to make pods, but are left as they are:
	// custom resources, and workloads that have no template.
	Passed []string

	// Large names the objects written here that are too large for the annotation
	// into which a client-side apply copies them.
	Large []string

	// RootCopies counts the Secrets that hold the public roots.
	RootCopies int

	omissionIndex map[dialect.Omission]int
}

// An Omission is a setting that the containers of some workloads cannot be told.
type Omission struct {
	dialect.Omission
	Workloads []string
}

// Inject joins files into one stream in which every workload follows rules. A
// document that needs no change keeps its bytes.
func Inject(files []File, rules *proxy.Rules, options Options) (Result, error) {
	documents := splitFiles(files)
	found := inventory{sources: map[string][]*object{}}
	for _, d := range documents {
		if err := found.addDocument(d); err != nil {
			return Result{}, err
		}
	}

	result := Result{Passed: found.passed, omissionIndex: map[dialect.Omission]int{}}
	plan, err := podinject.Plan(rules, nil)
	if err != nil {
		return Result{}, err
	}
	companions, err := assignCompanions(found, plan, options)
	if err != nil {
		return Result{}, err
	}
	keys := found.sourceKeys(options.Namespace)
	for _, w := range found.workloads {
		if err := result.injectWorkload(w, plan, keys.reader(cmp.Or(w.GetNamespace(), options.Namespace))); err != nil {
			return Result{}, w.fault(err)
		}
	}
	for _, c := range companions {
		if err := result.writeCompanion(c); err != nil {
			return Result{}, err
		}
	}
	result.Text, err = join(documents)
	return result, err
}

// injectWorkload adds a workload's changes to its document's patch.
func (r *Result) injectWorkload(w *workload, plan *engine.Plan, read engine.KeyReader) error {
	injection, err := w.pod.Inject(plan, w.companion.input(), engine.Surroundings{Read: read})
	if err != nil {
		return err
	}
	for _, omission := range injection.Omissions {
		r.addOmission(omission.WithAdvice(), w)
	}
	if injection.Secret != nil {
		w.companion.data = injection.Secret.Data
	}
	if len(injection.Patch) == 0 {
		return nil
	}
	w.template, err = applyPatch(w.template, injection.Patch)
	if err != nil {
		return err
	}
	for _, operation := range injection.Patch {
		operation.Path = w.path + w.templatePath + operation.Path
		w.document.patch = append(w.document.patch, operation)
	}
	// The patch stands in for what it adds, and is a little larger.
	return r.checkSize(w.String(), w.Object, injection.Patch)
}

func (r *Result) addOmission(omission dialect.Omission, w *workload) {
	i, seen := r.omissionIndex[omission]
	if !seen {
		i = len(r.Omissions)
		r.omissionIndex[omission] = i
		r.Omissions = append(r.Omissions, Omission{Omission: omission})
	}
	r.Omissions[i].Workloads = append(r.Omissions[i].Workloads, w.String())
}

// maxApplied is the API server's limit on an object's annotations, less some
// room for the annotation's key and for what kubectl adds.
const maxApplied = 255 << 10

// checkSize notes an object whose parts are together past maxApplied.
func (r *Result) checkSize(name string, parts ...any) error {
	text, err := json.Marshal(parts)
	if err != nil {
		return fmt.Errorf("measuring %s: %w", name, err)
	}
	if len(text) > maxApplied {
		r.Large = append(r.Large, name)
	}
	return nil
}
