package doctor

import (
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"strings"
)

var (
	oidKeyUsage         = asn1.ObjectIdentifier{2, 5, 29, 15}
	oidSubjectAltName   = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidBasicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}
	oidAuthorityKeyID   = asn1.ObjectIdentifier{2, 5, 29, 35}
)

// strictWarnings warns of a verified chain that Python 3.13 will refuse,
// whatever it trusts.
func strictWarnings(chain []*x509.Certificate) []Warning {
	faults := strictFaults(chain)
	if len(faults) == 0 {
		return nil
	}
	return []Warning{{
		Code: chainNotStrictCode, Clients: []string{"urllib", "requests", "httpx"},
		Summary: fmt.Sprintf("Python 3.13 and later will refuse the chain from %q even if they trust it: %s",
			chain[len(chain)-1].Subject, strings.Join(faults, "; ")),
		Fix: "ask the owner of the proxy, or of that CA, for certificates that follow RFC 5280, or to exempt the host from interception",
	}}
}

// strictFaults returns what OpenSSL's X509_V_FLAG_X509_STRICT, which Python sets
// from 3.13 on, refuses in a chain that Go has verified. The chain runs from the
// server's certificate to the trusted one. Rules that Go enforces too are left out.
func strictFaults(chain []*x509.Certificate) []string {
	if len(chain) < 2 {
		return nil // OpenSSL exempts a certificate that is itself trusted.
	}
	var faults []string
	for i, cert := range chain {
		name := "the server's certificate"
		if i > 0 {
			name = fmt.Sprintf("the CA %q", cert.Subject)
		}
		hasKeyUsage, _ := findExtension(cert, oidKeyUsage)
		hasAuthorityKeyID, _ := findExtension(cert, oidAuthorityKeyID)
		_, criticalConstraints := findExtension(cert, oidBasicConstraints)
		_, criticalAltName := findExtension(cert, oidSubjectAltName)
		for _, rule := range []struct {
			broken bool
			fault  string
		}{
			{i > 0 && !cert.IsCA, "has no basic constraints"},
			{cert.IsCA && !criticalConstraints, "has basic constraints that are not marked critical"},
			{cert.IsCA && !hasKeyUsage, "has no key usage"},
			{cert.IsCA && len(cert.SubjectKeyId) == 0, "has no subject key identifier"},
			{!cert.IsCA && cert.KeyUsage&x509.KeyUsageCertSign != 0, "may sign certificates, but is no CA"},
			{!cert.IsCA && (cert.MaxPathLen > 0 || cert.MaxPathLenZero), "has a path length, but is no CA"},
			{len(cert.Subject.Names) == 0 && (cert.IsCA || !criticalAltName), "has an empty subject"},
			{i < len(chain)-1 && cert.Version >= 3 && !hasAuthorityKeyID, "has no authority key identifier"},
		} {
			if rule.broken {
				faults = append(faults, name+" "+rule.fault)
			}
		}
	}
	return faults
}

func findExtension(cert *x509.Certificate, id asn1.ObjectIdentifier) (found, critical bool) {
	for _, extension := range cert.Extensions {
		if extension.Id.Equal(id) {
			return true, extension.Critical
		}
	}
	return false, false
}
