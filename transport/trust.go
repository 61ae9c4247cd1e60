package transport

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
)

type (
	bundle = []*x509.Certificate
	caFile = files.Live[bundle]
)

// tlsSettings holds the TLS settings for both ends, made from one version of each CA file.
type tlsSettings struct {
	target, proxy *tls.Config
	files         []*bundle
}

func (t *Transport) openCAs() (err error) {
	if len(bytes.TrimSpace(t.options.CA)) > 0 {
		if t.ca, err = trust.Parse(t.options.CA); err != nil {
			return fmt.Errorf("reading Options.CA: %w", err)
		}
	}
	for _, path := range t.options.CAFiles {
		file, err := files.OpenLive(path, trust.Parse, files.Reporter(t.options.OnReloadError, t.options.Logger))
		if err != nil {
			return fmt.Errorf("reading a CA file: %w", err)
		}
		t.caFiles = append(t.caFiles, file)
	}
	return nil
}

// outdated reports whether a CA file has changed since tr was made.
func (t *Transport) outdated(tr *tlsSettings, fresh bool) bool {
	changed := false
	for i, file := range t.caFiles {
		if fresh {
			file.Fresh()
		}
		changed = file.Recent() != tr.files[i] || changed
	}
	return changed
}

var errRootsKept = errors.New("that this client has a CA of its own, so extra CAs count only with kube's TrustExtraCAs, or without KeepRoots")

// keepsRoots reports whether the extra roots are withheld from targets.
func (t *Transport) keepsRoots() bool {
	return t.options.KeepRoots && t.base.TLSClientConfig != nil && t.base.TLSClientConfig.RootCAs != nil
}

func (t *Transport) newTrust(rules *proxy.Rules) *tlsSettings {
	tr := &tlsSettings{
		target: cmp.Or(t.base.TLSClientConfig, new(tls.Config)).Clone(),
		proxy:  cmp.Or(t.options.ProxyTLS, new(tls.Config)).Clone(),
	}
	extra, _ := trust.Parse(rules.Config().TrustedCA) // empty, or checked by Compile
	extra = append(extra, t.ca...)
	for _, file := range t.caFiles {
		certs := file.Last()
		tr.files, extra = append(tr.files, certs), append(extra, *certs...)
	}
	if !t.keepsRoots() {
		tr.target.RootCAs = withRoots(tr.target.RootCAs, extra)
	}
	if tr.proxy.RootCAs == nil {
		tr.proxy.RootCAs = withRoots(nil, extra)
	}
	tr.proxy.NextProtos = []string{"http/1.1"}
	return tr
}

// withRoots returns a pool with extra added. A nil pool is the system's.
func withRoots(pool *x509.CertPool, extra bundle) *x509.CertPool {
	if len(extra) == 0 {
		return pool
	}
	if pool != nil {
		pool = pool.Clone()
	} else if pool, _ = x509.SystemCertPool(); pool == nil { // an image with no roots of its own
		pool = x509.NewCertPool()
	}
	for _, cert := range extra {
		pool.AddCert(cert)
	}
	return pool
}

// offering returns the target's TLS settings for a pool that speaks these protocols.
func (tr *tlsSettings) offering(h1, h2 bool) *tls.Config {
	c := tr.target.Clone()
	c.NextProtos = slices.DeleteFunc(slices.Clone(c.NextProtos), func(p string) bool { return p == "h2" || p == "http/1.1" })
	if h2 {
		c.NextProtos = append(c.NextProtos, "h2")
	}
	if h1 {
		c.NextProtos = append(c.NextProtos, "http/1.1")
	}
	return c
}
