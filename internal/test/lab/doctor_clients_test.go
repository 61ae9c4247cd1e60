package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
)

// runAlone runs a command with only these variables and a PATH.
func runAlone(env []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=/usr/bin:/bin"}, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// doctorWarnings runs doctor, and returns the clients of each warning by its code.
// It checks that the text never clears a set-up that has one.
func (l Lab) doctorWarnings(env []string, args ...string) map[string][]string {
	l.Helper()
	out, _ := runAlone(env, append([]string{l.Wayout(), "doctor", "--json"}, args...)...)
	var report struct {
		Warnings []struct {
			Code, Fix string
			Clients   []string
		}
	}
	l.Check(json.Unmarshal([]byte(out), &report))
	text, _ := runAlone(env, append([]string{l.Wayout(), "doctor"}, args...)...)
	l.Log(text)
	warnings := map[string][]string{}
	for _, w := range report.Warnings {
		warnings[w.Code] = w.Clients
		if w.Fix == "" || !strings.Contains(text, w.Code) || strings.Contains(text, "No fault found") {
			l.Errorf("%s has no fix, or the text hides it", w.Code)
		}
	}
	return warnings
}

// pythonGet returns the command with which Python 3.13 fetches a URL by a library.
func (l Lab) pythonGet(library, url string) []string {
	code := "import sys, " + library + "; " + library + ".get(sys.argv[1])"
	if library == "urllib" {
		code = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
	}
	return []string{l.Get("CLIENTS") + "/python", "-c", code, url}
}

func TestDoctorWarnsExactlyWhenKubectlFails(t *testing.T) {
	l := Join(t)
	direct, remote := l.Path("kubeconfig-direct"), l.Path("kubeconfig-remote")
	bumpTrusted := strings.Replace(l.Read("kubeconfig-remote"), "cluster-ca.crt", "bump-ca.crt", 1)
	withToken := func(config string) string {
		_, account := l.account()
		return strings.Replace(config, "user: {client", "user: {token: "+account.BearerToken+", client", 1)
	}
	ownProxy := strings.Replace(bumpTrusted, "cluster: {server", "cluster: {proxy-url: '"+l.Get("SQUID_BUMP")+"', server", 1)
	for _, tt := range []struct{ name, kubeconfig, proxy, list, code, kubectl string }{
		{"unlisted", direct, l.Get("SQUID"), "", "api-server-proxied", "Forbidden"},
		{"listed as only wayout reads it", direct, l.Get("SQUID"), "10.*", "api-server-proxied", "Forbidden"},
		{"refused inside TLS", direct, l.Get("SQUID_BUMP"), "", "api-server-proxied", "x509"},
		{"listed", direct, l.Get("SQUID"), "10.0.0.0/8", "", "admin"},
		{"remote", remote, l.Get("SQUID"), "", "", "admin"},
		{"proxy down", remote, "http://proxy.test:1", "", "api-server-unreachable", "refused"},
		{"intercepted", remote, l.Get("SQUID_BUMP"), "", "client-certificate-dropped", "x509"},
		{
			"intercepted and trusted",
			l.tempFile("config", bumpTrusted),
			l.Get("SQUID_BUMP"),
			"",
			"client-certificate-dropped",
			"not enabled in the cluster or you do not have permission",
		},
		{
			"by its own proxy-url",
			l.tempFile("config", ownProxy),
			"",
			"",
			"client-certificate-dropped",
			"not enabled in the cluster or you do not have permission",
		},
		{
			"a token, untrusted",
			l.tempFile("config", withToken(l.Read("kubeconfig-remote"))),
			l.Get("SQUID_BUMP"),
			"",
			"api-server-untrusted",
			"x509",
		},
		{"a token, trusted", l.tempFile("config", withToken(bumpTrusted)), l.Get("SQUID_BUMP"), "", "", "system:serviceaccount"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := Join(t)
			env := []string{"KUBECONFIG=" + tt.kubeconfig, "HOME=" + t.TempDir(), "https_proxy=" + tt.proxy, "no_proxy=" + tt.list}
			out, err := runAlone(env, l.Get("KUBECTL"), "auth", "whoami")
			if (err == nil) != (tt.code == "") || !strings.Contains(out, tt.kubectl) {
				t.Errorf("kubectl: %v, want %q in:\n%s", err, tt.kubectl, out)
			}
			got := l.doctorWarnings(env)
			if len(got) != min(len(tt.code), 1) || tt.code != "" && !slices.Contains(got[tt.code], "kubectl") {
				t.Errorf("got %v, want %q", got, tt.code)
			}
		})
	}
}

func TestDoctorReadsTheUpperCaseForKubectl(t *testing.T) {
	l := Join(t)
	for _, tt := range []struct{ kubeconfig, upper, code string }{
		{"kubeconfig-direct", "NO_PROXY=.corp.test", "api-server-proxied"},
		{"kubeconfig-remote", "HTTPS_PROXY=" + l.Get("SQUID_BUMP"), "client-certificate-dropped"},
		{"kubeconfig-remote", "HTTPS_PROXY=" + l.Get("TINYPROXY"), ""},
	} {
		env := []string{
			"KUBECONFIG=" + l.Path(tt.kubeconfig), "HOME=" + t.TempDir(), "https_proxy=" + l.Get("SQUID"), "no_proxy=10.0.0.0/8",
			tt.upper,
		}
		out, err := runAlone(env, l.Get("KUBECTL"), "auth", "whoami")
		if (err == nil) != (tt.code == "") {
			t.Errorf("%s: kubectl: %v\n%s", tt.upper, err, out)
		}
		if got := l.doctorWarnings(env); len(got) != min(len(tt.code), 1) || tt.code != "" && got[tt.code] == nil {
			t.Errorf("%s: got %v, want %q", tt.upper, got, tt.code)
		}
	}
}

func TestDoctorWarnsOfACAFileThatFailsItsReader(t *testing.T) {
	l := Join(t)
	const url = "https://outside.test/"
	readers := map[string][]string{
		"SSL_CERT_FILE":      l.pythonGet("httpx", url),
		"REQUESTS_CA_BUNDLE": l.pythonGet("requests", url),
		"CURL_CA_BUNDLE":     {"curl", "-fsS", url},
		"GIT_SSL_CAINFO":     {"git", "ls-remote", l.Get("GIT_REPO")},
	}
	good := l.Path("lab-ca.crt")
	for variable, argv := range readers {
		for _, path := range []string{good, l.Path("missing"), l.tempFile("empty", ""), l.tempFile("page", "<html>")} {
			env := []string{"https_proxy=" + l.Get("SQUID"), variable + "=" + path}
			out, err := runAlone(env, argv...)
			warned := l.doctorWarnings(env)["ca-file-unusable"] != nil
			if warned != (path != good) || warned != (err != nil) {
				t.Errorf("%s=%s: warned is %t, and its reader gives %v\n%s", variable, path, warned, err, out)
			}
		}
	}
}

func TestDoctorNamesTheClientsThatDoNotTrustTheProxy(t *testing.T) {
	l := Join(t)
	const url = "https://outside.test/"
	clients := map[string][]string{
		"curl":     {"curl", "-fsS", url},
		"urllib":   l.pythonGet("urllib", url),
		"requests": l.pythonGet("requests", url),
		"httpx":    l.pythonGet("httpx", url),
		"Java": {"java", "-XX:TieredStopAtLevel=1", "-Dhttps.proxyHost=proxy.test", "-Dhttps.proxyPort=3134", l.tempFile("Get.java",
			`class Get { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream().close(); } }`), url},
	}
	ca := l.Path("bump-ca.crt")
	plain, hashed := filepath.Dir(l.tempFile("ca.crt", l.Read("bump-ca.crt"))), filepath.Dir(l.tempFile("ca.crt", l.Read("bump-ca.crt")))
	store := filepath.Join(t.TempDir(), "store")
	for _, argv := range [][]string{
		{"openssl", "rehash", hashed},
		{"keytool", "-importcert", "-noprompt", "-file", ca, "-keystore", store + ".jks", "-storetype", "JKS", "-storepass", "changeit"},
		{"keytool", "-importcert", "-noprompt", "-file", ca, "-keystore", store + ".p12", "-storepass", "changeit"},
	} {
		if out, err := runAlone(nil, argv...); err != nil {
			t.Fatalf("%v: %v\n%s", argv, err, out)
		}
	}
	java := "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" + store
	for name, env := range map[string][]string{
		"a plain directory":  {"SSL_CERT_DIR=" + plain + ":/etc/ssl/certs"},
		"a hashed directory": {"SSL_CERT_DIR=" + hashed, java + ".p12"},
		"OpenSSL's file":     {"SSL_CERT_FILE=" + ca, java + ".jks"},
		"curl's file":        {"SSL_CERT_DIR=" + plain, "CURL_CA_BUNDLE=" + ca},
		"everything": {
			"SSL_CERT_FILE=" + ca,
			"REQUESTS_CA_BUNDLE=" + ca,
			java + ".p12 -Djavax.net.ssl.trustStorePassword=changeit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			env := append(env, "https_proxy="+l.Get("SQUID_MIMIC"))
			var failing []string
			for _, client := range []string{"curl", "urllib", "requests", "httpx", "Java"} {
				if out, err := runAlone(env, clients[client]...); err != nil {
					failing = append(failing, client)
					t.Logf("%s: %s", client, out[max(0, len(out)-200):])
				}
			}
			for _, args := range [][]string{nil, {url}} {
				if diff := cmp.Diff(failing, l.doctorWarnings(env, args...)["ca-not-shared"]); diff != "" {
					t.Errorf("doctor %v (-real +doctor):\n%s", args, diff)
				}
			}
		})
	}
}

// expectStrict checks that Python 3.13 and doctor both refuse a trusted chain, or both accept it.
func (l Lab) expectStrict(env []string, url string, refused bool) {
	l.Helper()
	out, err := runAlone(env, l.pythonGet("urllib", url)...)
	if (err != nil) != refused || refused && !strings.Contains(out, "CERTIFICATE_VERIFY_FAILED") {
		l.Errorf("Python: %v, want refused to be %t\n%s", err, refused, out)
	}
	if warned := l.doctorWarnings(env, url)["chain-not-strict"] != nil; warned != refused {
		l.Errorf("doctor's warning is %t, want %t", warned, refused)
	}
}

func TestDoctorAgreesWithPythonsStrictChecks(t *testing.T) {
	l := Join(t)
	for squid, refused := range map[string]bool{"SQUID_BUMP": true, "SQUID_MIMIC": false} {
		l.expectStrict([]string{"https_proxy=" + l.Get(squid), "SSL_CERT_FILE=" + l.Path("bump-ca.crt")}, "https://outside.test/", refused)
	}

	// crypto/x509 writes none of these by itself.
	var (
		constraints      = asn1.ObjectIdentifier{2, 5, 29, 19}
		looseConstraints = pkix.Extension{Id: constraints, Value: []byte{0x30, 3, 1, 1, 0xff}}
		caConstraints    = pkix.Extension{Id: constraints, Critical: true, Value: looseConstraints.Value}
		onlyPathLength   = pkix.Extension{Id: constraints, Critical: true, Value: []byte{0x30, 3, 2, 1, 0}}
		looseAltName     = pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: []byte{0x30, 6, 0x87, 4, 127, 0, 0, 1}}
	)
	for name, spoil := range map[string]func(ca, leaf *x509.Certificate){
		"sound":                    func(_, _ *x509.Certificate) {},
		"no key usage":             func(ca, _ *x509.Certificate) { ca.KeyUsage = 0 },
		"constraints not critical": func(ca, _ *x509.Certificate) { ca.ExtraExtensions = []pkix.Extension{looseConstraints} },
		"no authority key id":      func(_, leaf *x509.Certificate) { leaf.AuthorityKeyId = nil },
		"a leaf that signs": func(_, leaf *x509.Certificate) {
			leaf.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature
		},
		"a version 1 root":          func(ca, _ *x509.Certificate) { ca.Version = 1 },
		"a leaf with a path length": func(_, leaf *x509.Certificate) { leaf.ExtraExtensions = []pkix.Extension{onlyPathLength} },
		"sound with no subject":     func(_, leaf *x509.Certificate) { leaf.Subject = pkix.Name{} },
		"no subject, and a name that is not critical": func(_, leaf *x509.Certificate) {
			leaf.Subject, leaf.ExtraExtensions = pkix.Name{}, []pkix.Extension{looseAltName}
		},
		"no subject key id": func(ca, _ *x509.Certificate) {
			ca.IsCA, ca.SubjectKeyId, ca.ExtraExtensions = false, nil, []pkix.Extension{caConstraints}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
			l.Check(err)
			leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
			l.Check(err)
			from, until, id := time.Now().Add(-time.Hour), time.Now().Add(time.Hour), []byte{1}
			ca := &x509.Certificate{
				Subject:               pkix.Name{CommonName: "CA"},
				NotBefore:             from,
				NotAfter:              until,
				SubjectKeyId:          id,
				IsCA:                  true,
				BasicConstraintsValid: true,
				KeyUsage:              x509.KeyUsageCertSign,
			}
			leaf := &x509.Certificate{
				Subject:        pkix.Name{CommonName: "server"},
				NotBefore:      from,
				NotAfter:       until,
				AuthorityKeyId: id,
				IPAddresses:    []net.IP{{127, 0, 0, 1}},
			}
			spoil(ca, leaf)
			caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
			l.Check(err)
			if ca.Version == 1 {
				caDER = l.asVersion1(caDER)
			}
			leafDER, err := x509.CreateCertificate(rand.Reader, leaf, &x509.Certificate{Subject: ca.Subject}, leafKey.Public(), key)
			l.Check(err)
			network := new(simnet.Network)
			defer network.Close()
			server := network.Serve("", &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leafDER}, PrivateKey: leafKey}}},
				http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			file := l.tempFile("ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})))
			l.expectStrict([]string{"SSL_CERT_FILE=" + file}, server.URL, !strings.HasPrefix(name, "sound"))
		})
	}
}

// asVersion1 returns a root without its version and extensions. That spoils its
// signature, which no client checks in a root.
func (l Lab) asVersion1(der []byte) []byte {
	var cert struct {
		Fields               []asn1.RawValue
		Algorithm, Signature asn1.RawValue
	}
	_, err := asn1.Unmarshal(der, &cert)
	l.Check(err)
	cert.Fields = cert.Fields[1 : len(cert.Fields)-1]
	der, err = asn1.Marshal(cert)
	l.Check(err)
	return der
}

func TestDoctorSavesTheProxysCA(t *testing.T) {
	l := Join(t)
	file := filepath.Join(t.TempDir(), "ca.pem")
	env, log := []string{"https_proxy=" + l.Get("SQUID_BUMP")}, l.Tail("access.log")
	out, err := runAlone(env, l.Wayout(), "doctor", "--save-ca", file, "https://outside.test/private")
	want, _ := runAlone(nil, "openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", l.Path("bump-ca.crt"))
	_, want, _ = strings.Cut(want, "=")
	if err != nil || want == "" || !strings.Contains(out, want) || strings.Contains(log(), "/private") {
		t.Fatalf("%v, want the fingerprint %s and no request in:\n%s\n%s", err, want, out, log())
	}
	if out, err := runAlone(env, "curl", "-fsS", "--cacert", file, "https://outside.test/"); err != nil {
		t.Errorf("curl with the saved file: %v\n%s", err, out)
	}
	l.diagnose(diagnosis{"nothing trusts it", env, []string{"outside.test"}, "untrusted target-tls", "wayout exec --trust"})

	other := []string{"--save-ca", file + ".other", "outside.test"}
	l.diagnose(diagnosis{"trusted", env, append(other, "--ca-file", file), "", "already trusted"})
	l.diagnose(diagnosis{"not sent", []string{"https_proxy=" + l.Get("SQUID")}, other, "untrusted ca-not-sent", "is not in the chain"})
	if _, err := os.Stat(file + ".other"); err == nil {
		t.Error("a file was saved")
	}
}

func TestDoctorHasNoComplaintUnderExec(t *testing.T) {
	l := Join(t)
	_, account := l.account()
	env, args := l.inPod(account.BearerToken, "cluster-ca.crt")
	if l.doctorWarnings(env, args...)["api-server-proxied"] == nil {
		t.Error("outside exec, the API server is not missed")
	}
	env = append(env, "PATH=/usr/bin:/bin", "https_proxy="+l.Get("SQUID_MIMIC"), "JUJU_CHARM_HTTPS_PROXY="+l.Get("SQUID"),
		"KUBECONFIG="+l.Path("kubeconfig-direct"))
	out, err := runAlone(env,
		append([]string{l.Wayout(), "exec", "--trust", l.Path("bump-ca.crt"), l.Wayout(), "doctor", "outside.test"}, args...)...)
	if err != nil || !strings.HasSuffix(out, "No fault found.\n") || strings.Contains(out, "finding") {
		t.Errorf("%v\n%s", err, out)
	}
}
