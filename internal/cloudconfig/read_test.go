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
		"base: &b {project_name: p}\nclouds:\n" +
			"  lab: {auth: {<<: *b, username: no, password: 0123, user_id: ~}, region_name: r, cacert: /ca, regions: [r]}",
	} {
		doc, err := Parse(OpenStack.Format, []byte(file))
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
		"[Global]\nserver=g\nuser=u\npassword=0123\ninsecure-flag=1\n" +
			"[VirtualCenter \"a\"]\nuser=own\n[virtualcenter \"b\"]\nserver=host\nport=8443\nsecret-name=s\nsecret-namespace=n",
		"global: {server: g, user: u, password: 0123, insecureFlag: yes}\n" +
			"vcenter: {a: {server: a, user: own}, b: {server: host, port: 8443, secretName: s, secretNamespace: n}}",
	} {
		doc, err := Parse(VSphere.Format, []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		got, err := ReadVSphere(doc)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(VCenter{}, "Path")); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", file, err, diff)
		}
	}
}

func TestDetectNeedsExactlyOneCloudToFit(t *testing.T) {
	for text, want := range map[string]*Cloud{
		`{"aadClientId": "broken`:  Azure,
		"[Global]\nauth-url=x":     OpenStack,
		`[VirtualCenter "a"]`:      VSphere,
		"[p]\naws_access_key_id=x": AWS,
		"clouds: {}\nvcenter: {}":  nil,
		"hello":                    nil,

		"aadMSIDataPlaneIdentityPath: /identity": Azure,
	} {
		if got := Detect([]byte(text)); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestLoginsCarryTheirTLSSettings(t *testing.T) {
	for _, tt := range []struct {
		cloud  *Cloud
		config string
		want   []Login
	}{
		{Azure, "{}", []Login{{}}},
		{OpenStack, "[Global]\nca-file=/ca\ncert-file=/c\nkey-file=/k\ntls-insecure=yes",
			[]Login{{TLS: TLS{CAs: []PEM{{Path: "/ca"}}, Cert: PEM{Path: "/c"}, Key: PEM{Path: "/k"}}}}},
		{OpenStack, "clouds: {lab: {cacert: ~/ca, key: '-----BEGIN k', verify: false}}",
			[]Login{{TLS: TLS{Insecure: true, CAs: []PEM{{Path: "/home/ca"}}, Key: PEM{Text: "-----BEGIN k"}}}}},
		{VSphere, "vcenter: {a: {server: h, thumbprint: AB}, b: {server: H, caFile: /ca}}", []Login{
			{Entry: "a", TLS: TLS{Thumbprint: "AB", Host: "h", Port: "443"}},
			{Entry: "b", Repeats: "a", TLS: TLS{CAs: []PEM{{Path: "/ca"}}, Host: "H", Port: "443"}},
		}},
	} {
		got, problem := tt.cloud.Logins([]byte(tt.config), LoginOptions{Home: "/home"})
		ignoreAdvice := cmpopts.IgnoreFields(TLS{}, "CAAdvice", "ThumbprintAdvice", "ProxiedThumbprintAdvice", "ThumbprintOnlyNote")
		diff := cmp.Diff(tt.want, got, ignoreAdvice)
		if problem != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", tt.config, problem, diff)
		}
	}
}
