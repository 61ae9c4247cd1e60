package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
)

// defaultKeytabs are where Debian's and Fedora's builds of MIT's tools look.
var defaultKeytabs = []string{"/etc/krb5/user/%{euid}/client.keytab", "/var/kerberos/krb5/user/%{euid}/client.keytab"}

// readKeytab returns the user's keys from the client keytab. It returns nil if
// there is no keytab, unless KRB5_CLIENT_KTNAME says that there should be one.
func readKeytab(p *profile, user string) (*credential, error) {
	if name := p.getenv("KRB5_CLIENT_KTNAME"); name != "" {
		return readKeys(p, name, user)
	}
	names := defaultKeytabs
	if name := p.setting("default_client_keytab_name"); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		_, path := splitKind(expand(name))
		if _, err := os.Stat(path); err == nil {
			return readKeys(p, path, user)
		}
	}
	return nil, nil
}

// readKeys returns the newest keys of the first principal in a keytab that is the user.
func readKeys(p *profile, name, user string) (*credential, error) {
	const advice = "check it with klist -k, or name another in KRB5_CLIENT_KTNAME"
	kind, path := splitKind(name)
	if kind != "FILE" && kind != "WRFILE" {
		return nil, &Error{BadFile, fmt.Sprintf("a %s: keytab cannot be read, only a file", kind), advice}
	}
	data, err := files.Read(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{NoTicket, fmt.Sprintf("the keytab %s does not exist", path), advice}
	}
	if err != nil {
		return nil, &Error{BadFile, "the keytab cannot be read: " + fault.Message(err), advice}
	}
	table, err := parseKeytab(data)
	if err != nil || len(table.Entries) == 0 {
		return nil, &Error{BadFile, path + " is empty, is cut short, or is not a keytab", advice}
	}
	found := &credential{keytab: path}
	var newest uint32
	for _, entry := range table.Entries {
		owner := principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}
		if !isUser(p, owner, user) || owner != cmp.Or(found.user, owner) || entry.KVNO < newest {
			continue
		}
		if entry.KVNO > newest {
			found.keys = nil
		}
		newest = entry.KVNO
		found.user = owner
		found.keys = append(found.keys, entry.Key)
	}
	if found.keys == nil {
		return nil, &Error{NoTicket, fmt.Sprintf("the keytab %s has no key for the proxy's user", path), advice}
	}
	return found, nil
}

// parseKeytab drops gokrb5's error, which quotes the file.
func parseKeytab(data []byte) (table *keytab.Keytab, err error) {
	defer contain(&err, errMalformed)
	table = keytab.New()
	if table.Unmarshal(slices.Clip(data)) != nil {
		return nil, errMalformed
	}
	return table, nil
}
