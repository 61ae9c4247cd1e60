package cluster

import (
	"bytes"
	"maps"
	"slices"

	"github.com/wayout/wayout/proxy"
)

// Settings are the result of a good read. They are never changed afterwards.
type Settings struct {
	Rules *proxy.Rules

	// Networks are the cluster's own addresses that were put before the list.
	Networks []Entry

	// Kerberos is the login for a pod's relay, by key, or nil.
	Kerberos map[string][]byte
}

func (s *Settings) equal(other *Settings) bool {
	return SameSettings(s.Rules, other.Rules) && slices.Equal(s.Networks, other.Networks) &&
		maps.EqualFunc(s.Kerberos, other.Kerberos, bytes.Equal)
}

// SameSettings compares the fields that a cluster can set. It keeps an
// irrelevant edit from replacing every connection.
func SameSettings(x, y *proxy.Rules) bool {
	a, b := x.Config(), y.Config()
	return a.HTTPProxy == b.HTTPProxy && a.HTTPSProxy == b.HTTPSProxy && a.AllProxy == b.AllProxy && a.NoProxy == b.NoProxy &&
		a.APIServer == b.APIServer && a.Source == b.Source && bytes.Equal(a.TrustedCA, b.TrustedCA)
}
