package settingsfile

import (
	"errors"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Helm's values are refused, since only the chart knows which of them reach a
// pod, under which names, and with what defaults.
const renderFirst = `explain what the chart makes of them, as in "helm template CHART -f FILE | wayout explain --from -"`

var errHelmValues = errors.New("these are Helm values, whose meaning only the chart knows; " + renderFirst)

// Values can have any shape, even that of another format, so these signs come first.
var (
	helmHeading = lazyregexp.New(`^(?:USER-SUPPLIED|COMPUTED) VALUES:$`)
	helmCommand = lazyregexp.New(`\bhelm\s(?:.*\s)?(?:get|show|inspect)\s+values\b`)
	valuesFile  = lazyregexp.New(`(?:^|[._-])values(?:[._-].*)?\.(?:ya?ml|json)$`)
)

// helmPrinted reports whether a heading or the command shows that the text is Helm's values.
func helmPrinted(in input) bool {
	return helmHeading.MatchString(in.first) || helmCommand.MatchString(in.command)
}
