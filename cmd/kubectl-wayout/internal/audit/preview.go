package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inject"
)

// This file makes, in memory, the pods and Secrets that the webhook would make.

var relayImageFlag = regexp.MustCompile(`--relay-image[ =](\S+)`)

// readAddsRelay reports whether the webhook gives pods the relay. One that is not
// installed yet will, as its manifests have it.
func (a *auditor) readAddsRelay(ctx context.Context) (bool, cluster.PullSecrets) {
	var deployment appsv1.Deployment
	body, err := a.core.RESTClient().Get().AbsPath("/apis/apps/v1/namespaces", cluster.Namespace, "deployments", cluster.WebhookName).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &deployment)
	}
	if err != nil {
		f := unreadable("the webhook is taken to run as kubectl wayout manifests installs it, with the relay", err)
		if f.Severity = Info; apierrors.IsNotFound(err) {
			f.Problem = "the webhook is not installed, and is taken to add the relay"
			f.Fix = "install it before you label a namespace"
		}
		a.report.addForCluster("webhook", f)
		return true, nil
	}
	pod := &deployment.Spec.Template.Spec
	for _, c := range pod.Containers {
		if flag := relayImageFlag.FindStringSubmatch(strings.Join(slices.Concat(c.Command, c.Args), " ")); flag != nil {
			return true, cluster.PullSecretsOf(pod, flag[1])
		}
	}
	return false, nil
}

// previewPlan returns the plan that the webhook would start from in this namespace.
func (n *namespace) previewPlan() (*inject.Plan, error) {
	labels, err := n.labels()
	if err != nil {
		n.report.addForCluster("namespaces", unreadable("no namespace is taken to have the label "+inject.RelayLabel, err))
	}
	addsRelay, _ := n.addsRelay()
	return n.settings().plan(addsRelay && labels[inject.RelayLabel] != inject.RelayDisabled)
}

// plannedSecret returns what the webhook would keep in a Secret of this name, or nil.
func (n *namespace) plannedSecret(name string) *contents {
	suffix, isOurs := strings.CutPrefix(name, cluster.CompanionSecret)
	plan, err := n.previewPlan()
	if !isOurs || err != nil {
		return nil
	}
	plans := []*inject.Plan{plan}
	if alone, err := plan.Alone(); err == nil { // if not, each pod that needs it is refused
		plans = append(plans, alone)
	}
	data := map[string][]byte{}
	for _, plan := range plans {
		switch suffix {
		case "":
			maps.Copy(data, plan.Data())
		case plan.DefaultsSuffix():
			data = plan.Defaults()
		}
	}
	if len(data) == 0 {
		return nil
	}
	planned := newContents(data, nil)
	planned.isWebhooks = true
	return planned
}

func (n *namespace) emptyCompanion() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: cluster.CompanionSecret}}
}

// configMapKeys reads envFrom as the webhook does, which may read no Secret of a pod's.
func (n *namespace) configMapKeys(from inject.Source) (keys []string, known bool) {
	if from.Kind != inject.ConfigMap {
		return nil, false
	}
	object, err := n.read(configMap(from.Name))
	if err != nil {
		return nil, from.Optional && apierrors.IsNotFound(err)
	}
	for key, value := range object.data {
		if len(bytes.TrimSpace(value)) > 0 {
			keys = append(keys, key)
		}
	}
	return keys, true
}

// previewPod returns a pod as the webhook would make it anew, or nil if it would refuse, and what it would do.
func (n *namespace) previewPod(pod *corev1.Pod) (*corev1.Pod, []Finding) {
	change := Finding{Code: WouldChange, Severity: Info, Fix: "none is needed"}
	if _, isInjected := pod.Annotations[inject.RecordAnnotation]; isNeverInjected(pod) || isInjected && !isWebhooks(pod) {
		change.Problem = "the webhook would leave it as it is, as it does static, Windows and injected pods, and its own"
		return pod, []Finding{change}
	}
	template := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	omissions, err := n.inject(template)
	if err != nil {
		return nil, []Finding{{
			Code: WouldRefuse, Severity: Error,
			Problem: "the webhook would refuse a new pod: " + fault.Message(err),
			Fix:     fmt.Sprintf("correct that, or label the pod %s=%s", cluster.InjectLabel, cluster.Disabled),
		}}
	}
	made := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: pod.Status}
	made.Status.InitContainerStatuses, made.Status.ContainerStatuses = nil, nil
	change.Problem = "a new pod would get " + n.describeInjection(made)
	switch labels, _ := n.labels(); {
	case n.settings().isEmpty():
		change.Fix = fmt.Sprintf("if it needs a proxy, name that in the Secret %s/%s", cluster.Namespace, cluster.SettingsSecret)
	case made.Annotations[inject.RecordAnnotation] == "":
	case labels[cluster.InjectLabel] == cluster.Enabled:
		change.Fix = "the namespace has opted in already; without --preview, audit names the pods to make anew"
	default:
		change.Fix = fmt.Sprintf("to have that, label the namespace %s=%s and make the pod anew", cluster.InjectLabel, cluster.Enabled)
	}
	return made, append(describeOmissions(omissions), change)
}

// inject changes a template as the webhook would.
func (n *namespace) inject(template *corev1.PodTemplateSpec) ([]inject.Omission, error) {
	plan, err := n.previewPlan()
	labels, _ := n.labels() // previewPlan reports a failure
	if _, pullSecrets := n.addsRelay(); err == nil && pullSecrets.LackedBy(&template.Spec, labels) {
		plan, err = plan.Alone()
	}
	if err != nil {
		return nil, err
	}
	if companion, err := n.read(secret(cluster.CompanionSecret)); err == nil && !companion.isWebhooks && !plan.Empty() {
		return nil, fmt.Errorf("the Secret %s is someone else's", cluster.CompanionSecret)
	}
	around := inject.Surroundings{Namespace: n.name, Services: n.visibleServices("").listed, Read: n.configMapKeys}
	result, err := plan.Apply(template, n.emptyCompanion(), around)
	return result.Omissions, err
}

func (n *namespace) describeInjection(pod *corev1.Pod) string {
	var names []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if len(inject.Variables(pod.Annotations, c.Name)) > 0 {
			names = append(names, c.Name)
		}
	}
	var parts []string
	switch {
	case len(names) == 0:
		return "nothing"
	case findRelay(pod) != nil:
		parts = append(parts, "the relay")
	case len(n.settings().proxies) > 0:
		parts = append(parts, "the proxy by variables alone")
	}
	if len(n.settings().cas) > 0 {
		parts = append(parts, "the cluster's CAs")
	}
	return joinWords(parts) + ", for " + joinWords(names)
}

// describeOmissions sums up what the containers could not be told. The checks say which of it will
// fail, and they alone speak of logins and Services, which matter only to some containers.
func describeOmissions(omissions []inject.Omission) []Finding {
	omissions = slices.DeleteFunc(omissions, func(o inject.Omission) bool {
		return o.Code == inject.OmissionJavaLogin || o.Code == inject.OmissionDomainLogin || o.Code == "service-unlisted"
	})
	if len(omissions) == 0 {
		return nil
	}
	last := omissions[len(omissions)-1] // those about the pod itself are found last
	f := Finding{Code: WouldOmit, Severity: Info, Fix: cmp.Or(last.Advice, "see that code in the manual")}
	f.Problem = fmt.Sprintf("%s (%.200s): %s", last.Code, last.Entry, last.Why)
	if len(omissions) > 1 {
		f.Problem += fmt.Sprintf(" (and %d more)", len(omissions)-1)
	}
	return []Finding{f}
}
