// Package trust reads CA bundles, in the forms that people save them in: PEM, DER
// and PKCS #7, or several of those joined by cat.
package trust

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
)

// labels are those of blocks with certificates. They do not tell the form: Windows
// labels PKCS #7 as a CERTIFICATE.
const labels = `(?:TRUSTED\s*|X\.?509\s*)?CERTIFICATE|PKCS ?#?7[A-Z ]*|CMS`

// encodedPEM is how PEM starts once it is in base64 again, as in a kubeconfig.
const encodedPEM = "LS0tLS1CRUdJTi"

var (
	// plainText undoes what editors, mail and JSON do to PEM.
	plainText = strings.NewReplacer("\ufeff", "", "\u200b", "", "\r", "\n", `\r`, "\n", `\n`, "\n", "–", "-", "—", "--")

	// marker also finds what pem.Decode would pass over in silence: a block that is
	// indented, glued to the one before, short of a dash, or cut off in its first line.
	marker = lazyregexp.New(`-- ?(?:(BEGIN|END)\s*(?:` + labels + `) ?-{1,5}|BEGIN[A-Z ]*-*\z)`)

	// unmarked finds base64 that starts a line as a certificate, PKCS #7 or PEM does. It
	// passes over blocks of other kinds, since a request or a CRL starts in the same way.
	unmarked = lazyregexp.New(`(?ms)-BEGIN .*?(?:-END |\z)|^[\pZ\t>]*` +
		`((?:MII..[DTjz]C[BC]|MI[GH].MI[GH]|MII..[AQgw]YJ|MIAGCSqG|` + encodedPEM + `)[\pZ\s>A-Za-z0-9+/]*=*)`)

	// commonName is in nearly every certificate in DER, and in no text.
	commonName = []byte{6, 3, 0x55, 4, 3}

	errBinary = errors.New("no PEM certificate found in its binary part, which is cut short or is neither DER nor PKCS #7")
)

// A Bundle is the content of a file of CAs.
type Bundle struct {
	// Certs are the CAs to trust for TLS servers. See [Unreadable] for some of them.
	Certs []*x509.Certificate

	// Distrusted are those whose OpenSSL trust settings rule out TLS servers.
	Distrusted []*x509.Certificate
}

// Parse returns the CAs in a bundle for a client in Go. It refuses a bundle that has
// none that Go can use, or was cut short, where [x509.CertPool.AppendCertsFromPEM]
// would keep a part.
func Parse(data []byte) ([]*x509.Certificate, error) {
	bundle, err := Decode(data)
	if err = cmp.Or(err, bundle.checkTrustsAny()); err != nil {
		return nil, err
	}
	if len(Readable(bundle.Certs)) == 0 {
		return nil, fmt.Errorf("the certificate %q: %w", bundle.Certs[0].Subject, Unreadable(bundle.Certs[0]))
	}
	return bundle.Certs, nil
}

// Pool is [Parse] into a pool that holds nothing else. It is for a file that another
// library reads too, such as a kubeconfig's, and so refuses what [ParsePlain] does.
func Pool(bundle []byte) (*x509.CertPool, error) {
	certs, err := Parse(bundle)
	if err == nil {
		_, err = ParsePlain(bundle)
	}
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool, err
}

// ParsePlain returns the CAs that other programs find in a bundle, who take only PEM
// as it was first written.
func ParsePlain(data []byte) ([]*x509.Certificate, error) {
	if _, err := Decode(data); err != nil {
		return nil, err
	}
	var blocks []byte
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if isCertificate(block.Bytes) {
			blocks = append(blocks, pem.EncodeToMemory(block)...)
		}
	}
	bundle, err := Decode(blocks)
	if err != nil {
		return nil, errors.New("it is DER, PKCS #7, UTF-16 or PEM with its lines changed, and its readers take only plain PEM")
	}
	return bundle.Certs, bundle.checkTrustsAny()
}

// Decode returns the content of a bundle. Beside an error, that is the part which is whole.
func Decode(data []byte) (Bundle, error) { return Cache(nil).Decode(data) }

// decodeAny is [Decode] for every form.
func decodeAny(data []byte) (Bundle, error) {
	var b Bundle
	data, err := files.Decode(data)
	for len(data) > 0 {
		text := data[:indexDER(data)]
		err = cmp.Or(err, b.addText(text))
		if data = data[len(text):]; len(data) > 0 {
			var ok bool
			if data, ok = b.addDER(data); !ok {
				err = cmp.Or(err, errBinary)
				break
			}
		}
	}
	if err == nil && len(b.Certs)+len(b.Distrusted) == 0 {
		err = errors.New("no PEM certificate found, and it is not DER or PKCS #7 either")
	}
	distrusted := map[string]bool{}
	for _, cert := range b.Distrusted {
		distrusted[string(cert.Raw)] = true
	}
	b.Certs = slices.DeleteFunc(b.Certs, func(cert *x509.Certificate) bool { return distrusted[string(cert.Raw)] })
	return b, err
}

func (b Bundle) checkTrustsAny() error {
	if len(b.Certs) == 0 && len(b.Distrusted) > 0 {
		return fmt.Errorf("the trust settings of the certificate %q do not allow TLS servers, and there is no other to trust",
			b.Distrusted[0].Subject)
	}
	return nil
}

// indexDER returns where a long ASN.1 sequence first starts the data, a line, or what
// follows a marker, or else the data's length. No text in UTF-8 has those two bytes.
func indexDER(data []byte) int {
	for i := range len(data) - 1 {
		if data[i] == 0x30 && data[i+1] >= 0x80 && data[i+1] <= 0x84 && (i == 0 || data[i-1] == '\n' || data[i-1] == '-') {
			return i
		}
	}
	return len(data)
}

// addText adds the blocks of PEM, and any base64 without markers around them.
func (b *Bundle) addText(data []byte) (err error) {
	if bytes.Contains(data, commonName) {
		err = errBinary
	}
	// These are a marker's dashes in UTF-16 read as UTF-8, and the other way round.
	if bytes.Contains(data, []byte("-\x00-\x00-")) || bytes.Contains(data, []byte("\u2d2d\u2d2d")) {
		err = errors.New("it mixes UTF-16 with UTF-8, or is UTF-16 with no byte-order mark; save all of it as UTF-8")
	}
	text := withoutComments(plainText.Replace(string(data)))
	marks := marker.FindAllStringSubmatchIndex(text, -1)
	is := func(i int, word string) bool {
		return i < len(marks) && marks[i][2] >= 0 && text[marks[i][2]:marks[i][3]] == word
	}
	end := 0 // of the last block
	for i, number := 0, 1; i < len(marks); i, number = i+1, number+1 {
		if is(i, "BEGIN") && is(i+1, "END") {
			err = cmp.Or(err, b.addUnmarked(text[end:marks[i][0]]))
			i++
			end = marks[i][1]
			body := strings.TrimRight(text[marks[i-1][1]:marks[i][0]], "-")
			if strings.HasSuffix(text[:marks[i][1]], "-----") && b.addBase64(body) {
				continue
			}
		}
		err = cmp.Or(err, fmt.Errorf("certificate %d is cut short or damaged", number))
		end = marks[i][1]
	}
	return cmp.Or(err, b.addUnmarked(text[end:]))
}

func withoutComments(text string) string {
	var kept strings.Builder
	kept.Grow(len(text))
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// addUnmarked adds the certificates in a text that has no markers of theirs.
func (b *Bundle) addUnmarked(text string) error {
	for _, match := range unmarked.FindAllStringSubmatch(text, -1) {
		switch found := match[1]; {
		case strings.HasPrefix(found, encodedPEM):
			return errors.New("it is PEM that was encoded in base64 once more; decode it first")
		case found != "" && !b.addBase64(found):
			return errors.New("its base64 is cut short or damaged, or lacks the BEGIN and END lines that would part it from other text")
		}
	}
	return nil
}

// addBase64 reports whether text, without its margins, was certificates and nothing else.
func (b *Bundle) addBase64(text string) (ok bool) {
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, ">", " ")), "")
	der, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	for err == nil && len(der) > 0 {
		if der, ok = b.addDER(der); !ok {
			break
		}
	}
	return ok
}
