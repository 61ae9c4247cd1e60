package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
)

// decodeTidy is a faster [decodeAny] for the form in which systems keep their roots:
// sound PEM certificates, with at most empty lines and comments between them.
// It reports false for anything else.
func (c Cache) decodeTidy(data []byte) (certs []*x509.Certificate, ok bool) {
	var der []byte
	for len(data) > 0 {
		line, rest, _ := bytes.Cut(data, []byte("\n"))
		data = rest
		if isPlainComment(line) {
			continue
		}
		if string(line) != "-----BEGIN CERTIFICATE-----" {
			return nil, false
		}
		var body []byte
		if body, data, ok = bytes.Cut(data, []byte("-----END CERTIFICATE-----\n")); !ok {
			return nil, false
		}
		var err error
		if der, err = base64.StdEncoding.AppendDecode(der[:0], body); err != nil {
			return nil, false
		}
		cert, ok := c.ParseCertificate(der)
		if !ok {
			return nil, false
		}
		certs = append(certs, cert)
	}
	return certs, len(certs) > 0
}

// isPlainComment reports whether a line is empty, or a comment that hides no line end, marker or DER.
func isPlainComment(line []byte) bool {
	isOdd := func(r rune) bool { return r < ' ' || r == '\uFFFD' || r == '\u2d2d' }
	return len(line) == 0 || line[0] == '#' && !bytes.ContainsFunc(line, isOdd) &&
		!bytes.Contains(line, []byte(`\n`)) && !bytes.Contains(line, []byte(`\r`))
}
