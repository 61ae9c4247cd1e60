package transport

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/trust"
)

// A bundle is the certificates of one PEM file.
type bundle = []*x509.Certificate

// tlsConfigs holds the TLS settings for both ends, made from one version of each CA file.
type tlsConfigs struct {
	target, proxy *tls.Config
	foreignProxy  *tls.Config // for a resource's own proxy, which Options.ProxyTLS is not meant for
	files         []*bundle   // the version of each of Transport.caFiles
}

// openCAs parses Options.CA, and reads each of Options.CAFiles for the first time.
func (t *Transport) openCAs() (err error) {
	if len(bytes.TrimSpace(t.options.CA)) > 0 {
		t.ca, err = trust.Parse(t.options.CA)
		if err != nil {
			return fmt.Errorf("reading Options.CA: %w", err)
		}
	}
	for _, path := range t.options.CAFiles {
		if path == "" {
			return errors.New("reading a CA file: its path is empty")
		}
		file, err := files.OpenLive(path, trust.Parse, files.Reporter(t.options.OnReloadError, t.options.Logger))
		if err != nil {
			return fmt.Errorf("reading a CA file: %w", err)
		}
		t.caFiles = append(t.caFiles, file)
	}
	return nil
}

// caFilesChanged reports whether a CA file has changed since configs was made.
// It asks every file, since asking is what reads one that is due.
func (t *Transport) caFilesChanged(configs *tlsConfigs) bool {
	changed := false
	for i, file := range t.caFiles {
		changed = file.Recent() != configs.files[i] || changed
	}
	return changed
}

// keepsRoots reports whether the wrapped transport's own roots are kept apart from some extra ones.
func (t *Transport) keepsRoots() bool {
	return !t.options.TrustExtraCAs && t.base.TLSClientConfig != nil && t.base.TLSClientConfig.RootCAs != nil
}

// newTLSConfigs adds the extra roots, from the rules, the options and the files
// as last read, to the TLS settings for targets and for the proxy.
func (t *Transport) newTLSConfigs(current *rules.Rules) *tlsConfigs {
	trusted := current.Settings().TrustedCA
	if t.parent != nil {
		if g := t.parent.currentGeneration(); bytes.Equal(g.table.Rules.Settings().TrustedCA, trusted) {
			return g.tls
		}
	}
	configs := &tlsConfigs{
		target: cmp.Or(t.base.TLSClientConfig, new(tls.Config)).Clone(),
		proxy:  cmp.Or(t.options.ProxyTLS, new(tls.Config)).Clone(),
	}
	given := slices.Clone(t.ca)
	for _, file := range t.caFiles {
		certs := file.Last()
		configs.files = append(configs.files, certs)
		given = append(given, *certs...)
	}
	extra, _ := trust.Parse(trusted) // empty, or checked by Compile
	extra = append(extra, given...)
	if !t.keepsRoots() {
		configs.target.RootCAs = withRoots(configs.target.RootCAs, extra)
	} else if !t.options.KeepRoots {
		configs.target.RootCAs = withRoots(configs.target.RootCAs, given)
	}
	configs.proxy.NextProtos = []string{"http/1.1"}
	configs.foreignProxy = &tls.Config{
		RootCAs: withRoots(nil, extra), NextProtos: configs.proxy.NextProtos, MinVersion: configs.proxy.MinVersion,
	}
	configs.proxy.RootCAs = cmp.Or(configs.proxy.RootCAs, configs.foreignProxy.RootCAs)
	return configs
}

// withRoots returns a pool with extra added. A nil pool is the system's.
func withRoots(pool *x509.CertPool, extra bundle) *x509.CertPool {
	if len(extra) == 0 {
		return pool
	}
	if pool == nil {
		pool, _ = x509.SystemCertPool() // It stays nil in an image with no roots of its own.
	}
	pool = cmp.Or(pool, x509.NewCertPool()).Clone()
	for _, cert := range extra {
		pool.AddCert(cert)
	}
	return pool
}

// targetFor returns the target's TLS settings for a pool that speaks these protocols.
func (configs *tlsConfigs) targetFor(protocols *http.Protocols) *tls.Config {
	c := configs.target.Clone()
	c.NextProtos = slices.DeleteFunc(slices.Clone(c.NextProtos), func(p string) bool { return p == "h2" || p == "http/1.1" })
	if protocols.HTTP2() {
		c.NextProtos = append(c.NextProtos, "h2")
	}
	if protocols.HTTP1() {
		c.NextProtos = append(c.NextProtos, "http/1.1")
	}
	return c
}
