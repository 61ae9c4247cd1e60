// Package audit finds the workloads of a cluster that will fail behind its
// proxy, or that leak the proxy's password. It only reads.
//
// An error is something that fails whenever the container tries it. Whatever
// depends on the image, the client or the proxy is a warning at most, and
// whatever a healthy workload may have is info.
//
// A container that has a proxy only in Java's options is judged by Java's routes.
// Outside a command there is no telling which client takes an address, so it is
// judged as Go and gRPC do, or as Java where that shows. Only the webhook's pods
// have their list compared with the cluster's entry by entry, and other pods' and
// nodes' addresses are not checked. A cluster that does not publish its DNS domain
// is taken to have cluster.local.
package audit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inject"
)

// concurrency is how many pods are checked at once, and so bounds the requests
// that are in flight.
const concurrency = 16

const apiServiceName = "kubernetes"

// Options choose the pods. The zero value chooses all.
type Options struct {
	Namespace string // empty for every namespace
	Selector  string // of labels

	// Preview judges each pod as the webhook would make it anew, if its namespace opted in.
	Preview bool
}

// A Result is the outcome of an audit.
type Result struct {
	Findings []Finding // worst first, and never nil
	Pods     int       // how many were checked

	// NoSettings says that the cluster names no proxy and no CA, so that it is no finding if a pod has none.
	NoSettings bool
}

// Run audits the pods that have neither finished nor opted out. It fails if it
// can list none. Whatever else it cannot read is a finding, with the code
// [Unknown].
func Run(ctx context.Context, config *rest.Config, options Options) (Result, error) {
	a, err := newAuditor(ctx, config, options)
	if err != nil {
		return Result{}, err
	}
	if options.Preview && a.settings() == nil {
		return Result{}, fmt.Errorf("a preview needs the cluster's settings: %s", fault.Message(a.settingsErr))
	}
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	holders := a.secretHolders(ctx, options)
	enter := func(name string) *namespace {
		n := newNamespace(ctx, a, name)
		if holders.Has(name) {
			holders.Delete(name)
			workers.Go(func() error { n.checkLeftovers(); return nil })
		}
		return n
	}
	var current *namespace
	checked := 0
	err = eachItem(ctx, a.core.Pods(options.Namespace).List, options.Selector, func(pod *corev1.Pod) {
		if isFinished(pod) || pod.Labels[cluster.InjectLabel] == cluster.Disabled {
			return
		}
		// Pods are listed by namespace, so what was read in the last one can be freed.
		if current == nil || current.name != pod.Namespace {
			current = enter(pod.Namespace)
		}
		checked++
		namespace := current
		workers.Go(func() error {
			a.report.add(a.checkPod(ctx, namespace, pod)...)
			return nil
		})
	})
	for _, name := range holders.UnsortedList() {
		enter(name)
	}
	_ = workers.Wait() // they report findings, never errors
	if err != nil && checked == 0 {
		return Result{}, fmt.Errorf("listing pods: %w", err)
	}
	if err != nil {
		f := unreadable("the list of pods broke off in the namespace "+current.name+", so later ones are not checked", err)
		f.Severity, f.Fix = Error, "run the audit again, or for one namespace at a time"
		a.report.addForCluster("pods", f)
	}
	settings := a.settings() // a fault in them is reported even if no pod needed them
	return Result{Findings: a.report.sorted(), Pods: checked, NoSettings: settings.isEmpty()}, ctx.Err()
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil
}

// An auditor holds what all namespaces have in common. Each function reads the
// cluster when it is first called, so that nothing is asked for, or reported as
// unknown, unless some pod depends on it.
type auditor struct {
	core   corev1client.CoreV1Interface
	owners *owners
	report *report

	preview   bool
	addsRelay func() (bool, cluster.PullSecrets) // whether the webhook does, and what a pod needs to pull it

	settings    func() *settings // nil if they could not be read
	settingsErr error            // why not
	allServices func() (serviceIndex, error)
	addresses   func() []reader.Entry
	apiService  func() (*corev1.Service, error) // default/kubernetes
}

func newAuditor(ctx context.Context, config *rest.Config, options Options) (*auditor, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // concurrency is the limit
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a := &auditor{core: core, preview: options.Preview, report: &report{findings: map[reportKey]Finding{}}}
	a.owners, err = newOwners(config, options.Namespace, a.report)
	if err != nil {
		return nil, err
	}
	a.settings = sync.OnceValue(func() (found *settings) {
		found, a.settingsErr = readSettings(ctx, config, a.report)
		return found
	})
	a.addsRelay = sync.OnceValues(func() (bool, cluster.PullSecrets) { return a.readAddsRelay(ctx) })
	a.allServices = sync.OnceValues(func() (serviceIndex, error) { return a.listServices(ctx, metav1.NamespaceAll) })
	a.addresses = sync.OnceValue(func() []reader.Entry { return readAddresses(ctx, config, a.report) })
	a.apiService = sync.OnceValues(func() (*corev1.Service, error) {
		return core.Services(metav1.NamespaceDefault).Get(ctx, apiServiceName, metav1.GetOptions{})
	})
	return a, nil
}

// checkPod returns a pod's findings, in the name of its top owner.
func (a *auditor) checkPod(ctx context.Context, namespace *namespace, pod *corev1.Pod) (findings []Finding) {
	judged := pod
	if a.preview {
		judged, findings = namespace.previewPod(pod)
	}
	if judged != nil {
		findings = append(findings, checkContainers(namespace, judged)...)
	}
	if len(findings) == 0 {
		return nil
	}
	kind, name := a.owners.top(ctx, pod)
	for i := range findings {
		f := &findings[i]
		f.Namespace, f.Kind, f.Name, f.Pod = pod.Namespace, kind, name, pod.Name
		if f.refused != "" { // A missing right is one finding, however many pods it hides.
			f.Problem = fmt.Sprintf("some checks are left out; in %s %s/%s, for one, %s", kind, pod.Namespace, name, f.Problem)
			f.Namespace, f.Kind, f.Name, f.Container, f.Pod = "", clusterKind, f.refused, "", pod.Namespace+"/"+pod.Name
		}
	}
	return findings
}

// checkContainers checks those that have not opted out. Ephemeral ones are no part of the workload.
func checkContainers(namespace *namespace, pod *corev1.Pod) (findings []Finding) {
	skipped := inject.SkippedContainers(pod.Annotations)
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if !skipped.Has(spec.Name) {
			c := newContainer(namespace, pod, &spec)
			c.check()
			findings = append(findings, c.findings...)
		}
	}
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == ProxyStale && f.Severity == Error }) {
		return findings // the revision would say the same, less exactly
	}
	return append(findings, checkRevision(namespace, pod)...)
}
