//go:build unix

package sidecar

import (
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// trusted returns the CAs in each form of a directory, by name. The public roots, if they are all there, are "public".
func (p *testPod) trusted(dir string) map[string][]string {
	p.Helper()
	dir, public := p.path(contract.TrustDir, dir), truststore.BuiltInRoots()
	all := map[string][]string{}
	add := func(form string, certs []*x509.Certificate, err error) {
		p.check(err)
		others := slices.DeleteFunc(slices.Clone(certs), func(c *x509.Certificate) bool { return slices.ContainsFunc(public, c.Equal) })
		for _, cert := range others {
			all[form] = append(all[form], cert.Subject.CommonName)
		}
		if len(certs)-len(others) == len(public) {
			all[form] = append(all[form], "public")
		}
		slices.Sort(all[form])
	}
	for _, name := range []string{contract.ExtraFile, contract.RootsFile, contract.RequestsFile} {
		certs, err := trust.ReadBundle(filepath.Join(dir, name))
		add(name, certs, err)
	}
	certs, err := truststore.ReadJavaStore(filepath.Join(dir, contract.JavaFile), "", nil)
	add(contract.JavaFile, certs, err)

	hashed, err := filepath.Glob(filepath.Join(dir, "????????.[0-9]"))
	certs = nil
	for _, path := range hashed {
		one, err := trust.ReadBundle(path)
		p.check(err)
		certs = append(certs, one...)
	}
	add("hashed", certs, err)
	return all
}

func (p *testPod) expectTrust(dir, extra string, own ...string) {
	p.Helper()
	roots := slices.Sorted(slices.Values(append(own, extra, "public")))
	p.expect(dir, p.trusted(dir), map[string][]string{
		contract.ExtraFile: {extra}, contract.RootsFile: roots, contract.JavaFile: roots, "hashed": roots,
		contract.RequestsFile: append([]string{"cluster"}, roots...),
	})
}

func TestMakesAndFollowsTheTrustFiles(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	p := newPod(t)
	ca := func(name string) string { return string(simnet.NewCA(name).PEM) }
	certs, err := trust.Parse([]byte(ca("java")))
	p.check(err)
	store, err := truststore.JavaStore(certs)
	p.check(err)
	p.spec.Trust = map[string][]string{
		"plain": nil,
		"own":   {"/own/0/bundle", "/own/0/cacerts", "/own/0/absent", "/own/0/damaged", "/own/1"},
	}
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: `{"format":1}`, contract.CAKey: ca("corp")})
	p.mount(contract.ClusterDir, secret{contract.ClusterCAFile: ca("cluster")})
	p.mount("/own/0", secret{"bundle": ca("file"), "cacerts": string(store), "damaged": ca("whole") + ca("cut")[:200]})
	p.mount("/own/1", secret{"a.pem": ca("dir"), "README": "These are ours."})
	p.restart()

	p.expectTrust("plain", "corp")
	p.expectTrust("own", "corp", "file", "java", "whole", "dir")
	p.expectLogged("cannot use", 1)
	p.expectLogged("certificate 2 is cut short", 1)
	wgetrc, _ := os.ReadFile(p.path(contract.TrustDir, "own", contract.WgetFile))
	p.expect("wgetrc", string(wgetrc), "ca_certificate = /etc/wayout/ca/roots.pem\n")
	p.check(filepath.Walk(p.path(contract.TrustDir, "own"), func(path string, info fs.FileInfo, err error) error {
		p.expect(path, info.Mode().Perm(), map[bool]fs.FileMode{true: 0o755, false: 0o644}[info.IsDir()])
		return err
	}))

	mounted, err := os.Stat(p.path(contract.TrustDir, "own"))
	p.check(err)
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: `{"format":1}`, contract.CAKey: ca("renewed")})
	p.mount("/own/0", secret{"bundle": "junk", "cacerts": string(store)})
	p.mount("/own/1", secret{"b.pem": ca("later")})
	p.expectTrust("plain", "renewed")
	p.expectTrust("own", "renewed", "file", "java", "later")
	after, err := os.Stat(p.path(contract.TrustDir, "own"))
	p.check(err)
	p.expect("the directory is the one that was mounted", os.SameFile(mounted, after), true)
}

func TestSaysWhatAJavaStoreNeeds(t *testing.T) {
	p := newPod(t)
	certs, err := trust.Parse(simnet.NewCA("java").PEM)
	p.check(err)
	store, err := pkcs12.Modern.EncodeTrustStore(certs, "another")
	p.check(err)
	p.spec.Trust = map[string][]string{"own": {"/own/0/cacerts"}}
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: `{"format":1}`})
	p.mount("/own/0", secret{"cacerts": string(store)})
	p.restart()
	p.expectLogged("have no password or changeit", 1)
}
