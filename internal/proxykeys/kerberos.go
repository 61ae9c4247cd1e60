package proxykeys

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/sidecar"
)

// Kerberos returns the files of a Kerberos login in a Secret's decoded data, by
// key and byte for byte. It returns nil if there are none.
func Kerberos(source string, data map[string]string) (map[string][]byte, error) {
	conf, keytab := data[sidecar.Krb5ConfKey], data[sidecar.KeytabKey]
	hasConf := strings.TrimSpace(conf) != ""
	switch {
	case !hasConf && keytab == "":
		return nil, nil
	case !hasConf:
		return nil, fmt.Errorf("%s has %s, and no %s; a Kerberos login needs both", source, sidecar.KeytabKey, sidecar.Krb5ConfKey)
	case keytab == "":
		return nil, fmt.Errorf("%s has %s, and no %s; a Kerberos login needs both", source, sidecar.Krb5ConfKey, sidecar.KeytabKey)
	}
	return map[string][]byte{sidecar.Krb5ConfKey: []byte(conf), sidecar.KeytabKey: []byte(keytab)}, nil
}
