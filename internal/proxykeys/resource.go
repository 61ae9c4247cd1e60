package proxykeys

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
)

// The keys that a resource's Secret may have for each setting, the first that is set winning.
// Those that end in File are Flux's older names.
var (
	httpKeys  = []string{"http_proxy", "HTTP_PROXY", "httpProxy", addressKey, "all_proxy", "ALL_PROXY"}
	httpsKeys = []string{"https_proxy", "HTTPS_PROXY", "httpsProxy", addressKey, "all_proxy", "ALL_PROXY"}
	listKeys  = []string{"no_proxy", "NO_PROXY", "noProxy"}
	caKeys    = []string{caKey, "caFile"}
	certKeys  = []string{"tls.crt", "certFile"}
	keyKeys   = []string{"tls.key", "keyFile"}

	textKeys     = slices.Concat(httpKeys, httpsKeys, listKeys, certKeys, keyKeys)
	resourceKeys = slices.Concat(textKeys, caKeys, []string{bundleKey, Username, Password, sidecar.KeytabKey})
)

// A Digest stands for some settings. It is as secret as their password.
type Digest [sha256.Size]byte

// DigestOfData covers all that [Resource] reads, and parses nothing.
func DigestOfData(secrets []map[string][]byte) Digest {
	text := append(make([]byte, 0, 1024), "data"...)
	for _, data := range secrets {
		text = binary.AppendUvarint(text, uint64(len(data)))
		for _, key := range slices.Sorted(maps.Keys(data)) {
			text = append(binary.AppendUvarint(text, uint64(len(key))), key...)
			if slices.Contains(resourceKeys, key) {
				sum := sha256.Sum256(data[key])
				text = append(text, sum[:]...)
			}
		}
	}
	return sha256.Sum256(text)
}

// DigestOf is the same for equal settings, however their Secrets spell them.
func DigestOf(r *rules.Resource) Digest {
	h := sha256.New()
	for _, up := range []*rules.Upstream{r.HTTP, r.HTTPS} {
		fmt.Fprintf(h, "proxy %q", fmt.Sprint(cmp.Or(up, new(rules.Upstream)).URL))
	}
	fmt.Fprintf(h, "list %q certificate %x", r.NoProxy, cmp.Or(r.Certificate, new(tls.Certificate)).Certificate)
	for _, ca := range r.CAs {
		h.Write(ca.Raw)
	}
	return Digest(h.Sum(nil))
}

// Resource reads the Secrets that one resource names, and keeps no reference to them. A later
// one's proxy, list or client certificate wins, and CAs add up. Errors quote no value.
func Resource(secrets []map[string][]byte) (*rules.Resource, error) {
	r := new(rules.Resource)
	for i, raw := range secrets {
		s := secret{name: "the Secret", data: map[string]string{}}
		if len(secrets) > 1 {
			s.name = fmt.Sprintf("Secret %d of %d", i+1, len(secrets))
		}
		if err := s.decode(raw); err != nil {
			return nil, err
		}
		if err := cmp.Or(s.readProxies(r), s.readList(r), s.readCAs(r), s.readCertificate(r)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// A secret is one of a resource's Secrets.
type secret struct {
	name string
	data map[string]string
}

// decode fills in the data, and refuses a Secret that sets nothing.
func (s secret) decode(raw map[string][]byte) (err error) {
	keys := slices.Sorted(maps.Keys(raw))
	for _, key := range keys {
		value := raw[key]
		if slices.Contains(textKeys, key) {
			if value, err = files.Decode(value); err != nil {
				return fmt.Errorf("%s of %s: %w", key, s.name, err)
			}
		}
		s.data[key] = string(value)
	}
	const expected = "expected address, httpProxy, httpsProxy, noProxy, ca.crt, or tls.crt with tls.key"
	switch {
	case len(keys) == 0:
		return fmt.Errorf("%s has no data; %s", s.name, expected)
	case s.first(resourceKeys) == "":
		return fmt.Errorf("%s has no setting under its keys %q; %s", s.name, keys, expected)
	case HasKeytab(s.data):
		return fmt.Errorf("%s has %s, but a resource logs in with %s and %s", s.name, sidecar.KeytabKey, Username, Password)
	}
	return nil
}

// first returns the first of keys that has a value, or "".
func (s secret) first(keys []string) string {
	for _, key := range keys {
		if rules.Unquote(s.data[key]) != "" {
			return key
		}
	}
	return ""
}

// readProxies takes a login only from beside its proxy. Alone, the same two keys are
// as likely to be a Git or Helm repository's, which no proxy may see.
func (s secret) readProxies(r *rules.Resource) error {
	httpKey, httpsKey := s.first(httpKeys), s.first(httpsKeys)
	if httpKey+httpsKey == "" {
		if _, ok := s.data[addressKey]; ok {
			return fmt.Errorf("%s of %s is empty", addressKey, s.name)
		}
		if HasLogin(s.data) {
			return fmt.Errorf("%s has %s or %s, and no %s; add that of the proxy which the login is for, "+
				"or leave the two keys out if it is a server's", s.name, Username, Password, addressKey)
		}
		delete(s.data, Username)
		delete(s.data, Password)
	}
	if _, err := environ(s.name, s.data); err != nil {
		return err
	}
	http, httpErr := s.upstream(httpKey, r.HTTP, r.HTTPS)
	https, httpsErr := s.upstream(httpsKey, r.HTTPS, r.HTTP)
	r.HTTP, r.HTTPS = cmp.Or(http, r.HTTP), cmp.Or(https, r.HTTPS)
	return cmp.Or(httpErr, httpsErr)
}

// upstream returns the proxy under a key, with this Secret's login or else an earlier one's for the same proxy.
func (s secret) upstream(key string, earlier ...*rules.Upstream) (*rules.Upstream, error) {
	if key == "" {
		return nil, nil //nolint:nilnil // The scheme keeps the proxy that it had.
	}
	up, err := rules.NamedUpstream("the Secret's "+key, s.data[key])
	if err != nil {
		return nil, fmt.Errorf("%s of %s is not a proxy URL: %w", key, s.name, err)
	}
	if HasLogin(s.data) {
		up.URL.User, err = Login(s.name, s.data, up.URL.User, false)
	}
	for _, other := range earlier {
		if other != nil && rules.SameProxy(other.URL, up.URL) {
			up.URL.User = cmp.Or(up.URL.User, other.URL.User)
		}
	}
	return up, err
}

// Login returns the login in decoded data. inURL, that of the proxy's URL, may supply the user's name.
func Login(source string, data map[string]string, inURL *url.Userinfo, passwordOptional bool) (*url.Userinfo, error) {
	values := map[string]string{}
	for _, key := range []string{Username, Password} {
		text, err := files.Decode([]byte(data[key]))
		if err != nil {
			return nil, fmt.Errorf("%s of %s: %w", key, source, err)
		}
		values[key] = files.TrimLineEnd(string(text))
		if strings.ContainsFunc(values[key], func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return nil, fmt.Errorf("%s of %s has a second line or a control character", key, source)
		}
	}
	user := cmp.Or(values[Username], inURL.Username())
	switch {
	case values[Password] == "" && !passwordOptional:
		return nil, fmt.Errorf("%s has no key password", source)
	case user == "":
		return nil, fmt.Errorf("%s has no key username, and the proxy's URL has no user", source)
	case values[Password] == "":
		return url.User(user), nil
	}
	return url.UserPassword(user, values[Password]), nil
}

func (s secret) readList(r *rules.Resource) error {
	key := s.first(listKeys)
	if key == "" {
		return nil
	}
	r.NoProxy = strings.TrimSpace(s.data[key])
	_, err := rules.Compile(rules.Settings{NoProxy: r.NoProxy, Origin: &rules.Origin{ListVar: key + " of " + s.name}})
	return err
}

func (s secret) readCAs(r *rules.Resource) error {
	for _, key := range []string{s.first([]string{bundleKey}), s.first(caKeys)} {
		if key == "" {
			continue
		}
		certs, err := trust.Parse([]byte(s.data[key]))
		if err != nil {
			return fmt.Errorf("%s of %s: %w", key, s.name, err)
		}
		r.CAs = append(r.CAs, certs...)
	}
	return nil
}

func (s secret) readCertificate(r *rules.Resource) error {
	cert, key := s.first(certKeys), s.first(keyKeys)
	switch {
	case cert == "" && key == "":
		return nil
	case key == "":
		return fmt.Errorf("%s has %s, and no tls.key; a client certificate needs both", s.name, cert)
	case cert == "":
		return fmt.Errorf("%s has %s, and no tls.crt; a client certificate needs both", s.name, key)
	}
	pair, err := keyPair(s.data[cert], s.data[key])
	if err != nil {
		return fmt.Errorf("%s and %s of %s: %w", cert, key, s.name, err)
	}
	r.Certificate = &pair
	return nil
}

// keyPair is [tls.X509KeyPair], which would pass over a damaged part of the chain, and whose errors can quote the key.
func keyPair(cert, key string) (tls.Certificate, error) {
	if _, err := trust.ParsePlain([]byte(cert)); err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	switch block, _ := pem.Decode([]byte(key)); {
	case err == nil:
		return pair, nil
	case block == nil:
		return pair, errors.New("the key is not PEM, or is cut short")
	case strings.Contains(key, "ENCRYPTED"):
		return pair, errors.New("the key has a passphrase; store it without one")
	}
	return pair, errors.New("the key is damaged, or is not the private key of the first certificate")
}
