package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/trust"
)

// OpenShift fills its bundle with its public roots, well over a hundred, even when no trustedCA
// is named. Those are no CA of the cluster's. A far shorter bundle is not that one, and applies.
const fewestPublicRoots = 32

// addCAs adds the cluster's CAs to the start-up ones. They come from a bundle object if
// there is one, and otherwise from the source's own keys. CAs elsewhere get a warning.
func (r *reader) addCAs(ctx context.Context, got *reading) (err error) {
	from, data, read := got.source.Object, got.keys, r.access.read
	if got.keys == nil && r.options.CABundle.Name == "" {
		read = r.access.readIfAllowed // a role that lacks the source may well lack its bundle
	}
	switch {
	case r.options.CABundle.Name != "":
		from = r.options.CABundle
	case got.source.bundle.Name != "":
		from = got.source.bundle
	}
	if from != got.source.Object {
		if data, err = readData(ctx, from, read); err != nil {
			return err
		}
		if data == nil && from == r.options.CABundle {
			got.missing = append(got.missing, from)
		}
	}
	bundle := proxykeys.CABundle(data)
	got.warning = cmp.Or(got.warning, checkStrayCAs(from, data, from, bundle), checkStrayCAs(got.source.Object, got.keys, from, bundle))
	if strings.TrimSpace(bundle) == "" {
		return nil
	}
	// It is checked alone, so that the start-up CAs cannot make a broken bundle pass.
	cas := []byte(bundle)
	certs, err := trust.Parse(cas)
	if err != nil {
		return fmt.Errorf("the CA bundle in %v: %w", from, err)
	}
	if from == got.source.bundle && got.keys != nil && got.keys[trustedCAKey] == "" && len(certs) >= fewestPublicRoots {
		return nil
	}
	if len(got.config.TrustedCA) > 0 {
		cas = slices.Concat(got.config.TrustedCA, []byte("\n"), cas)
	}
	got.config.TrustedCA = cas
	return nil
}

// likelyCAKey matches the keys that other programs keep CAs under, such as
// trustedCA, additionalTrustBundle and ca-certificates.crt.
var likelyCAKey = regexp.MustCompile(`(?i)^(trusted|additional|extra|proxy|root)?[-_]?(cas?|trust)[-_]?` +
	`(bundle|certs?|certificates?)?(\.(crt|pem|cer))?$`)

// checkStrayCAs returns an error if an object's data seems to hold CAs that the
// bundle from source lacks. They are named and not used, because trust is widened
// only on request, and a new CA restarts the pods that it is injected into.
func checkStrayCAs(object Object, data map[string]string, source Object, bundle string) error {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := strings.TrimSpace(data[key])
		isPEM := strings.Contains(value, "-----BEGIN CERTIFICATE-----") && key != "tls.crt" // that one is an identity
		if (isPEM || strings.TrimSpace(bundle) == "" && likelyCAKey.MatchString(key)) && !strings.Contains(bundle, value) {
			const format = "the settings apply, but CAs under the key %s of %v are not trusted; put them in ca-bundle.crt of %v"
			return fmt.Errorf(format, key, object, source)
		}
	}
	return nil
}
