// Package trust reads CA bundles.
package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"

	"github.com/wayout/wayout/internal/files"
)

// marker also finds what pem.Decode would pass over in silence: a block that
// is indented, or glued to the one before by cat.
var marker = regexp.MustCompile(`-----(BEGIN|END) CERTIFICATE-----`)

// Parse returns the certificates in a PEM bundle. It refuses a bundle that has
// none or was cut short, where [x509.CertPool.AppendCertsFromPEM] would keep a
// part. A whole certificate that Go rejects, such as an old root with a
// negative serial number, is left out, since system bundles hold those.
func Parse(bundle []byte) ([]*x509.Certificate, error) {
	bundle, err := files.Decode(bundle)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	rejected := errors.New("no PEM certificate found")
	marks := marker.FindAllIndex(bundle, -1)
	for i := 0; i < len(marks); i += 2 {
		var block *pem.Block
		if i+1 < len(marks) {
			begin, end := marks[i], marks[i+1]
			block, _ = pem.Decode(bytes.Join([][]byte{
				bundle[begin[0]:begin[1]], bytes.Join(bytes.Fields(bundle[begin[1]:end[0]]), nil), bundle[end[0]:end[1]], nil,
			}, []byte("\n")))
		}
		if block == nil || !wholeDER(block.Bytes) {
			return nil, fmt.Errorf("certificate %d is cut short or damaged", i/2+1)
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			rejected = fmt.Errorf("certificate %d: %w", i/2+1, err)
			continue
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, rejected
	}
	return certs, nil
}

// Pool is [Parse] into a pool that holds nothing else.
func Pool(bundle []byte) (*x509.CertPool, error) {
	certs, err := Parse(bundle)
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool, err
}

func wholeDER(der []byte) bool {
	rest, err := asn1.Unmarshal(der, new(asn1.RawValue))
	return err == nil && len(rest) == 0
}
