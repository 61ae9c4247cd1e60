package doctor

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACertificateIsTheOnlyLoginAsClientGoDecides(t *testing.T) {
	for user, want := range map[string]bool{
		"client-certificate: c":                           true,
		"client-certificate-data: c, exec: {command: x}":  true,
		"client-certificate: c, token: t":                 false,
		"client-certificate: c, tokenFile: t":             false,
		"client-certificate: c, username: u":              false,
		"client-certificate: c, auth-provider: {name: x}": false,
		"exec: {command: x}":                              false,
	} {
		path := filepath.Join(t.TempDir(), "config")
		text := "{current-context: c, contexts: [{name: c, context: {user: u}}], users: [{name: u, user: {" + user + "}}]}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, got, err := readKubeconfig([]string{path}); err != nil || got.needsCertificate() != want {
			t.Errorf("%s: got %t, %v; want %t", user, got.needsCertificate(), err, want)
		}
	}
}
