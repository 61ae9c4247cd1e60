// Package simnet is a simulated network on loopback, with a proxy and a CA.
// Package wayouttest offers a part of it to users. Our own tests use it directly
// for what users do not need, such as SOCKS5, resets, expired certificates, and
// volumes that change under a reader.
//
// Its functions panic where httptest's would, when they cannot listen.
package simnet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// A CA issues certificates that last a day.
type CA struct {
	PEM  []byte
	Pool *x509.CertPool
	root tls.Certificate
}

// NewCA makes a root with this common name.
func NewCA(name string) *CA {
	root := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	ca := &CA{Pool: x509.NewCertPool(), root: root}
	ca.Pool.AddCert(root.Leaf)
	ca.PEM, _ = Encode(root)
	return ca
}

// Issue returns a client and server certificate for names and addresses. The
// first is also its common name.
func (ca *CA) Issue(hosts ...string) tls.Certificate {
	return ca.IssueAt(time.Now(), hosts...)
}

// IssueAt is Issue by a clock that says now.
func (ca *CA) IssueAt(now time.Time, hosts ...string) tls.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}, NotBefore: now}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, &ca.root)
}

// Server returns TLS settings that serve a certificate for hosts.
func (ca *CA) Server(hosts ...string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(hosts...)}}
}

// Encode returns a certificate and its key in PEM.
func Encode(c tls.Certificate) (cert, key []byte) {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))})
}

// issue signs a certificate with a new key. A nil parent makes it self-signed.
func issue(template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
		template.NotBefore = time.Now()
	}
	template.NotAfter = template.NotBefore.Add(24 * time.Hour)
	template.NotBefore = template.NotBefore.Add(-time.Hour)
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("simnet: " + err.Error())
	}
	return value
}
