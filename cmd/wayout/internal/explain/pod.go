package explain

import "encoding/json"

// A podDecision is the direct route of a host that a pod knows as its own, as a [Decision].
type podDecision struct{ why string }

func (podDecision) Direct() bool     { return true }
func (podDecision) Err() error       { return nil }
func (d podDecision) String() string { return "direct (" + d.why + ")" }

func (podDecision) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"direct": true, "reason": "pod"})
}
