package servingcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

const (
	lifetime = 365 * 24 * time.Hour

	// backdate allows for an API server whose clock is behind ours.
	backdate = time.Hour

	// caKey is the Secret's key for the CA, beside the two usual ones.
	caKey = "ca.crt"
)

// A certificate is what the webhook serves, with the CA that signed it.
type certificate struct {
	pair tls.Certificate
	ca   *x509.Certificate
}

// renewAt returns the time at which a third of the certificate's life is left.
func (c *certificate) renewAt() time.Time {
	leaf := c.pair.Leaf
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 3)
}

// parse reads a Secret's data. It refuses whatever an API server would refuse.
func parse(data map[string][]byte) (*certificate, error) {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	cas, err := cert.ParseCertsPEM(data[caKey])
	if err != nil {
		return nil, errors.New(caKey + " holds no certificate")
	}
	roots := x509.NewCertPool()
	roots.AddCert(cas[0])
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: manifests.ServiceHost, Roots: roots})
	if err != nil {
		return nil, err
	}
	return &certificate{pair: pair, ca: cas[0]}, nil
}

// issue returns a Secret's data, with a new CA and a certificate signed by it.
// The CA's key is thrown away, so the CA can never vouch for anything else.
func issue() (map[string][]byte, error) {
	now := time.Now()
	ca := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", manifests.Name, now.Unix())},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: manifests.ServiceHost},
		DNSNames:    []string{manifests.ServiceHost},
		NotBefore:   ca.NotBefore,
		NotAfter:    ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, signer.Public(), signer)
	if err != nil {
		return nil, err
	}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), signer)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		caKey:                   encode(caDER),
		corev1.TLSCertKey:       encode(leafDER),
		corev1.TLSPrivateKeyKey: keyPEM,
	}, nil
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
