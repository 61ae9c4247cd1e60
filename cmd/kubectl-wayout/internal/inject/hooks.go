package inject

import (
	"slices"
	"strconv"
	"strings"
)

// These annotations make an object a hook of Helm.
const (
	hookAnnotation         = "helm.sh/hook"
	hookWeightAnnotation   = "helm.sh/hook-weight"
	hookDeletionAnnotation = "helm.sh/hook-delete-policy"
)

// earlyEvents are those at which a release's ordinary Secret is missing, or
// belongs to another revision.
var earlyEvents = []string{"pre-install", "pre-upgrade", "pre-rollback", "post-delete"}

// hookEvents returns the events at which Helm runs a workload, if it is a hook.
func hookEvents(w *workload) []string {
	list := strings.ToLower(w.GetAnnotations()[hookAnnotation])
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

func needsHookSecret(w *workload) bool {
	return slices.ContainsFunc(hookEvents(w), func(event string) bool { return slices.Contains(earlyEvents, event) })
}

// hookAnnotations makes a Secret a hook that Helm creates before any of these
// hooks. Helm deletes it once all hooks of the event have succeeded, unless one
// of them is of a kind whose pods Helm does not wait for.
func hookAnnotations(hooks []*workload) map[string]string {
	var events []string
	lowest := 0
	deletion := "before-hook-creation,hook-succeeded"
	for _, w := range hooks {
		events = append(events, hookEvents(w)...)
		weight, _ := strconv.Atoi(w.GetAnnotations()[hookWeightAnnotation]) // Helm too reads a bad one as 0
		lowest = min(lowest, weight)
		if !runsOnce(w) {
			deletion = "before-hook-creation"
		}
	}
	slices.Sort(events)
	return map[string]string{
		hookAnnotation:         strings.Join(slices.Compact(events), ","),
		hookWeightAnnotation:   strconv.Itoa(lowest - 1),
		hookDeletionAnnotation: deletion,
	}
}
