package doctor

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

func (s *setup) vSphereChecks(config []byte) []check {
	doc, err := cloudconfig.Parse(cloudconfig.VSphereFormat, config)
	var all []cloudconfig.VCenter
	if err == nil {
		all, err = cloudconfig.ReadVSphere(doc)
	}
	if err != nil {
		return []check{decided("vsphere", failed(verify.Misconfigured, "the vSphere config cannot be used: "+err.Error(), "correct the file"))}
	}
	type login struct{ server, port, user, password string }
	tried := map[login]string{}
	var checks []check
	for _, v := range all {
		entry := v.Server
		if !v.Global {
			entry = v.Path[len(v.Path)-1]
		}
		name, same := "vsphere "+cloudconfig.Printable(entry), login{strings.ToLower(v.Server), v.Port, v.User, v.Password}
		if first, ok := tried[same]; ok {
			checks = append(checks, decided(name, Result{Status: Skipped, Summary: "the same login as " + first + ", and a second failure would count against the account"}))
			continue
		}
		tried[same] = name
		checks = append(checks, s.vCenterCheck(name, v, func(ctx context.Context, client *http.Client) (verify.Report, error) {
			return verify.VSphere(ctx, client, config, verify.VSphereOptions{Server: entry})
		}))
	}
	return checks
}

// vCenterCheck trusts what govmomi would trust.
func (s *setup) vCenterCheck(name string, v cloudconfig.VCenter, run verifier) check {
	own := &tls.Config{InsecureSkipVerify: v.Insecure}
	if v.CAFile != "" {
		own.RootCAs = x509.NewCertPool()
		if err := addVCenterCAs(own.RootCAs, filepath.SplitList(v.CAFile)); err != nil {
			return decided(name, unusableTLSFile(fmt.Errorf("the config's CA file: %w", err)))
		}
	}
	advice := "the config names its CAs in ca-file (caFile in YAML), and then no others count"
	switch {
	case v.Insecure || v.Thumbprint == "":
	case !s.router.Load().Route(&url.URL{Scheme: "https", Host: net.JoinHostPort(v.Server, v.Port)}).Direct():
		// govmomi checks it in DialTLSContext, which net/http does not call for a tunnel.
		advice = "govmomi ignores the thumbprint behind a proxy, so set ca-file (caFile in YAML), or add the vCenter to NO_PROXY"
	default:
		roots := own.RootCAs
		if roots == nil {
			if roots, _ = x509.SystemCertPool(); roots == nil {
				roots = x509.NewCertPool()
			}
			_ = addVCenterCAs(roots, s.CAFiles) // plan has read them once already
		}
		own.InsecureSkipVerify = true // VerifyConnection does it instead
		own.VerifyConnection = func(state tls.ConnectionState) error { return verifyVCenter(state.PeerCertificates, roots, v) }
		advice = "once you know that this certificate is the vCenter's, set thumbprint to exactly the one shown, or set ca-file (caFile in YAML)"
	}
	return withTrustAdvice(s.verifyCheck(name, own, run), v.Insecure, advice)
}

func addVCenterCAs(pool *x509.CertPool, paths []string) error {
	for _, path := range paths {
		bundle, err := files.Read(path, maxFileSize)
		if err != nil {
			return err
		}
		certs, err := trust.Parse(bundle)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, cert := range certs {
			pool.AddCert(cert)
		}
	}
	return nil
}

// verifyVCenter lets a thumbprint make up for an unknown issuer or a wrong
// name, and for nothing else. It is no pin: a chain that verifies needs none.
func verifyVCenter(chain []*x509.Certificate, roots *x509.CertPool, v cloudconfig.VCenter) error {
	options := x509.VerifyOptions{DNSName: v.Server, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) {
		spell := func(sum []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":") }
		short, long := sha1.Sum(chain[0].Raw), sha256.Sum256(chain[0].Raw)
		actual := spell(long[:])
		if len(v.Thumbprint) <= len(spell(short[:])) {
			actual = spell(short[:])
		}
		if v.Thumbprint == actual {
			return nil
		}
		err = errors.New("the config's thumbprint does not match the server's, which is " + actual)
	}
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
