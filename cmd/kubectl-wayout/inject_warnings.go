package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/inject"
	engine "github.com/wayout/wayout/internal/inject"
)

// addressBlock matches an entry of NO_PROXY such as 10.96.0.0/12 or 10.*.
var addressBlock = regexp.MustCompile(`[\d:]/\d|\d\.\*`)

// settingsWarnings says where the settings will not suit a pod.
func (f injectFlags) settingsWarnings(settings cluster.Settings) []string {
	warnings := cli.FindingLines(settings.Rules.Findings())
	if len(outsideProxies(settings.Rules)) == 0 {
		return warnings
	}
	if !addressBlock.MatchString(settings.Rules.Config().NoProxy) {
		warnings = append(warnings, "NO_PROXY lacks the cluster's Service and pod ranges, so calls to them will go to the proxy; "+
			`add what "kubectl wayout no-proxy" prints`)
	}
	if f.image != "" && !settings.NativeSidecars {
		warnings = append(warnings, "the cluster has no native sidecars, which came with Kubernetes 1.29, so the pods get variables alone")
	}
	if settings.Relay(f.image) == nil && (len(settings.Kerberos) > 0 || f.loginSecret != "") {
		warning := "only the relay can be given the proxy's login, so the proxy will refuse the pods' calls with 407"
		if f.image == "" {
			warning += "; " + addImage
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

const addImage = "add the relay with --image"

// advice returns an omission's advice in the terms of this command.
func (f injectFlags) advice(o engine.Omission) string {
	relay := addImage
	if f.image != "" {
		relay = "use the relay, which is for pods without hostNetwork or the label " + engine.RelayLabel + "=" + engine.RelayDisabled +
			", from Kubernetes 1.29 on"
	}
	if o.Code == engine.OmissionJavaLogin || o.Code == engine.OmissionDomainLogin {
		return relay
	}
	skip := "name the container in the annotation " + engine.SkipAnnotation
	return strings.NewReplacer("use the relay", relay, "leave the container out", skip).Replace(o.Advice)
}

// omissionWarnings gives each kind of omission one line, however many containers have it.
func (f injectFlags) omissionWarnings(omissions []inject.Omission) (warnings []string) {
	for _, same := range cli.Group(omissions, func(o inject.Omission) string { return string(o.Code) }) {
		o := same[0]
		var workloads []string
		for _, each := range same {
			workloads = append(workloads, each.Workloads...)
		}
		who := workloads[0]
		if others := len(slices.Compact(slices.Sorted(slices.Values(workloads)))) - 1; others > 0 {
			who += fmt.Sprintf(" and %d more", others)
		}
		why := o.Why
		if advice := f.advice(o.Omission); advice != "" {
			why += "; " + advice
		}
		entries := cli.Group(same, func(o inject.Omission) string { return o.Entry }) // Go and Java may each miss one.
		likewise := cli.Likewise(entries[1:], func(of []inject.Omission) string { return of[0].Entry })
		warnings = append(warnings, fmt.Sprintf("%s: %s: %s: %s%s", who, o.Code, o.Entry, why, likewise))
	}
	return warnings
}

// streamWarnings names the objects that were passed over, and those that a tool will refuse.
func (f injectFlags) streamWarnings(result inject.Result) (warnings []string) {
	for _, same := range cli.Group(result.Passed, func(p inject.Passed) string { return p.Why }) {
		names, verb := make([]string, len(same)), "is"
		for i, p := range same {
			names[i] = p.Name
		}
		if len(names) > 1 {
			verb = "are"
		}
		warnings = append(warnings, fmt.Sprintf("%s %s not injected: %s", strings.Join(names, ", "), verb, same[0].Why))
	}
	if large := result.Large; len(large) > 0 {
		warnings = append(warnings, large[0]+` is too large for the annotation of 256 KiB that a plain "kubectl apply" writes; `+
			`run "kubectl apply --server-side"`+cli.Likewise(large[1:], func(name string) string { return name }))
	}
	if warning := f.helmWarning(result); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

func (f injectFlags) helmWarning(result inject.Result) string {
	record := result.Helm
	var problem string
	switch {
	case record.Manifests > corev1.MaxSecretSize:
		problem = fmt.Sprintf("will not fit Helm's record of a release: it takes %d KiB of 1024", record.Manifests>>10)
	case record.Manifests+record.Chart > corev1.MaxSecretSize:
		problem = fmt.Sprintf("may not fit Helm's record of a release: it takes %d KiB of 1024, and the chart perhaps %d more",
			record.Manifests>>10, record.Chart>>10)
	default:
		return ""
	}
	advice := "with --image, the relay makes those in each pod"
	if f.image != "" {
		advice = "even with --image, pods that get no relay need those"
	}
	if result.RootCopies > 1 {
		advice += "; if only some workloads name the release's namespace, give it with --namespace"
	}
	return fmt.Sprintf("the output %s, with the public roots in %d of its Secrets; %s", problem, result.RootCopies, advice)
}
