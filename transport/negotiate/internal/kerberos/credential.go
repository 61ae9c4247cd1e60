package kerberos

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	adviceNoTicket = "run kinit, name a keytab in KRB5_CLIENT_KTNAME, or give the proxy's user as user@REALM, with a password"
	adviceNoRealm  = "write the user as user@REALM, with %40 for the @ in a URL, or run kinit"
)

// A credential proves who the user is. It has a ticket, keys or a password.
type credential struct {
	user     principal
	tgt      *ticket
	keys     []types.EncryptionKey
	keytab   string // the file that the keys came from
	password string

	enterprise bool        // the user's name is a sign-in name, which the KDC looks up
	namesake   *credential // a ticket or keys under the part of a sign-in name before its @
}

// A fingerprint changes whenever a credential is renewed or rotated.
type fingerprint [sha256.Size]byte

func (c *credential) fingerprint() fingerprint {
	var session []byte
	if c.tgt != nil {
		session = c.tgt.key.KeyValue
	}
	if c.namesake != nil {
		session = fmt.Append(session, c.namesake.fingerprint())
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %x %v %q", c.user, session, c.keys, c.password))
}

// findCredential returns the first that belongs to the login's user of a cached
// ticket, a keytab and the login's password. A ticket in its last minute comes last.
func findCredential(p *profile, login Login) (*credential, error) {
	named := parseUser(p, login.User)
	usablePassword := login.Password != "" && named.name != "" && (named.realm != "" || isBareName(login.User))
	if login.PasswordOnly && usablePassword {
		return &credential{user: named, password: login.Password}, nil
	}
	if login.PasswordOnly {
		return nil, &Error{NoTicket, "the program's Kerberos login does not serve a resource's own proxy or user",
			"give the resource's Secret a username, as user@REALM, and a password"}
	}
	tgt, cacheErr := readCache(p)
	if cacheErr == nil && !isUser(p, tgt.client, login.User) {
		problem := fmt.Sprintf("the Kerberos ticket belongs to %s, who is not the proxy's user", tgt.client)
		cacheErr = &Error{NoTicket, problem, "run kinit as that user, or give the proxy no user"}
	}
	if cacheErr == nil && time.Until(tgt.end) > time.Minute {
		return &credential{user: tgt.client, tgt: tgt}, nil
	}
	keys, keytabErr := readKeytab(p, login.User)
	if keys != nil {
		return keys, nil
	}
	var namesake *credential
	if isSignInName(p, login.User) && named.name != "" && !strings.Contains(named.name, "@") {
		namesake, _ = findCredential(p, Login{User: named.name}) // There may be none.
	}
	switch {
	case usablePassword:
		return &credential{user: named, password: login.Password, namesake: namesake}, nil
	case namesake != nil:
		return namesake, nil
	case cacheErr == nil && time.Now().Before(tgt.end):
		return &credential{user: tgt.client, tgt: tgt}, nil
	case keytabErr != nil:
		return nil, keytabErr
	case cacheErr == nil:
		return nil, &Error{
			Expired, fmt.Sprintf("the Kerberos ticket of %s expired at %s", tgt.client, tgt.end.Format(time.RFC3339)),
			"run kinit",
		}
	case login.Password != "":
		return nil, &Error{NoTicket, "the proxy's user has no Kerberos ticket, and no known realm", adviceNoRealm}
	}
	return nil, cacheErr
}

// splitKind splits a name such as FILE:/path. A bare path is a FILE, even with
// a drive letter.
func splitKind(name string) (kind, rest string) {
	kind, rest, ok := strings.Cut(name, ":")
	if !ok || len(kind) < 2 || strings.Contains(kind, "/") {
		return "FILE", name
	}
	return kind, rest
}

// expand fills in the parameters that krb5.conf allows in a path.
func expand(path string) string {
	uid := strconv.Itoa(os.Getuid())
	pairs := []string{"%{uid}", uid, "%{USERID}", uid, "%{euid}", strconv.Itoa(os.Geteuid()), "%{TEMP}", os.TempDir(), "%{null}", ""}
	if strings.Contains(path, "%{username}") {
		if current, err := user.Current(); err == nil {
			pairs = append(pairs, "%{username}", current.Username)
		}
	}
	return strings.NewReplacer(pairs...).Replace(path)
}
