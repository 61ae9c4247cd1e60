package proxykeys

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/sidecar"
)

// Kerberos returns the files of a Kerberos login in a Secret's decoded data, by key and
// byte for byte, or nil if there are none. A password can stand in for the keytab.
func Kerberos(source string, data map[string]string, hasPassword bool) (map[string][]byte, error) {
	const confKey, keytabKey = sidecar.Krb5ConfKey, sidecar.KeytabKey
	hasConf := strings.TrimSpace(data[confKey]) != ""
	switch {
	case hasConf && HasKeytab(data):
		return map[string][]byte{confKey: []byte(data[confKey]), keytabKey: []byte(data[keytabKey])}, nil
	case hasConf && hasPassword:
		return map[string][]byte{confKey: []byte(data[confKey])}, nil
	case hasConf:
		return nil, fmt.Errorf("%s has %s, and no %s or %s; a Kerberos login needs one of those too", source, confKey, keytabKey, Password)
	case HasKeytab(data):
		return nil, fmt.Errorf("%s has %s, and no %s; a Kerberos login needs both", source, keytabKey, confKey)
	}
	return nil, nil //nolint:nilnil // A nil map is an empty one.
}

// HasKeytab reports whether decoded data has a Kerberos keytab.
func HasKeytab(data map[string]string) bool { return data[sidecar.KeytabKey] != "" }
