// Package sidecar is what the injection engine and "wayout sidecar" agree on.
//
// All of it is stored in clusters, and an operator's library and the image that it
// names may be of different releases. So no name here changes, a reader passes over
// the fields that it does not know, and [Format] rises only for what an older reader
// would get wrong.
package sidecar

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of [Settings] and [Pod].
const Format = 1

// The relay is the container Name, and runs Program with the argument Command. Its
// postStart hook adds WaitFlag, and ends once the relay listens and has made the trust files.
const (
	Name     = "wayout-relay"
	Program  = "/wayout"
	Command  = "sidecar"
	WaitFlag = "--wait"
)

// DefaultPort is where the relay listens on 127.0.0.1, unless the pod declares that port.
// No registry lists it, and it is below the ranges of node ports and ephemeral ports.
const DefaultPort = 28128

// These are the relay's directories.
const (
	// SettingsDir has the companion Secret. Only SettingsKey is sure to be there.
	SettingsDir = "/etc/wayout/settings"

	// LoginDir, if it exists, has a Secret whose login outranks that of SettingsDir.
	LoginDir = "/etc/wayout/login"

	// StateDir outlasts a restart of the relay, and no other container sees it. It is in
	// memory, and has the count of failed logins and the last good settings and login.
	StateDir = "/var/lib/wayout"

	// TrustDir is where the relay writes the directories of [Pod.Trust].
	TrustDir = "/etc/wayout/trust"

	// ClusterDir has ClusterCAFile, if the cluster publishes it. Where the relay makes a TLS
	// connection, that CA vouches only for the API server and the cluster's names. A mount at this
	// path also keeps the service account's token from the relay.
	ClusterDir    = "/var/run/secrets/kubernetes.io/serviceaccount"
	ClusterCAFile = "ca.crt"
)

// These are keys of the Secrets. The relay takes its login from the first of these that
// has one: [LoginDir], the keys in [SettingsDir], and the proxy's URL.
const (
	SettingsKey = "relay.json"    // the [Settings]
	CAKey       = "ca-bundle.crt" // the extra CAs, as PEM

	UsernameKey = "username"
	PasswordKey = "password"
	Krb5ConfKey = "krb5.conf"
	KeytabKey   = "krb5.keytab"
)

// Settings are those that may change while a pod runs. With no proxy, all goes direct.
type Settings struct {
	Format     int    `json:"format"`
	HTTPProxy  string `json:"httpProxy,omitempty"` // with its login
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	NoProxy    string `json:"noProxy,omitempty"`
}

// PodVariable is the relay's variable that holds the [Pod], as JSON.
const PodVariable = "WAYOUT_POD"

// A Pod is what the relay is told of its own pod.
type Pod struct {
	Format int `json:"format"`
	Port   int `json:"port"`

	// Trust names the directories to make in TrustDir, each with the paths at which
	// the relay finds the bundles that its containers mount over the system's. A path
	// may be a file or a directory, in PEM or a Java store. One that the relay's user cannot
	// read, or a PKCS #12 store whose password is neither empty nor "changeit", is logged and left out.
	Trust map[string][]string `json:"trust,omitempty"`
}

// Each directory of [Pod.Trust] has these files, and the roots under OpenSSL's hashed
// names. "The roots" are the public ones, the extra CAs, and the directory's bundles.
const (
	ExtraFile    = CAKey                // the extra CAs alone
	RootsFile    = "roots.pem"          // the roots
	JavaFile     = "roots.p12"          // the same, for Java
	WgetFile     = "wgetrc"             // names RootsFile in MountDir
	RequestsFile = "requests/roots.pem" // the roots and the cluster's CA; Go reads no subdirectory

	// MountDir is where a container finds its directory.
	MountDir = "/etc/wayout/ca"

	// SystemDirs follows MountDir and a slash in SSL_CERT_DIR, where it lists the directories of
	// systems' roots. It is also a subdirectory, since httpx before 0.28 passes the variable
	// on to OpenSSL only if all of it, taken as one path, exists.
	SystemDirs = ":/etc/ssl/certs:/etc/pki/tls/certs:/etc/pki/ca-trust/extracted/pem/directory-hash"
)

// Decode reads Settings or a Pod. Its errors quote nothing, since there may be a password.
func Decode[T Settings | Pod](data []byte) (value T, err error) {
	var head struct{ Format int }
	switch {
	case json.Unmarshal(data, &head) == nil && head.Format > Format:
		return value, fmt.Errorf("it has format %d, and this release reads format %d; use a newer image", head.Format, Format)
	case head.Format < 1 || json.Unmarshal(data, &value) != nil:
		return value, errors.New("it is damaged")
	}
	return value, nil
}
