package cloudconfig

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestOpenStackFormatsReadAlike(t *testing.T) {
	want := map[Setting]string{Username: "no", Password: "0123", ProjectName: "p", Region: "r", CAFile: "/ca"}
	for _, file := range []string{
		"\ufeff[global]\nUsername=no\npassword=old\ntenant-name=p\nregion=r\nca-file=/ca\nuser-id=\n[Global]\npassword=0123",
		"base: &b {project_name: p}\nclouds:\n  lab: {auth: {<<: *b, username: no, password: 0123, user_id: ~}, region_name: r, cacert: /ca, regions: [r]}",
	} {
		doc, err := parse(OpenStack.Format, []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		got, err := ReadOpenStack(doc, "")
		if diff := cmp.Diff(want, got.Settings); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", file, err, diff)
		}
	}
}

func TestVCentersInheritFromTheGlobalSection(t *testing.T) {
	want := []VCenter{
		{Server: "a", Port: "443", User: "own", Password: "0123", Insecure: true, Inherits: true},
		{Server: "host", Port: "8443", Insecure: true, NamesSecret: true},
		{Server: "g", Port: "443", User: "u", Password: "0123", Insecure: true, Global: true},
	}
	for _, file := range []string{
		"[Global]\nserver=g\nuser=u\npassword=0123\ninsecure-flag=1\n[VirtualCenter \"a\"]\nuser=own\n[virtualcenter \"b\"]\nserver=host\nport=8443\nsecret-name=s",
		"global: {server: g, user: u, password: 0123, insecureFlag: yes}\nvcenter: {a: {user: own}, b: {server: host, port: 8443, secretName: s}}",
	} {
		doc, err := parse(VSphere.Format, []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		got, err := ReadVSphere(doc)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(VCenter{}, "Path")); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", file, err, diff)
		}
	}
}
