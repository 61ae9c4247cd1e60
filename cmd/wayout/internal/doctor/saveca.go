package doctor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/transport"
)

// saveCACheck saves the unknown CA behind a server's certificate. It takes the
// chain from a handshake that has failed, so no request goes to an unverified server.
func (s *setup) saveCACheck(t *transport.Transport, u *url.URL) check {
	return check{u.Scheme + "://" + u.Host, func(ctx context.Context) Result {
		report, r := s.probe(ctx, t, u, false)
		if report.Err == nil {
			return Result{Status: diagnosis.OK, Code: "ca-already-trusted",
				Summary: fmt.Sprintf("its certificate, issued by %q, is already trusted, so nothing was saved", report.Certificate.Issuer)}
		}
		var unverified *tls.CertificateVerificationError
		if r.Code != string(transport.StageTargetTLS) || !errors.As(report.Err, &unverified) {
			r.Summary = "nothing was saved: " + r.Summary
			return r
		}
		return saveIssuer(s.SaveCA, unverified.UnverifiedCertificates, u.Hostname())
	}}
}

// saveIssuer writes the highest CA of a server's chain to path, if trusting it
// would make the chain verify.
func saveIssuer(path string, chain []*x509.Certificate, host string) Result {
	refuse := func(cause verify.Kind, code, problem, fix string) Result {
		return diagnosis.Fail(cause, code, "nothing was saved: "+problem, fix)
	}
	ca := highestIssuer(chain)
	isRoot := bytes.Equal(ca.RawIssuer, ca.RawSubject) &&
		ca.CheckSignature(ca.SignatureAlgorithm, ca.RawTBSCertificate, ca.Signature) == nil
	if ca == chain[0] && !isRoot {
		return refuse(verify.Untrusted, "ca-not-sent",
			fmt.Sprintf("the certificate of the issuer, %q, is not in the chain that was sent", ca.Issuer),
			"ask the owner of the proxy, or of the server, for that CA's certificate")
	}
	if err := diagnosis.VerifyChain(chain, host, diagnosis.PoolOf(ca)); err != nil {
		return refuse(verify.Untrusted, string(transport.StageTargetTLS), "trusting the issuer would not help: "+err.Error(),
			"check the host's name and this machine's clock, or try another URL")
	}
	if err := createCAFile(path, ca); err != nil {
		return refuse(verify.Misconfigured, "ca-not-written", err.Error(), "name a new file in a directory that this user may write to")
	}
	sum := sha256.Sum256(ca.Raw)
	r := Result{
		Status: diagnosis.OK, Code: "ca-saved",
		Summary: fmt.Sprintf("the certificate of %q is saved in %s, and nothing trusts it yet", ca.Subject, path),
		Facts:   []verify.Fact{{Name: "SHA-256 fingerprint", Value: colonHex(sum[:])}},
		Fix: `anyone on the way could have sent it, so confirm the fingerprint with the proxy's owner; ` +
			`then give the file to --trust (exec, env, inject) or --ca-file, or to a cluster as ca-bundle.crt in the Secret wayout-proxy`,
	}
	if ca == chain[0] {
		r.AddFact("note", "this is the server's own self-signed certificate, so it may be the server's owner who can confirm it")
	}
	if !isRoot {
		r.AddFact("note",
			fmt.Sprintf("this is an intermediate CA, and its issuer, %q, is not in the chain; some clients need that root, so ask for it",
				ca.Issuer))
	}
	return r
}

// highestIssuer follows the signatures up from the server's certificate. A
// certificate that was only sent along is never chosen.
func highestIssuer(chain []*x509.Certificate) *x509.Certificate {
	top, rest := chain[0], slices.Clone(chain[1:])
	for {
		i := slices.IndexFunc(rest, func(c *x509.Certificate) bool {
			return bytes.Equal(top.RawIssuer, c.RawSubject) && top.CheckSignatureFrom(c) == nil
		})
		if i < 0 {
			return top
		}
		top = rest[i]
		rest = slices.Delete(rest, i, i+1)
	}
}

// createCAFile writes a new file. One that holds just this certificate is left as it is.
func createCAFile(path string, ca *x509.Certificate) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		if held, _ := readCertFile(path); len(held) == 1 && held[0].Equal(ca) {
			return nil
		}
		return fmt.Errorf("%s exists, and holds something else", path)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(f, &pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
