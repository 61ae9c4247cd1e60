package kerberos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A home is a directory of Kerberos files, and the variables that name them.
type home struct {
	testing.TB
	dir string
	env map[string]string
}

// newHome keeps every look-up away from the machine's own files, and from DNS.
func newHome(t testing.TB) home {
	h := home{t, t.TempDir(), map[string]string{}}
	h.env["KRB5CCNAME"] = filepath.Join(h.dir, "cache")
	h.env["KRB5_CONFIG"] = h.write("krb5.conf", "[libdefaults]\ndefault_realm = CORP.TEST\ndns_lookup_kdc = no\n"+
		"dns_canonicalize_hostname = no\ndefault_client_keytab_name = FILE:$DIR/keytab\n"+
		"[domain_realm]\n.other.test = OTHER.TEST\nincludedir $DIR/conf.d\n")
	return h
}

// write makes a file, with the directory's path in place of $DIR.
func (h home) write(name, text string) string {
	h.Helper()
	path := filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		h.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", h.dir)), 0o600); err != nil {
		h.Fatal(err)
	}
	return path
}

func (h home) getenv(name string) string { return h.env[name] }

func (h home) profile() *profile {
	h.Helper()
	p, err := loadProfile(h.getenv)
	if err != nil {
		h.Fatal(err)
	}
	return p
}

const officeConfig = `# Snippets come first, and so they win.
includedir $DIR/conf.d/
include $DIR/extra

[libdefaults]
    dns_canonicalize_hostname = fallback
    qualify_shortname = ""
    default_realm = CORP.TEST
    default_ccache_name = KEYRING:persistent:%{uid}
;   clockskew = 1

[realms]
 CORP.TEST = {
    kdc = one.corp.test   # the nearest
    auth_to_local_names = {
        kdc = not-a-server
    }
    kdc = tcp/two.corp.test:750
    kdc = [2001:db8::1]
    kdc = https://corp.test/KdcProxy
 }*
 OTHER.TEST =
 {
    kdc = "kdc.other.test"
 }
`

func TestConfigurationIsReadHoweverItWasSaved(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"plain":  func(s string) string { return s },
		"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":    func(s string) string { return "\xef\xbb\xbf" + s },
		"UTF-16": func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
	} {
		h := newHome(t)
		h.write("conf.d/kcm_default_ccache", "[libdefaults]\ndefault_ccache_name = KCM:\n")
		h.write("conf.d/a.rpmsave", "[libdefaults]\ndefault_realm = OLD.TEST\n")
		h.write("extra", "[domain_realm]\n.other.test = OTHER.TEST\n")
		path := h.write("krb5.conf", save(strings.ReplaceAll(officeConfig, "$DIR", h.dir)))
		h.env["KRB5_CONFIG"] = path + ".missing" + string(filepath.ListSeparator) + path
		p := h.profile()
		got := []string{
			p.setting("default_realm"), p.setting("default_ccache_name"), p.realmOfHost("a.b.other.test"), p.clockSkew().String(),
		}
		for _, realm := range []string{"CORP.TEST", "OTHER.TEST"} {
			if p.all("realms", realm, "kdc") == nil {
				t.Fatalf("%s: %s has no KDC", name, realm)
			}
			r, err := findRealm(t.Context(), p, realm)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, r.addresses...)
		}
		want := []string{
			"CORP.TEST", "KCM:", "OTHER.TEST", "5m0s", "one.corp.test:88", "two.corp.test:750", "[2001:db8::1]:88",
			"kdc.other.test:88",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadConfigurationIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"include $DIR/krb5.conf":                    "includes are nested more than 8 deep",
		"include $DIR/gone":                         "gone",
		"[realms]\nA = {\n[libdefaults]":            "lacks a closing brace before line 3",
		"[realms]\nA = B\n}":                        "closes a brace that is not open",
		"[libdefaults]\nnonsense":                   "line 2 of",
		"[libdefaults]\ra = b\r":                    "line ends",
		"[realms]\n" + strings.Repeat("a = {\n", 9): "braces are nested more than 8 deep",
	} {
		h := newHome(t)
		h.write("krb5.conf", text)
		_, err := loadProfile(h.getenv)
		if causeOf(err) != BadFile || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAMissingFileIsNamedIfNoKDCIsKnown(t *testing.T) {
	h := newHome(t)
	mistyped := filepath.Join(h.dir, "krb.conf")
	h.env["KRB5_CONFIG"] += string(filepath.ListSeparator) + mistyped
	if _, err := findRealm(t.Context(), h.profile(), "CORP.TEST"); causeOf(err) != Unreachable || !strings.Contains(err.Error(), mistyped) {
		t.Errorf("got %v, want no KDC and the file's name", err)
	}
}

func TestNamesBecomePrincipals(t *testing.T) {
	p := newHome(t).profile()
	for user, want := range map[string]string{
		"alice": "alice@CORP.TEST", "alice@corp.test": "alice@CORP.TEST", `corp\alice`: "alice@CORP.TEST",
		`other.test\alice`: "alice@OTHER.TEST", `UNKNOWN\alice`: "alice@",
	} {
		if got := parseUser(p, user).String(); got != want {
			t.Errorf("the user %s: got %s, want %s", user, got, want)
		}
	}
	for service, want := range map[string]string{
		"": "HTTP/proxy.corp.test@", "host": "host/proxy.corp.test@", "HTTP@a.other.test": "HTTP/a.other.test@OTHER.TEST",
		"HTTP/a.other.test": "HTTP/a.other.test@OTHER.TEST", "HTTP/a@THIRD.TEST": "HTTP/a@THIRD.TEST",
	} {
		if got := parseService(p, service, "Proxy.Corp.Test.").String(); got != want {
			t.Errorf("the service %q: got %s, want %s", service, got, want)
		}
	}
}

func FuzzConfiguration(f *testing.F) {
	_, sections, _ := strings.Cut(officeConfig, "\n\n")
	f.Add(sections)
	h := newHome(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ReplaceAll(text, "\x00", ""), "include") {
			t.Skip("it could name any file")
		}
		h.TB = t
		h.write("krb5.conf", text)
		p, err := loadProfile(h.getenv)
		if err != nil {
			if causeOf(err) != BadFile {
				t.Errorf("got %v, want a bad file", err)
			}
			return
		}
		for _, r := range p.relations {
			if len(r.path) < 2 || len(r.path) > maxNesting+1 {
				t.Errorf("got the path %q", r.path)
			}
		}
	})
}
