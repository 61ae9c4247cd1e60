package explain

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

// An Answer is what a PAC script made of one URL.
type Answer struct {
	Returned string   `json:"returned"`
	Routes   []string `json:"routes"` // in order, each a proxy's URL or "direct"

	first *url.URL // the proxy of the first route; nil for direct
	err   error
}

func ask(ctx context.Context, script *pac.Script, u *url.URL) *Answer {
	result, err := script.Find(ctx, u)
	a := &Answer{Returned: result.Text, Routes: []string{}, err: err}
	for _, via := range result.Proxies {
		route := "direct"
		if via != nil {
			route = via.String()
		}
		a.Routes = append(a.Routes, route)
	}
	if err == nil {
		a.first = result.Proxies[0]
	}
	return a
}

// agrees reports whether a client takes the script's first route.
func (a *Answer) agrees(p dialect.Prediction) bool {
	if a.first == nil {
		return a.err == nil && p.Outcome == dialect.Direct
	}
	via, err := url.Parse(p.Proxy)
	return err == nil && p.Outcome == dialect.Proxied &&
		strings.TrimSuffix(via.Scheme, "h") == a.first.Scheme && hostport.FromURL(via) == hostport.FromURL(a.first)
}

// A scriptDecision is an Answer as a [Decision], which goes by its first route.
type scriptDecision struct{ answer *Answer }

func (d scriptDecision) Direct() bool { return d.answer.err == nil && d.answer.first == nil }
func (d scriptDecision) Err() error   { return d.answer.err }

func (d scriptDecision) String() string {
	if d.Err() != nil {
		return "no route: " + d.Err().Error()
	}
	text := strings.Join(d.answer.Routes, ", or else ") + " (PAC script)"
	if d.Direct() {
		return text
	}
	return "through " + text
}

func (d scriptDecision) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"direct": d.Direct(), "reason": transport.ReasonPAC}
	if d.Err() != nil {
		fields["reason"], fields["error"] = proxy.ReasonRefused, d.Err().Error()
	} else if !d.Direct() {
		fields["proxy"] = d.answer.Routes[0]
	}
	return json.Marshal(fields)
}
