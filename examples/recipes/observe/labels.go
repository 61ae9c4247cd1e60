package observe

import (
	"cmp"
	"fmt"

	"github.com/wayout/wayout/transport"
)

// labels describe an event in words from short, fixed lists. They leave out its
// Target, Proxy, Rule and Err, each new value of which would start a new series.
type labels struct {
	route  string // proxy, direct, or none if no route could be chosen
	reason string // a proxy.Reason
	stage  string // the transport.Stage that failed, or none
	status string // 1xx to 5xx, other, or none
}

func labelsOf(e transport.Event) labels {
	l := labels{route: "direct", reason: string(e.Reason), stage: cmp.Or(string(e.Stage), "none"), status: "other"}
	switch {
	case e.Stage == transport.StageRoute:
		l.route = "none"
	case e.Proxy != "":
		l.route = "proxy"
	}
	switch {
	case e.Status == 0:
		l.status = "none"
	case e.Status >= 100 && e.Status < 600:
		l.status = fmt.Sprintf("%dxx", e.Status/100)
	}
	return l
}
