//go:build lab

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/services"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"google.golang.org/grpc/codes"

	"github.com/wayout/wayout/wayouttest"
)

// A lab is the running lab of internal/test/lab, whose module would bring every
// cloud's SDK into this one.
type lab struct{ *testing.T }

// joinLab fails outside the lab, whose addresses must never be dialled from anywhere else.
func joinLab(t *testing.T) lab {
	hosts, _ := os.ReadFile("/etc/hosts")
	if os.Getenv("LAB_DIR") == "" || !strings.Contains(string(hosts), "api.cluster.test") {
		t.Fatal("not inside the lab; see internal/test/lab/README.md")
	}
	return lab{t}
}

func (lab) path(name string) string { return filepath.Join(os.Getenv("LAB_DIR"), name) }

func (l lab) read(name string) string {
	data, err := os.ReadFile(l.path(name))
	must(l.T, err)
	return string(data)
}

func (l lab) get(name string) string {
	match := regexp.MustCompile(`(?m)^LAB_` + name + `=(.*)$`).FindStringSubmatch(l.read("env"))
	if match == nil {
		l.Fatalf("the lab has no %s", name)
	}
	return match[1]
}

func (l lab) run(stdin string, command ...string) string {
	l.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return string(out)
}

// script runs a command of lab.sh.
func (l lab) script(args ...string) {
	l.Helper()
	l.run("", append([]string{"../../internal/test/lab/lab.sh"}, args...)...)
}

func (l lab) kubectl(stdin string, args ...string) string {
	l.Helper()
	kubectl := []string{l.get("KUBECTL"), "--kubeconfig", l.path("kubeconfig-direct"), "--cache-dir", l.path("kubectl-cache")}
	return l.run(stdin, append(kubectl, args...)...)
}

// keystoneAdmin goes through tinyproxy, so that what Squid logs is the driver's.
func (l lab) keystoneAdmin() *gophercloud.ServiceClient {
	l.script("await", "keystone")
	tinyproxy, err := url.Parse(l.get("TINYPROXY"))
	must(l.T, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(l.read("lab-ca.crt")))
	provider, err := openstack.NewClient(l.get("KEYSTONE"))
	must(l.T, err)
	provider.HTTPClient = http.Client{Timeout: time.Minute, Transport: &http.Transport{
		Proxy: http.ProxyURL(tinyproxy), TLSClientConfig: &tls.Config{RootCAs: roots},
	}}
	must(l.T, openstack.Authenticate(l.Context(), provider, gophercloud.AuthOptions{
		Username: l.get("KEYSTONE_USER"), Password: l.get("KEYSTONE_PASSWORD"),
		DomainName: "Default", TenantName: l.get("KEYSTONE_PROJECT"),
	}))
	admin, err := openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	must(l.T, err)
	return admin
}

// offerShares puts a stand-in, which has Keystone check each token, into the catalogue.
func (l lab) offerShares(ca *wayouttest.CA) (*manila, string) {
	admin := l.keystoneAdmin()
	standIn := newManila(func(token string) bool {
		valid, err := tokens.Validate(l.Context(), admin, token)
		return valid && err == nil
	})
	listener, err := net.Listen("tcp", "192.0.2.2:0") // the client's end of the link to the proxy
	must(l.T, err)
	secure := &tls.Config{Certificates: []tls.Certificate{ca.Issue("192.0.2.2")}}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: standIn}, TLS: secure}
	server.StartTLS()
	l.Cleanup(server.Close)

	service, err := services.Create(l.Context(), admin, services.CreateOpts{Type: "sharev2"}).Extract()
	must(l.T, err)
	l.Cleanup(func() { must(l.T, services.Delete(context.Background(), admin, service.ID).ExtractErr()) }) // with its endpoint
	_, err = endpoints.Create(l.Context(), admin, endpoints.CreateOpts{
		ServiceID: service.ID, Name: "manilav2", Region: "RegionOne", Availability: gophercloud.AvailabilityPublic, URL: server.URL + "/v2",
	}).Extract()
	must(l.T, err)
	return standIn, listener.Addr().String()
}

func TestLabCreatesAVolumeThroughSquid(t *testing.T) {
	l := joinLab(t)
	ca := wayouttest.NewCA("shares")
	standIn, address := l.offerShares(ca)
	o := newOptions(t)
	mountFile(t, o.caFile, l.read("lab-ca.crt")+string(ca.PEM))
	config := fmt.Sprintf("[Global]\nauth-url = %s\nregion = RegionOne\ntenant-name = %s\ndomain-name = Default\n",
		l.get("KEYSTONE"), l.get("KEYSTONE_PROJECT"))
	mountFile(t, o.cloudConfig, config)
	mount(t, o.credsPath, map[string]string{"OS_USERNAME": l.get("KEYSTONE_USER"), "OS_PASSWORD": l.get("KEYSTONE_PASSWORD")})
	secrets := []string{l.get("KEYSTONE_PASSWORD"), l.get("PROXY_PASSWORD")}

	setProxy(t, "")
	d := start(t, o, secrets...)
	err := d.create(t, "pvc-1")
	t.Logf("with no proxy: %v", err)
	wantStatus(t, err, codes.Unavailable, "keystone.test:5000")
	d.stop()

	logged := len(l.read("access.log"))
	setProxy(t, l.get("SQUID"))
	d = start(t, o, secrets...)
	created, err := d.CreateVolume(t.Context(), volume("pvc-1"))
	must(t, err)
	if all := standIn.list(); len(all) != 1 || all[0].ID != created.GetVolume().GetVolumeId() || all[0].Status != "available" {
		t.Errorf("got %v, and the shares are %v", created, all)
	}
	if probe, err := d.Probe(t.Context(), &csi.ProbeRequest{}); !probe.GetReady().GetValue() {
		t.Errorf("Probe gave %v, %v", probe, err)
	}
	d.stop() // Squid logs a tunnel when it closes

	for _, target := range []string{"keystone.test:5000", address} {
		if !eventually(func() bool { return strings.Contains(l.read("access.log")[logged:], "TCP_TUNNEL/200 CONNECT "+target) }) {
			t.Errorf("Squid logged no tunnel to %s", target)
		}
	}
	t.Logf("created %v; Squid's log:\n%s", created.GetVolume(), l.read("access.log")[logged:])
}
