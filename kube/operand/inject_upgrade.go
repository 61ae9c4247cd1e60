package operand

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// This file keeps an upgrade from restarting pods. A template that the first
// release injected stays as it is until its pods have to restart anyway.
//
// To change what Inject writes, keep the old way behind injectPlan.firstRelease,
// or behind noproxy.List.FirstRelease in the packages below. Whole templates
// are compared here, so nothing else needs to know of the change.

// The companion's marker says which rendering its template has. The first
// release wrote none.
const (
	companionMarkerKey = "rendering"

	markerCurrent    = "current"
	markerHeldPrefix = "held:" // before the revision that is held
)

// chooseRendering returns the current rendering, or the first release's if the
// pods run with that and nothing else would restart them.
func chooseRendering(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (rendering, error) {
	current, err := render(template, companion, rules, options)
	first, running := runningFirstRelease(template, companion, rules, options)
	switch {
	case !running && err != nil:
		return rendering{}, err
	case !running:
		current.secret.Data[companionMarkerKey] = []byte(markerCurrent)
		return current, nil
	case err == nil && equality.Semantic.DeepEqual(first.template, current.template) && !settingsDiffer(first.secret, current.secret):
		return current, nil // with no marker, so the Secret needs no write
	}
	first.secret.Data[companionMarkerKey] = []byte(markerHeldPrefix + first.revision())
	first.omissions = append(first.omissions, dialect.Omission{
		Code:  "upgrade-held-back",
		Entry: cmp.Or(changedVariables(first, current), "template"),
		Why: fmt.Sprintf("this release would write it differently, which would restart the pods, so it waits for the next change of settings; to get it at once, set the key %q of the Secret %s/%s to %q",
			companionMarkerKey, companion.Namespace, companion.Name, markerCurrent),
	})
	return first, nil
}

// runningFirstRelease returns the first release's rendering, and whether that
// is what the pods have, as far as the template and the companion show.
func runningFirstRelease(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (rendering, bool) {
	if companion == nil || len(companion.Data[companionHMACKey]) == 0 {
		return rendering{}, false
	}
	if options.CA == CAEverywhere || options.Runtime == dialect.Java {
		return rendering{}, false // the first release had neither
	}
	marker, marked := companion.Data[companionMarkerKey]
	held, isHeld := strings.CutPrefix(string(marker), markerHeldPrefix)
	if marked && !isHeld {
		return rendering{}, false
	}
	first, err := render(template, companion, noproxy.AsFirstRelease(rules), options)
	if err != nil {
		return rendering{}, false
	}
	revision := first.revision()
	stored, isStored := template.Annotations[injectRevisionAnnotation]
	changed := isStored && stored != revision || isHeld && held != revision || settingsDiffer(companion, first.secret)
	return first, !changed
}

// settingsDiffer compares two companions, apart from the marker and any keys
// that others have added.
func settingsDiffer(a, b *corev1.Secret) bool {
	differs := func(key string) bool { return !bytes.Equal(a.Data[key], b.Data[key]) }
	return differs(companionHMACKey) || slices.ContainsFunc(companionSettingKeys, differs)
}

// changedVariables names the variables in which two renderings differ. current
// is zero if it failed.
func changedVariables(first, current rendering) string {
	if current.injectPlan == nil {
		return ""
	}
	names := map[string]bool{}
	for _, v := range slices.Concat(first.env, current.env) {
		if key := "env/" + v.Name; !bytes.Equal(first.watched[key], current.watched[key]) {
			names[strings.ToUpper(v.Name)] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), ", ")
}
