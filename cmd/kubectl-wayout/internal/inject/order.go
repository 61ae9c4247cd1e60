package inject

import (
	"slices"
	"strconv"
	"strings"
)

// Helm and Argo CD apply a stream in the order that its annotations give, and a pod
// waits for ever for a Secret that comes after it. This file puts each Secret in
// time for both, since a stream does not say which of them will apply it.

const (
	helmHook     = "helm.sh/hook"
	helmWeight   = "helm.sh/hook-weight"
	helmDeletion = "helm.sh/hook-delete-policy"

	argoHook     = "argocd.argoproj.io/hook"
	argoWave     = "argocd.argoproj.io/sync-wave"
	argoDeletion = "argocd.argoproj.io/hook-delete-policy"
)

var (
	// At these events and phases an ordinary Secret may be missing, or belong to another revision.
	earlyEvents = []string{"pre-install", "pre-upgrade", "pre-rollback", "post-delete"}
	earlyPhases = []string{"PreSync", "SyncFail", "PostDelete"}

	// phaseOfEvent is how Argo CD reads Helm's hooks.
	phaseOfEvent = map[string]string{
		"pre-install": "PreSync", "pre-upgrade": "PreSync",
		"post-install": "PostSync", "post-upgrade": "PostSync",
		"pre-delete": "PreDelete", "post-delete": "PostDelete",
	}
)

// A timing says which tool runs a workload while the ordinary Secret cannot serve.
// Its value ends the name that the user gives to that Secret.
type timing string

const (
	ordinary  timing = ""
	helmEarly timing = "-hooks"
	argoEarly timing = "-argo" // to Helm it is an ordinary workload, whose Secret must last
)

// annotations are an object's.
type annotations map[string]string

func (a annotations) list(key string) []string {
	return strings.Fields(strings.ReplaceAll(a[key], ",", " "))
}

// events returns those at which Helm runs the object, if it is a hook.
func (a annotations) events() []string {
	return annotations{helmHook: strings.ToLower(a[helmHook])}.list(helmHook)
}

// phases returns those in which Argo CD runs the object, if it is a hook. Its own annotation outranks Helm's.
func (a annotations) phases() []string {
	phases := a.list(argoHook)
	if len(phases) > 0 {
		return phases
	}
	for _, event := range a.events() {
		if phase := phaseOfEvent[event]; phase != "" {
			phases = append(phases, phase)
		}
	}
	return phases
}

func (a annotations) weight() int {
	weight, _ := strconv.Atoi(a[helmWeight]) // both tools read a bad one as 0
	return weight
}

func (a annotations) wave() int {
	if wave, err := strconv.Atoi(a[argoWave]); err == nil {
		return wave
	}
	return a.weight()
}

func (a annotations) timing() timing {
	switch {
	case slices.ContainsFunc(a.events(), func(event string) bool { return slices.Contains(earlyEvents, event) }):
		return helmEarly
	case slices.ContainsFunc(a.phases(), func(phase string) bool { return slices.Contains(earlyPhases, phase) }):
		return argoEarly
	}
	return ordinary
}

// orderFor returns the annotations by which a Secret comes before its workloads. The Secret
// of hooks is a hook, which goes once they have succeeded, unless the pods of one run on.
func orderFor(when timing, workloads []*workload) annotations {
	var events, phases []string
	var weight, wave int
	var namesPhases, lasts bool
	for _, w := range workloads {
		a := w.annotations
		events, phases = append(events, a.events()...), append(phases, a.phases()...)
		namesPhases, lasts = namesPhases || a[argoHook] != "", lasts || !runsOnce(w)
		weight = min(weight, a.weight())
		if when != ordinary || a[helmHook]+a[argoHook] == "" || slices.Contains(a.phases(), "Sync") {
			wave = min(wave, a.wave()) // the others run in a later phase
		}
	}
	if slices.ContainsFunc(phases, func(phase string) bool { return phase != "Skip" }) {
		phases = slices.DeleteFunc(phases, func(phase string) bool { return phase == "Skip" })
	}
	order := annotations{}
	helmPolicy, argoPolicy := "before-hook-creation,hook-succeeded", "BeforeHookCreation,HookSucceeded"
	if lasts {
		helmPolicy, argoPolicy = "before-hook-creation", "BeforeHookCreation"
	}
	if when == helmEarly {
		order[helmHook], order[helmWeight], order[helmDeletion] = joinSet(events), strconv.Itoa(weight-1), helmPolicy
	}
	if when != ordinary && namesPhases {
		order[argoHook], order[argoDeletion] = joinSet(phases), argoPolicy
	}
	if order.wave() > wave { // within a wave, Argo CD applies Secrets before workloads
		order[argoWave] = strconv.Itoa(wave)
	}
	return order
}

func joinSet(words []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), ",")
}

func runsOnce(w *workload) bool { return w.kind == "Job" || w.kind == "Pod" }
