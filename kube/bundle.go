package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/trust"
)

// readCABundle returns the cluster's CAs. They come from the bundle object if
// there is one, and otherwise from the settings' own data. The warning names CAs
// that are somewhere else.
func (c *clusterReader) readCABundle(ctx context.Context, settings map[string]string) (pem []byte, warning, err error) {
	source, data := c.settings, settings
	if c.bundle.Name != "" {
		source = c.bundle
		data, err = source.data(ctx, c.api)
		if err != nil && !c.canIgnore(source, err) {
			return nil, nil, err
		}
	}
	bundle := proxykeys.CABundle(data)
	warning = cmp.Or(checkStrayCAs(source, data, source, bundle), checkStrayCAs(c.settings, settings, source, bundle))
	if strings.TrimSpace(bundle) == "" {
		return nil, warning, nil
	}
	// It is checked alone, so that the start-up CAs cannot make a broken bundle pass.
	pem, err = files.Decode([]byte(bundle))
	if err == nil {
		_, err = trust.Parse(pem)
	}
	if err != nil {
		return nil, nil, invalidError{fmt.Errorf("the CA bundle in %v: %w", source, err)}
	}
	return pem, warning, nil
}

// likelyCAKey matches the keys that other programs keep CAs under, such as
// trustedCA, additionalTrustBundle and ca-certificates.crt.
var likelyCAKey = regexp.MustCompile(`(?i)^(trusted|additional|extra|proxy|root)?[-_]?(cas?|trust)[-_]?(bundle|certs?|certificates?)?(\.(crt|pem|cer))?$`)

// checkStrayCAs returns an error if an object's data seems to hold CAs that the
// bundle from source lacks. They are named and not used, because trust is widened
// only on request, and a new CA restarts the pods that it is injected into.
func checkStrayCAs(object objectRef, data map[string]string, source objectRef, bundle string) error {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := strings.TrimSpace(data[key])
		isPEM := strings.Contains(value, "-----BEGIN CERTIFICATE-----") && key != "tls.crt" // that one is an identity
		if (isPEM || strings.TrimSpace(bundle) == "" && likelyCAKey.MatchString(key)) && !strings.Contains(bundle, value) {
			return fmt.Errorf("the settings apply, but CAs under the key %s of %v are not trusted; put them in ca-bundle.crt of %v", key, object, source)
		}
	}
	return nil
}
