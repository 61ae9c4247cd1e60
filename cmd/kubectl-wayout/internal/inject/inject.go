// Package inject injects the workloads in a stream of Kubernetes manifests,
// and adds the Secrets that they then need. It contacts no cluster, and its
// output depends on its input alone.
//
// A changed document keeps its comments, its order of keys, its line ends, unknown fields,
// and the meaning of each value as kubectl reads it. It is indented afresh and loses its
// blank lines, and an alias to something that changes is written out. JSON stays JSON.
// Other documents keep their bytes. The output is UTF-8, with no byte-order mark.
//
// The workloads of one namespace and form share a Secret, which comes just before the
// first of them. Its name may gain these endings:
//
//	-hooks         for Helm's pre-install, pre-upgrade, pre-rollback and post-delete hooks
//	-argo          for Argo CD's PreSync, SyncFail and PostDelete hooks
//	-vars, -relay  for the second form, where both want one name
//	-env           for the defaults that come first in a container's envFrom
//
// A key that someone adds to such a Secret in the manifests stays. Once no workload needs
// the Secret it is left out, or has only those keys.
//
// A pod template may have 100,000 fields and items of lists, and no list in it may have
// more than 1,000 injected items to remove. A List is one document, so one that injection
// takes past a document's limits cannot be injected again.
package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	engine "github.com/wayout/wayout/internal/inject"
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

	// Services are those that the cluster has, beside the stream's.
	Services []engine.Service

	// NoRelay names the cluster's namespaces that opt out of the relay. A Namespace in the stream outranks it.
	NoRelay []string
}

// A Result is the injected stream, and what its user should know about it.
type Result struct {
	Text []byte

	// Omissions are the settings that some containers cannot be told, each once.
	Omissions []Omission

	// Passed are the objects that seem to make pods, but are left as they are, each once.
	Passed []Passed

	// Large names the objects written here that are too large for the annotation
	// into which a client-side apply copies them.
	Large []string

	// RootCopies counts the Secrets that hold the public roots.
	RootCopies int

	// Helm is set if there are such Secrets.
	Helm HelmRecord

	omissionIndex map[engine.Omission]int
}

// An Omission is a setting that the containers of some workloads cannot be told.
type Omission struct {
	engine.Omission
	Workloads []string
}

// Passed is an object that is not injected.
type Passed struct{ Name, Why string }

// Inject joins files into one stream in which every workload follows a plan of
// [podinject.Plan]. A document that needs no change keeps its bytes.
func Inject(files []File, plan *engine.Plan, options Options) (Result, error) {
	documents := splitFiles(files)
	in := newInventory(options)
	for _, d := range documents {
		if err := in.addDocument(d); err != nil {
			return Result{}, err
		}
	}
	for _, w := range in.workloads {
		if err := in.prepare(w, plan); err != nil {
			return Result{}, w.fault(err)
		}
	}
	companions := in.assignCompanions(options.SecretName)

	result := Result{Passed: in.passed, omissionIndex: map[engine.Omission]int{}}
	keys, services := revisionKeys{}, in.knownServices()
	for _, w := range in.workloads {
		if w.plan == nil {
			continue
		}
		if err := result.injectWorkload(w, keys, in.surroundings(w, services)); err != nil {
			return Result{}, w.fault(err)
		}
	}
	err := result.writeSecrets(in, companions)
	if err != nil {
		return Result{}, err
	}
	if result.Text, err = join(documents); err != nil {
		return Result{}, err
	}
	if result.RootCopies > 0 {
		result.Helm = measureForHelm(documents, result.Text)
	}
	return result, nil
}

// injectWorkload adds a workload's changes to its document's patch.
func (r *Result) injectWorkload(w *workload, keys revisionKeys, around engine.Surroundings) error {
	input, err := keys.input(w)
	if err != nil {
		return err
	}
	injection, err := w.pod.Inject(w.plan, input, around)
	if err != nil {
		return err
	}
	for _, omission := range injection.Omissions {
		if omission.Code != engine.OmissionJavaLogin || w.showsJava() {
			r.addOmission(omission, w)
		}
	}
	w.companion.secret, w.companion.defaults = injection.Secret, cmp.Or(injection.Defaults, w.companion.defaults)
	if len(injection.Patch) == 0 {
		return nil
	}
	spec, err := json.Marshal(injection.Spec)
	if err != nil {
		return err
	}
	w.secrets = secretsIn(spec)
	for _, operation := range injection.Patch {
		w.patch(operation.Op, w.templatePath+operation.Path, operation.Value)
	}
	// The patch stands in for what it adds, and is a little larger.
	return r.checkSize(w.String(), w.Object, injection.Patch)
}

func (w *workload) showsJava() bool {
	containers := slices.Concat(w.pod.Spec.InitContainers, w.pod.Spec.Containers)
	return slices.ContainsFunc(containers, func(c corev1.Container) bool { return engine.ShowsJava(&c) })
}

func (r *Result) addOmission(omission engine.Omission, w *workload) {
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
