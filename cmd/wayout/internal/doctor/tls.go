package doctor

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/explain"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

// checkWithTLS runs a verifier with the TLS settings of its config, and adds to
// the result what only those settings can tell.
func (s *setup) checkWithTLS(name string, settings cloudconfig.TLS, run verifier) check {
	own, err := s.loadTLS(settings)
	if r, ok := s.skipUnseen(err); ok {
		return decided(name, r)
	}
	if err != nil {
		return misconfigured(name, err.Error(), "check that the file is mounted at that path, holds PEM, and may be read by this user")
	}
	return check{name, func(ctx context.Context) Result {
		advice := settings.CAAdvice
		var byThumbprint atomic.Bool
		switch {
		case settings.Insecure || settings.Thumbprint == "":
		case s.goesDirect(ctx, net.JoinHostPort(settings.Host, settings.Port)):
			s.acceptThumbprint(own, settings, &byThumbprint)
			advice = settings.ThumbprintAdvice
		default:
			advice = settings.ProxiedThumbprintAdvice
		}
		r := s.verifyCheck(name, own, run).run(ctx)
		if r.Cause == verify.Untrusted {
			r.Fix = joinAdvice(r.Fix, advice)
		}
		if byThumbprint.Load() && settings.ThumbprintOnlyNote != "" {
			r.AddFact("note", settings.ThumbprintOnlyNote)
		}
		if settings.Insecure {
			r.AddFact("note", "the config turns certificate checks off, so anyone on the way can read the credentials")
			r.NotChecked = append(r.NotChecked, "the server's certificate")
		}
		return r
	}}
}

// goesDirect reports whether the checks reach an https server without a proxy.
func (s *setup) goesDirect(ctx context.Context, addr string) bool {
	router := explain.Router{Rules: s.router.Load(), Resolver: s.Route.Resolver, Script: s.script}
	return router.Route(ctx, &url.URL{Scheme: "https", Host: addr}).Decision.Direct()
}

// loadTLS reads the files that a config's TLS settings name.
func (s *setup) loadTLS(settings cloudconfig.TLS) (*tls.Config, error) {
	own := &tls.Config{InsecureSkipVerify: settings.Insecure}
	for _, ca := range settings.CAs {
		own.RootCAs = cmp.Or(own.RootCAs, x509.NewCertPool())
		if err := s.addCAs(own.RootCAs, ca); err != nil {
			return nil, fmt.Errorf("the config's CA file: %w", err)
		}
	}
	if unset := (cloudconfig.PEM{}); settings.Cert == unset || settings.Key == unset {
		return own, nil
	}
	cert, certErr := s.readPEM(settings.Cert)
	key, keyErr := s.readPEM(settings.Key)
	if keyErr != nil {
		keyErr = errors.New("its key cannot be read") // the "path" could be the key itself
	}
	pair, pairErr := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, pairErr); err != nil {
		return nil, fmt.Errorf("the config's client certificate: %w", err)
	}
	own.Certificates = []tls.Certificate{pair}
	return own, nil
}

func (s *setup) readPEM(source cloudconfig.PEM) ([]byte, error) {
	if source.Text != "" {
		return []byte(source.Text), nil
	}
	return files.Read(s.System.Files.Locate(source.Path), maxFileSize)
}

// addCAs adds every certificate of a bundle to pool.
func (s *setup) addCAs(pool *x509.CertPool, source cloudconfig.PEM) error {
	bundle, err := s.readPEM(source)
	if err != nil {
		return err
	}
	certs, err := parsePlain(bundle) // as the cloud's own client reads it
	if err != nil && source.Path != "" {
		return fmt.Errorf("%s: %w", source.Path, err)
	}
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return err
}

// trustingOnly returns TLS settings whose roots are the CAs in a file.
func trustingOnly(path string) (*tls.Config, error) {
	bundle, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	roots, err := trust.Pool(bundle)
	return &tls.Config{RootCAs: roots}, err
}

// acceptThumbprint replaces own's check of the server with verifyWithThumbprint. It
// sets used once a certificate has passed by its thumbprint alone.
func (s *setup) acceptThumbprint(own *tls.Config, settings cloudconfig.TLS, used *atomic.Bool) {
	roots := own.RootCAs
	if roots == nil {
		system, _ := x509.SystemCertPool() // it is nil on a system that has none
		roots = cmp.Or(system, x509.NewCertPool())
		for _, path := range s.CAFiles {
			_ = s.addCAs(roots, cloudconfig.PEM{Path: path}) // plan has read it once already
		}
	}
	own.InsecureSkipVerify = true // VerifyConnection does it instead
	own.VerifyConnection = func(state tls.ConnectionState) error {
		byThumbprint, err := verifyWithThumbprint(state.PeerCertificates, roots, settings)
		if byThumbprint {
			used.Store(true)
		}
		return err
	}
}

// verifyWithThumbprint lets a thumbprint make up for an unknown issuer or a wrong
// name, and for nothing else. It is no pin: a chain that verifies needs none.
func verifyWithThumbprint(chain []*x509.Certificate, roots *x509.CertPool, settings cloudconfig.TLS) (byThumbprint bool, err error) {
	err = diagnosis.VerifyChain(chain, settings.Host, roots)
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) {
		short, long := sha1.Sum(chain[0].Raw), sha256.Sum256(chain[0].Raw)
		actual := colonHex(long[:])
		if len(settings.Thumbprint) <= len(colonHex(short[:])) {
			actual = colonHex(short[:])
		}
		if settings.Thumbprint == actual {
			return true, nil
		}
		err = errors.New("the config's thumbprint does not match the server's, which is " + actual)
	}
	if err != nil {
		return false, &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return false, nil
}

// colonHex writes a fingerprint as OpenSSL and browsers do.
func colonHex(sum []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":") }

// A chainRecorder keeps the last chain that a check has verified.
type chainRecorder struct {
	chain atomic.Pointer[[]*x509.Certificate]
}

// watch returns own, which may be nil, with the recorder attached. Settings that
// bring their own trust are left alone, since they are for one consumer only.
func (c *chainRecorder) watch(own *tls.Config) *tls.Config {
	own = cmp.Or(own.Clone(), new(tls.Config))
	if own.RootCAs == nil && !own.InsecureSkipVerify {
		own.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.VerifiedChains) > 0 {
				c.chain.Store(&state.VerifiedChains[0])
			}
			return nil
		}
	}
	return own
}

func (c *chainRecorder) last() []*x509.Certificate {
	if chain := c.chain.Load(); chain != nil {
		return *chain
	}
	return nil
}
