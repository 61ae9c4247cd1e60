package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

func (s *setup) openStackChecks(config []byte) []check {
	const name = "openstack"
	own, err := s.openStackTLS(config)
	if err != nil {
		return []check{decided(name, unusableTLSFile(err))}
	}
	c := s.verifyCheck(name, own, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		return verify.OpenStack(ctx, client, config, verify.OpenStackOptions{Cloud: s.OSCloud, Service: s.Service})
	})
	return []check{withTrustAdvice(c, own.InsecureSkipVerify, "the config names its CAs in ca-file (cacert in clouds.yaml), and then no others count")}
}

// openStackTLS returns the TLS settings that the config gives its consumer.
func (s *setup) openStackTLS(config []byte) (*tls.Config, error) {
	own := new(tls.Config)
	doc, err := cloudconfig.Parse(cloudconfig.OpenStackFormat, config)
	var file cloudconfig.OpenStack
	if err == nil {
		file, err = cloudconfig.ReadOpenStack(doc, s.OSCloud)
	}
	if err != nil {
		return own, nil // verify says what is wrong with it
	}
	var section []string
	for setting, path := range file.Fields {
		if setting == cloudconfig.CAFile {
			section = slices.Clip(path[:len(path)-1])
		}
	}
	get := func(name string) string {
		if value := doc.Get(append(section, name)...); value != nil {
			return fmt.Sprint(value)
		}
		return ""
	}
	cert, key := get("cert"), get("key")
	own.InsecureSkipVerify = slices.Contains([]string{"false", "no", "off"}, strings.ToLower(get("verify")))
	if doc.Format() == (edit.Gcfg{}) {
		cert, key = get("cert-file"), get("key-file")
		own.InsecureSkipVerify = get("tls-insecure") == "true" // the provider compares the text
	}

	if ca := file.Settings[cloudconfig.CAFile]; ca != "" {
		bundle, err := s.openStackPEM(ca)
		if err == nil {
			own.RootCAs, err = trust.Pool(bundle)
		}
		if err != nil {
			return nil, fmt.Errorf("the config's CA file: %w", err)
		}
	}
	if cert != "" && key != "" {
		certPEM, certErr := s.openStackPEM(cert)
		keyPEM, keyErr := s.openStackPEM(key)
		if keyErr != nil {
			keyErr = errors.New("its key cannot be read") // the "path" could be the key itself
		}
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("the config's client certificate: %w", err)
		}
		own.Certificates = []tls.Certificate{pair}
	}
	return own, nil
}

// openStackPEM reads a setting that clouds.yaml lets be a path or the PEM itself.
func (s *setup) openStackPEM(value string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN") {
		return []byte(value), nil
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		value = s.getenv("HOME") + "/" + rest
	}
	return files.Read(value, maxFileSize)
}
