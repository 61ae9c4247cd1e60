//go:build unix

package sidecar

import (
	"log"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/simnet"
)

func keytabOf(t *testing.T, user string) string {
	table := keytab.New()
	if err := table.AddEntry(user, "CORP.TEST", "hunter2", time.Unix(0, 0), 1, etypeID.RC4_HMAC); err != nil {
		t.Fatal(err)
	}
	data, err := table.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestChoosesTheLogin(t *testing.T) {
	keys := keytabOf(t, "svc")
	for name, c := range map[string]struct {
		settings, login secret
		want, keytab    string
		wantErr         string
	}{
		"the URL's":                {want: "url:hunter2@"},
		"an empty login Secret":    {login: secret{"username": "", "password": "\n"}, want: "url:hunter2@"},
		"the settings' keys":       {settings: secret{"username": "a", "password": "b"}, want: "a:b@"},
		"the login Secret's first": {settings: secret{"username": "a", "password": "b"}, login: secret{"password": "d"}, want: "url:d@"},
		"as echo saves it":         {login: secret{"username": "a\n", "password": "b\n"}, want: "a:b@"},
		"as Notepad saves it":      {login: secret{"username": "\ufeffa \r\n", "password": "\xff\xfeb\x00\r\x00\n\x00"}, want: "a:b@"},
		"as text, not a URL":       {login: secret{"username": `CORP\a`, "password": " %41@/ "}, want: "CORP%5Ca:%20%2541%40%2F%20@"},
		"the settings' keytab":     {settings: secret{"krb5.keytab": keys}, want: "url:hunter2@", keytab: keys},
		"a keytab alone":           {login: secret{"krb5.keytab": keys}, keytab: keys},
		"a keytab and its user":    {login: secret{"krb5.keytab": keys, "username": "svc"}, want: "svc@", keytab: keys},
		"a password over a keytab": {settings: secret{"krb5.keytab": keys}, login: secret{"password": "d"}, want: "url:d@"},
		"a user alone":             {login: secret{"username": "a"}, wantErr: "neither password nor krb5.keytab"},
		"two lines":                {login: secret{"password": "hunter2\nhunter2"}, wantErr: "its key password: it has more than one line"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			data := secret{contract.SettingsKey: settings("http://url:hunter2@127.0.0.1:1", "")}
			maps.Copy(data, c.settings)
			p.mount(contract.SettingsDir, data)
			if c.login != nil {
				p.mount(contract.LoginDir, c.login)
			}
			if c.wantErr != "" {
				err := (&sidecar{root: p.dir, log: log.New(p, "", 0)}).start(t.Context(), p.options())
				if err == nil || !strings.Contains(err.Error(), c.wantErr) || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("got %v, want an error with %q and no password", err, c.wantErr)
				}
				return
			}
			p.restart()
			p.expect("the proxy", p.via("cloud.test"), "http://"+c.want+"127.0.0.1:1")
			got, _ := os.ReadFile(p.login.kerberos.getenv("KRB5_CLIENT_KTNAME"))
			p.expect("the keytab", string(got), c.keytab)
			p.expectLogged("hunter2", 0)
		})
	}
}

func TestFollowsTheSettings(t *testing.T) {
	p := newPod(t)
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: settings("http://127.0.0.1:1", "")})
	p.restart()
	for _, c := range []struct{ settings, want string }{
		{settings("http://127.0.0.1:2", ""), "http://127.0.0.1:2"},
		{settings("http://127.0.0.1:2", ".test"), "direct"},
		{"\ufeff" + settings("127.0.0.1:3", "") + "\r\n", "http://127.0.0.1:3"},
		{`{"format":1}`, "direct"},
	} {
		p.mount(contract.SettingsDir, secret{contract.SettingsKey: c.settings})
		p.expect(c.settings, p.via("cloud.test"), c.want)
	}
	p.expectLogged("every request goes direct", 1)
}

func TestABadUpdateKeepsTheLastGoodEvenAcrossARestart(t *testing.T) {
	ca := string(simnet.NewCA("corp").PEM)
	good := secret{
		contract.SettingsKey: settings("http://a:hunter2@127.0.0.1:1", ""), contract.CAKey: ca,
		contract.KeytabKey: keytabOf(t, "a"), contract.Krb5ConfKey: "[libdefaults]\ndefault_realm = CORP.TEST\n",
	}
	for _, c := range []struct{ key, value, want string }{
		{contract.SettingsKey, "", "relay.json is missing or empty"},
		{contract.SettingsKey, `{"format":1,"httpProxy":"http://a:hunter2@`, "it is damaged"},
		{contract.SettingsKey, `{"format":2}`, "use a newer image"},
		{contract.SettingsKey, settings("ftp://a:hunter2@127.0.0.1:2", ""), `HTTPS_PROXY is not a proxy URL: its scheme "ftp"`},
		{contract.CAKey, ca[:len(ca)/2], "cut short"},
		{contract.KeytabKey, "hunter2", "files: krb5.keytab is empty, is cut short"},
		{contract.Krb5ConfKey, "[realms]\n}", "line 2 of krb5.conf"},
	} {
		t.Run(c.want, func(t *testing.T) {
			p := newPod(t)
			p.mount(contract.SettingsDir, good)
			p.restart()
			bad := maps.Clone(good)
			bad[c.key] = c.value
			p.mount(contract.SettingsDir, bad)
			p.mount(contract.SettingsDir, bad)
			for run := 1; run <= 2; run++ {
				keys, _ := os.ReadFile(p.login.kerberos.getenv("KRB5_CLIENT_KTNAME"))
				conf, _ := os.ReadFile(p.login.kerberos.getenv("KRB5_CONFIG"))
				p.expect("what is in use",
					[]string{p.via("cloud.test"), string(p.router.Load().Config().TrustedCA), string(keys), string(conf)},
					[]string{"http://a:hunter2@127.0.0.1:1", ca, good[contract.KeytabKey], good[contract.Krb5ConfKey]})
				p.expectLogged(c.want, run)
				p.restart()
			}
			p.mount(contract.SettingsDir, good)
			p.expectLogged(" again\n", 1)
			p.expectLogged("hunter2", 0)
		})
	}
}

func TestADamagedCADoesNotHoldBackANewPassword(t *testing.T) {
	p := newPod(t)
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: settings("http://a:old@127.0.0.1:1", "")})
	p.restart()
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: settings("http://a:new@127.0.0.1:1", ""), contract.CAKey: "junk"})
	p.expect("the proxy", p.via("cloud.test"), "http://a:new@127.0.0.1:1")
}

func TestChecksAnHTTPSProxyWithTheExtraCAs(t *testing.T) {
	p, ca := newPod(t), simnet.NewCA("corp")
	addr := (&simnet.Proxy{Network: &p.network, TLS: ca.Server("127.0.0.1")}).Start("proxy.test:3129")
	data := secret{contract.SettingsKey: settings("https://"+addr, "")}
	p.mount(contract.SettingsDir, data)
	p.restart()
	p.expect("reached without the CA", p.reaches(), false)
	data[contract.CAKey] = string(ca.PEM)
	p.mount(contract.SettingsDir, data)
	p.expect("reached with the CA", p.reaches(), true)
}
