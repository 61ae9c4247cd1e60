package operand

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
)

// A Feature is something an operator offers, with the result of its last try.
type Feature struct {
	// Name starts the feature's condition types. It is CamelCase, of at most
	// 63 letters and digits.
	Name string

	// Required says that the operator is of no use without the feature.
	Required bool

	// Err is nil if the feature works. [context.Canceled] tells nothing, and
	// leaves its conditions as they are.
	//
	// An error can class itself with these methods, each found by [errors.As]:
	//
	//	Reason() string    // the conditions' reason, in CamelCase; "" leaves the default
	//	Absent() bool      // true if the service is not offered, as when a catalogue lacks it
	//	Unreachable() bool // true if the endpoint never answered
	//
	// An endpoint also counts as unreachable if the error wraps a network error that
	// is not about the endpoint's certificate or a TLS alert from it. A failure to
	// choose a route is a misconfiguration, and does not count.
	Err error
}

// ConditionOptions adjust [SetConditions]. The zero value works.
type ConditionOptions struct {
	// Grace is how long a feature must fail without a break to be Degraded.
	// The default is two minutes, and a negative value means at once.
	Grace time.Duration

	// Generation becomes each condition's ObservedGeneration.
	Generation int64

	// Now defaults to the present.
	Now time.Time
}

const (
	conditionAsExpected = "AsExpected"

	// The API allows 32,768 bytes, and a character takes up to four.
	conditionMessageMax = 8000
)

var featureNamePattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,62}$`)

// SetConditions brings conditions up to date with all of an operator's
// features. It reports whether the status needs writing and, if a grace period
// is running, how soon to try the features and call again. Its only memory is
// the conditions, so pass those that were stored.
//
// An optional feature is Disabled if its service is absent, or if it has never
// worked and its endpoint is unreachable. Any other failure is Degraded once it
// has lasted for the grace period. For a feature named Shares, the types are:
//
//	SharesDisabled     True, or not there; it replaces the three below
//	SharesReady        whether the last try worked
//	SharesDegraded     whether it has failed for the whole grace period
//	SharesEstablished  True once it has worked, and not there before
//
// Degraded is True if any feature is. Available is True unless a required
// feature is Degraded or has yet to work. Other types are left alone.
//
// A failure's reason is the error's own, as [Feature.Err] describes, or ServiceAbsent, or
// the stage that failed, such as DialFailed. docs/reference/codes.md lists them. Available
// and Degraded name the first feature at fault, as in SharesDialFailed.
//
// The message is the error's text, with its route and hint but without a URL's login or
// query, so keep other secrets out of your errors. One that differs only in a local
// port, a dialled address, a time or a request's id is no change.
//
// The error is for a bad or repeated name, and nothing has then changed.
func SetConditions(
	conditions *[]metav1.Condition, options ConditionOptions, features ...Feature,
) (changed bool, recheck time.Duration, err error) {
	if conditions == nil {
		return false, 0, fault.Errorf("the pointer to the conditions is nil")
	}
	// In order of name, so that ranging over a map causes no writes.
	features = slices.SortedFunc(slices.Values(features), func(a, b Feature) int { return cmp.Compare(a.Name, b.Name) })
	for i, f := range features {
		if !featureNamePattern.MatchString(f.Name) {
			return false, 0, fault.Errorf("the feature name %q is not CamelCase of at most 63 letters and digits", f.Name)
		}
		if i > 0 && f.Name == features[i-1].Name {
			return false, 0, fault.Errorf("the feature %s is given twice", f.Name)
		}
	}
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	options.Grace = cmp.Or(options.Grace, 2*time.Minute)

	list := conditionList{slices.Clone(*conditions), options}
	for _, f := range features {
		if left := list.record(f); left > 0 && (recheck == 0 || left < recheck) {
			recheck = left
		}
	}
	list.summarize(features)
	changed = !slices.Equal(*conditions, list.items)
	*conditions = list.items
	return changed, recheck, nil
}

// A conditionList is the copy of the conditions that one call of
// [SetConditions] edits.
type conditionList struct {
	items []metav1.Condition
	ConditionOptions
}

func (l *conditionList) find(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(l.items, conditionType)
}

func (l *conditionList) isTrue(conditionType string) bool {
	return meta.IsStatusConditionTrue(l.items, conditionType)
}

func (l *conditionList) remove(conditionTypes ...string) {
	l.items = slices.DeleteFunc(l.items, func(c metav1.Condition) bool { return slices.Contains(conditionTypes, c.Type) })
}

// set adds or updates a condition. It keeps the stored message if the new one
// tells of the same failure.
func (l *conditionList) set(conditionType string, isTrue bool, reason, message string) {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	if old := l.find(conditionType); old != nil && old.Reason == reason && sameFailureText(old.Message, message) {
		message = old.Message
	}
	meta.SetStatusCondition(&l.items, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: l.Generation,
		LastTransitionTime: metav1.NewTime(l.Now.Truncate(time.Second)), // as the API stores it
	})
}

// record sets one feature's conditions, and returns what is left of its grace
// period.
func (l *conditionList) record(f Feature) time.Duration {
	// The first ends in "Ready" because OpenShift folds every type that ends in
	// "Available" into the operator's own, which an optional feature must not bring down.
	ready, degraded, established, disabled := f.Name+"Ready", f.Name+"Degraded", f.Name+"Established", f.Name+"Disabled"
	switch {
	case f.Err == nil:
		l.remove(disabled)
		l.set(ready, true, conditionAsExpected, "")
		l.set(degraded, false, conditionAsExpected, "")
		l.set(established, true, "HasWorked", "")
		return 0
	case errors.Is(f.Err, context.Canceled):
		if last := l.find(ready); last != nil && last.Status == metav1.ConditionFalse && !l.isTrue(degraded) {
			return max(l.graceLeft(last), time.Second)
		}
		return 0
	}
	reason := failureReason(f.Err)
	message := failureMessage(f.Err)
	if !f.Required && (serviceAbsent(f.Err) || endpointUnreachable(f.Err) && !l.isTrue(established)) {
		l.remove(ready, degraded, established)
		l.set(disabled, true, reason, message)
		return 0
	}
	l.remove(disabled)
	l.set(ready, false, reason, message)
	if left := l.graceLeft(l.find(ready)); l.Grace > 0 && left > 0 && !l.isTrue(degraded) {
		l.set(degraded, false, "WithinGracePeriod", message)
		return left
	}
	l.set(degraded, true, reason, message)
	return 0
}

// graceLeft returns how much longer a Ready condition may stay False before the
// feature is Degraded.
func (l *conditionList) graceLeft(failing *metav1.Condition) time.Duration {
	return failing.LastTransitionTime.Add(l.Grace).Sub(l.Now)
}

// summarize sets the operator's Available and Degraded from the features'
// conditions.
func (l *conditionList) summarize(features []Feature) {
	var degraded, missing []string
	for _, f := range features {
		isDegraded := l.isTrue(f.Name + "Degraded")
		if isDegraded {
			degraded = append(degraded, f.Name)
		}
		if f.Required && (isDegraded || !l.isTrue(f.Name+"Established")) {
			missing = append(missing, f.Name)
		}
	}
	l.setSummary("Available", len(missing) == 0, missing)
	l.setSummary("Degraded", len(degraded) > 0, degraded)
}

// setSummary sets a condition of the operator's own, with the reason of the
// first of the named features and the messages of all.
func (l *conditionList) setSummary(conditionType string, isTrue bool, names []string) {
	var reason string
	var parts []string
	for _, name := range names {
		last := cmp.Or(l.find(name+"Ready"), &metav1.Condition{Reason: "NotTried", Message: "not tried yet"})
		reason = cmp.Or(reason, name+last.Reason)
		parts = append(parts, name+": "+last.Message)
	}
	l.set(conditionType, isTrue, cmp.Or(reason, conditionAsExpected), redact.Line(strings.Join(parts, " | "), conditionMessageMax))
}
