package audit

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
)

// settings are the cluster's, with which each container's are compared.
type settings struct {
	rules   *proxy.Rules
	proxies proxies
	cas     []*x509.Certificate // those that are no public roots
}

// readSettings returns nil, and reports why, if the settings cannot be read.
func readSettings(ctx context.Context, config *rest.Config, report *report) *settings {
	rules, err := cluster.Read(ctx, config, func(leftOut error) {
		report.addForCluster("settings", Finding{
			Code: CAMissing, Severity: Warning,
			Problem: fault.Message(leftOut),
			Fix:     "move them, and make the pods anew",
		})
	})
	if err != nil {
		report.addForCluster("settings", unreadable("no pod is compared with the cluster's proxy and CAs", err))
		return nil
	}
	// Injection drops an entry that matches nothing, so no pod would show it.
	if f, ok := doubtfulEntries(rules.Findings(), true); ok {
		report.addForCluster("settings", f)
	}
	for _, f := range rules.Findings() {
		if f.Code == "https-proxy-unset" {
			report.addForCluster("settings", Finding{Code: ProxyMissing, Severity: Info, Problem: describe(f), Fix: f.Fix})
		}
	}
	return &settings{rules: rules, proxies: proxiesOf(rules), cas: privateCAs(rules.Config().TrustedCA)}
}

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
