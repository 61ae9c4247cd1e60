package lab

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/wayout/wayout/wayouttest"
)

const (
	vCenterHost     = "192.0.2.2" // the client's own address, which the proxies can reach
	vCenterUser     = `LAB\csi`
	vCenterPassword = `SECRET-<p&"ss>`
)

// A vCenter is govmomi's simulator. It knows one account, and one more with no role.
type vCenter struct {
	url             *url.URL
	certificate     *x509.Certificate
	logins, logouts atomic.Int32
}

func (l Lab) vCenter(ca *wayouttest.CA) *vCenter {
	model := simulator.VPX()
	model.Machine = 0
	l.Check(model.Create())
	l.Cleanup(model.Remove)
	v := new(vCenter)
	model.Map().Handler = func(ctx *simulator.Context, m *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		switch request := m.Body.(type) {
		case *types.Login:
			v.logins.Add(1)
			if request.UserName == "roleless" {
				return nil, new(types.NoPermission)
			}
		case *types.Logout:
			if ctx.Session != nil {
				v.logouts.Add(1)
			}
		}
		return nil, nil
	}
	model.Service.Listen = &url.URL{Host: vCenterHost + ":0", User: url.UserPassword(vCenterUser, vCenterPassword)}
	model.Service.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(vCenterHost)}}
	server := model.Service.NewServer()
	l.Cleanup(server.Close)
	v.url, v.certificate = server.URL, server.Certificate()
	return v
}

func TestDoctorOnVSphere(t *testing.T) {
	l := Join(t)
	ca := wayouttest.NewCA("VMCA")
	first, second := l.vCenter(ca), l.vCenter(ca)
	caFile := l.tempFile("ca.pem", string(ca.PEM))
	args := func(text string) []string {
		return []string{"--cloud", "vsphere", "--cloud-config-file-path", l.tempFile("vsphere.conf", text)}
	}
	conf := func(lines ...string) []string {
		return args(fmt.Sprintf("[Global]\nuser = %q\npassword = %q\nport = %s\n[VirtualCenter %q]\n%s\n",
			vCenterUser, vCenterPassword, first.url.Port(), vCenterHost, strings.Join(lines, "\n")))
	}
	pair := func(port, password string) []string {
		return args(fmt.Sprintf("global: {user: %q, password: %q, caFile: %q}\nvcenter:\n  a: {server: %s, port: %s}\n  b: {server: "+
			"%[4]s, port: %[6]s, password: %[7]q}\n",
			vCenterUser, vCenterPassword, caFile, vCenterHost, first.url.Port(), port, password))
	}
	trusted, sha1, sha256 := "ca-file = "+caFile, soap.ThumbprintSHA1(first.certificate), soap.ThumbprintSHA256(first.certificate)
	squid, accepted := []string{"https_proxy=" + l.Get("SQUID")}, "accepts us as "+vCenterUser

	for _, c := range []struct {
		diagnosis
		logins, logouts int32
	}{
		{diagnosis{"CA file", nil, conf(trusted), "", accepted}, 1, 1},
		{diagnosis{"through Squid", squid, conf(trusted), "", accepted}, 1, 1},
		{diagnosis{"SHA-1 thumbprint", nil, conf("thumbprint = " + sha1), "", accepted}, 1, 1},
		{diagnosis{"SHA-256 thumbprint", nil, conf("thumbprint = " + sha256), "", accepted}, 1, 1},
		{diagnosis{"stale thumbprint beside a good CA", nil, conf(trusted, "thumbprint = AA:BB"), "", accepted}, 1, 1},
		{diagnosis{"insecure", nil, conf("insecure-flag = 1"), "", "certificate checks off"}, 1, 1},
		{diagnosis{"two vCenters", nil, pair(second.url.Port(), vCenterPassword), "", "vsphere b: https://" + second.url.Host}, 2, 2},
		{diagnosis{"one vCenter twice", nil, pair(first.url.Port(), vCenterPassword), "", "the same login as vsphere a"}, 1, 1},
		{
			diagnosis{
				"credentials in a Secret",
				nil,
				conf(trusted, "secret-name = vsphere-creds", "secret-namespace = kube-system"),
				"",
				"no login was tried",
			},
			0,
			0,
		},

		{diagnosis{"wrong password", nil, conf(trusted, "password = SECRET-wrong"), "rejected InvalidLogin", "locked account"}, 1, 0},
		{diagnosis{"no role", nil, conf(trusted, "user = roleless"), "rejected NoPermission", "the password is right"}, 1, 0},
		{
			diagnosis{
				"one of two is wrong",
				nil,
				pair(second.url.Port(), "SECRET-wrong"),
				"rejected InvalidLogin",
				"First cause: vsphere b",
			},
			2,
			1,
		},
		{diagnosis{"no CA", nil, conf(), "untrusted target-tls", "VMCA"}, 0, 0},
		{
			diagnosis{
				"another's thumbprint",
				nil,
				conf("thumbprint = " + soap.ThumbprintSHA1(second.certificate)),
				"untrusted target-tls",
				sha1,
			},
			0,
			0,
		},
		{diagnosis{"thumbprint in lower case", nil, conf("thumbprint = " + strings.ToLower(sha256)), "untrusted target-tls", sha256}, 0, 0},
		{
			diagnosis{
				"thumbprint behind a proxy",
				squid,
				conf("thumbprint = " + sha1),
				"untrusted target-tls",
				"ignores the thumbprint behind a proxy",
			},
			0,
			0,
		},
		{diagnosis{"closed port", nil, conf(trusted, "port = 1"), "unreachable dial", "refused"}, 0, 0},
		{diagnosis{"CA file not mounted", nil, conf("ca-file = " + l.Path("missing.crt")), "misconfigured", "missing.crt"}, 0, 0},
		{diagnosis{"config that does not parse", nil, conf(`password = "SECRET-open`), "misconfigured", "line"}, 0, 0},
	} {
		l.diagnose(c.diagnosis) // two runs
		logins, logouts := first.logins.Swap(0)+second.logins.Swap(0), first.logouts.Swap(0)+second.logouts.Swap(0)
		if logins != 2*c.logins || logouts != 2*c.logouts {
			t.Errorf("%s: %d logins and %d logouts in two runs, want %d and %d in each", c.name, logins, logouts, c.logins, c.logouts)
		}
	}
}

// Doctor copies these habits, so it must change if they do.
func TestGovmomiTakesAThumbprintOnlyExactAndDirect(t *testing.T) {
	l := Join(t)
	v := l.vCenter(wayouttest.NewCA("VMCA"))
	squid, err := url.Parse(l.Get("SQUID"))
	l.Check(err)
	right := soap.ThumbprintSHA256(v.certificate)
	for _, c := range []struct {
		thumbprint string
		proxy      *url.URL
		want       string
	}{
		{right, nil, "<nil>"},
		{strings.ToLower(right), nil, "thumbprint does not match"},
		{right, squid, "unknown authority"},
	} {
		client := soap.NewClient(v.url, false)
		client.DefaultTransport().Proxy = http.ProxyURL(c.proxy)
		client.SetThumbprint(v.url.Host, c.thumbprint)
		if _, err := vim25.NewClient(t.Context(), client); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, proxied %t: got %v, want %s", c.thumbprint, c.proxy != nil, err, c.want)
		}
		client.CloseIdleConnections()
	}
}
