package audit

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
)

// settings are the cluster's, with which each container's are compared.
type settings struct {
	*cluster.Settings
	plans   memo[bool, *inject.Plan] // by whether the relay is asked for
	proxies proxies
	cas     []*x509.Certificate // those that are no public roots
	empty   bool                // they name no proxy and no CA

	caVariables func() []string // see [settings.findCAVariables]
}

// readSettings reads the settings, and reports their own faults.
func readSettings(ctx context.Context, config *rest.Config, report *report) (*settings, error) {
	read, err := cluster.ReadSettings(ctx, config, func(leftOut error) {
		switch {
		case apierrors.IsForbidden(leftOut):
			f := unreadable("the cluster is taken to run the relay", leftOut)
			f.Severity = Info
			report.addForCluster("nodes", f)
		case errors.As(leftOut, new(reader.UnreadKeysError)):
			report.addForCluster("settings", Finding{
				Code: KeyUnused, Severity: Warning,
				Problem: fault.Message(leftOut),
				Fix:     "put the value under the right key, and remove the wrong one",
			})
		default:
			report.addForCluster("settings", Finding{
				Code: CAMissing, Severity: Warning,
				Problem: fault.Message(leftOut),
				Fix:     "move them, and make the pods anew",
			})
		}
	})
	if err != nil {
		report.addForCluster("settings", unusableSettings(err))
		return nil, err
	}
	rules := read.Rules
	// Injection drops an entry that matches nothing, so no pod would show it.
	if f, ok := doubtfulEntries(rules.Findings(), true); ok {
		report.addForCluster("settings", f)
	}
	for _, f := range rules.Findings() {
		if f.Code == "https-proxy-unset" {
			report.addForCluster("settings", Finding{Code: ProxyMissing, Severity: Info, Problem: describe(f), Fix: f.Fix})
		}
	}
	given := rules.Config()
	s := &settings{Settings: read, proxies: proxiesOf(rules), cas: privateCAs(given.TrustedCA)}
	s.empty = !reader.HasProxy(given) && len(given.TrustedCA) == 0
	s.caVariables = sync.OnceValue(s.findCAVariables)
	return s, nil
}

// unusableSettings returns the finding for settings that are invalid, or could not be read.
func unusableSettings(err error) Finding {
	if !errors.As(err, new(cluster.InvalidError)) {
		return unreadable("no pod is compared with the cluster's proxy and CAs", err)
	}
	return Finding{
		Code: SettingsInvalid, Severity: Error,
		Problem: strings.ReplaceAll(fault.Message(err), "\n", "; "),
		Fix:     "correct that; until then the webhook keeps the last good settings, and a replica that starts is never ready",
	}
}

// isEmpty reports whether the settings were read, and give pods nothing.
func (s *settings) isEmpty() bool { return s != nil && s.empty }

// plan returns what the webhook gives pods, with the relay or without. No finding depends on the relay's image.
func (s *settings) plan(withRelay bool) (*inject.Plan, error) {
	return s.plans.get(withRelay, func() (*inject.Plan, error) {
		if withRelay {
			return podinject.Plan(s.Rules, s.Relay("wayout"))
		}
		return podinject.Plan(s.Rules, nil)
	})
}

// isProxy reports whether a proxy is one of the cluster's. The settings may be nil.
func (s *settings) isProxy(via *url.URL) bool {
	return s != nil && slices.ContainsFunc(schemes, func(scheme string) bool {
		return s.proxies[scheme] != nil && address(s.proxies[scheme]) == address(via)
	})
}

// hasLoginFor reports whether the cluster logs in to a proxy. The settings may be nil.
func (s *settings) hasLoginFor(via *url.URL) bool {
	return s.isProxy(via) && (s.hasKeytab() || strings.Join(s.proxies.passwords(), "") != "")
}

func (s *settings) hasKeytab() bool { return len(s.Kerberos[sidecar.KeytabKey]) > 0 }

// privateCAs returns the certificates of a bundle that an image cannot be
// expected to have. OpenShift's bundle has the public roots too.
func privateCAs(bundle []byte) []*x509.Certificate {
	certs, err := trust.Parse(bundle)
	if err != nil {
		return nil // there is no bundle, since the rules have compiled
	}
	public := truststore.BuiltInRoots()
	return slices.DeleteFunc(certs, func(cert *x509.Certificate) bool {
		return slices.ContainsFunc(public, func(root *x509.Certificate) bool {
			return bytes.Equal(root.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo)
		})
	})
}

// readAddresses returns the cluster's own addresses, and reports if it was kept
// from any. It is no fault that a cluster publishes none of some kind.
func readAddresses(ctx context.Context, config *rest.Config, report *report) []reader.Entry {
	entries, failures := reader.Addresses(ctx, config)
	if i := slices.IndexFunc(failures, func(err error) bool { return !errors.As(err, new(reader.NotFoundError)) }); i >= 0 {
		report.addForCluster("addresses", unreadable("the cluster may have DNS domains or ranges that are not checked", failures[i]))
	}
	return entries
}

// schemes are those that have a proxy variable, the more important first.
var schemes = []string{"https", "http"}

// proxies maps a scheme to its proxy, password included. A scheme that goes
// direct is absent.
type proxies map[string]*url.URL

// outsideHost stands for a host beyond the cluster, which no list names.
const outsideHost = "outside.invalid"

func proxiesOf(rules *proxy.Rules) proxies {
	found := proxies{}
	for _, scheme := range schemes {
		if via := rules.Route(&url.URL{Scheme: scheme, Host: outsideHost}).ProxyURL(); via != nil {
			found[scheme] = via
		}
	}
	return found
}

// passwords returns the passwords, and the user names that stand for one.
func (p proxies) passwords() []string {
	var passwords []string
	for _, via := range p {
		password, ok := via.User.Password()
		if !ok {
			password = via.User.Username()
		}
		passwords = append(passwords, password)
	}
	return passwords
}
