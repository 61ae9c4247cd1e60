package doctor

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// The lab holds the warnings equal to what the real clients do.

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func certsOf(t *testing.T, ca *simnet.CA) []*x509.Certificate {
	t.Helper()
	certs, err := trust.Parse(ca.PEM)
	if err != nil {
		t.Fatal(err)
	}
	return certs
}

func TestUnusableCAFilesAreNamed(t *testing.T) {
	ca := simnet.NewCA("CA")
	made, err := truststore.Files(certsOf(t, ca))
	if err != nil {
		t.Fatal(err)
	}
	good, empty := tempFile(t, string(ca.PEM)), tempFile(t, "")
	const java = "JAVA_TOOL_OPTIONS=-Xmx1g -Djavax.net.ssl.trustStore="
	for variable, want := range map[string]string{
		"SSL_CERT_FILE=":                                      "",
		"SSL_CERT_FILE=" + good:                               "",
		"SSL_CERT_FILE=" + empty:                              "is empty",
		"SSL_CERT_FILE=" + t.TempDir():                        "is a directory",
		"NODE_EXTRA_CA_CERTS=" + good + ".gone":               ".gone",
		"PIP_CERT=" + tempFile(t, "text"):                     "no PEM certificate",
		"CURL_CA_BUNDLE=" + tempFile(t, "\xff\xfe-\x00"):      "UTF-16",
		"REQUESTS_CA_BUNDLE=" + filepath.Dir(good):            "has no certificate",
		"SSL_CERT_DIR=" + filepath.Dir(good):                  "",
		"SSL_CERT_DIR=" + filepath.Dir(empty):                 "has no certificate",
		java + tempFile(t, string(made[truststore.JavaFile])): "",
		java + "NONE": "",
		java + empty:  "is empty",
		java + good:   "neither a JKS",
		java + tempFile(t, "\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x00"): "holds no certificate",
	} {
		got := caFileWarnings([]string{variable}, containerfiles.View{})
		if len(got) != min(len(want), 1) || want != "" && !strings.Contains(got[0].Summary, want) {
			t.Errorf("%s: got %v, want %q", variable, got, want)
		}
	}
}

func TestWhatWayoutWritesGetsNoComplaint(t *testing.T) {
	rules, err := proxy.Config{
		HTTPProxy:  "p.test:1",
		HTTPSProxy: "p.test:1",
		NoProxy:    ".svc,192.0.2.0/30,a.test:80,2001:db8::1,b.test,*.c.test",
		APIServer:  "192.0.2.9:443",
	}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for _, runtime := range dialect.Runtimes() {
		translation, err := dialect.Translate(runtime, rules, dialect.Options{})
		if err != nil {
			t.Fatal(err)
		}
		env := append(translation.Environ(), "KUBERNETES_SERVICE_HOST=192.0.2.9")
		report := Run(t.Context(), Options{Environ: env, ServiceAccountDir: t.TempDir(), Timeout: time.Minute}, func(Result) {})
		if len(report.Warnings)+len(report.Checks[0].Facts) > 0 {
			t.Errorf("%s: got %+v", runtime, report)
		}
	}
	byHand := Run(t.Context(), Options{Environ: []string{"https_proxy=p.test:1", "no_proxy=[::1]"}, Timeout: time.Minute}, func(Result) {})
	if len(byHand.Checks[0].Facts) != 1 {
		t.Errorf("brackets that a user wrote get %v", byHand.Checks[0].Facts)
	}
}

func TestKubeconfigsAreJoinedAsKubectlDoes(t *testing.T) {
	first := tempFile(t,
		"current-context: c\r\nclusters: [{name: k, cluster: {server: 'https://u:p@first.test/path', certificate-authority: ca}}]")
	second := tempFile(t, `{"current-context": "other", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
 "clusters": [{"name": "k", "cluster": {"server": "https://second.test"}}],
 "users": [{"name": "u", "user": {"client-certificate-data": "eA=="}}]}`)
	cluster, user, err := readKubeconfig([]string{first + ".gone", "", first, second})
	if err != nil {
		t.Fatal(err)
	}
	if cluster.url().String() != "https://first.test" || cluster.CAFile != filepath.Join(filepath.Dir(first), "ca") ||
		!user.needsCertificate() {
		t.Errorf("got %+v and %+v", cluster, user)
	}
	if _, _, err := readKubeconfig([]string{tempFile(t, "users: SECRET")}); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v, want an error that quotes nothing", err)
	}
}

func TestSaveCA(t *testing.T) {
	ca, stranger := simnet.NewCA("CA"), simnet.NewCA("CA")
	with := func(leaf tls.Certificate, cas ...*simnet.CA) tls.Certificate {
		for _, ca := range cas {
			leaf.Certificate = append(slices.Clip(leaf.Certificate), certsOf(t, ca)[0].Raw)
		}
		return leaf
	}
	leaf := ca.Issue("127.0.0.1")
	type outcome struct{ Code, File string }
	for name, tt := range map[string]struct {
		chain  tls.Certificate
		before string
		want   outcome
	}{
		"new":               {with(leaf, ca), "", outcome{"ca-saved", string(ca.PEM)}},
		"beside a namesake": {with(leaf, stranger, ca, stranger), "", outcome{"ca-saved", string(ca.PEM)}},
		"again":             {with(leaf, ca), "# kept\n" + string(ca.PEM), outcome{"ca-saved", "# kept\n" + string(ca.PEM)}},
		"another file":      {with(leaf, ca), string(stranger.PEM), outcome{"ca-not-written", string(stranger.PEM)}},
		"not sent":          {leaf, "", outcome{"ca-not-sent", ""}},
		"only a namesake":   {with(leaf, stranger), "", outcome{"ca-not-sent", ""}},
		"the wrong name":    {with(ca.Issue("other.test"), ca), "", outcome{"target-tls", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			network := new(simnet.Network)
			defer network.Close()
			var requested atomic.Bool
			server := network.Serve("", &tls.Config{Certificates: []tls.Certificate{tt.chain}},
				http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requested.Store(true) }))
			path := filepath.Join(t.TempDir(), "ca.pem")
			if tt.before != "" {
				path = tempFile(t, tt.before)
			}
			u := &url.URL{Scheme: "https", User: url.UserPassword("u", "p"), Host: server.Listener.Addr().String()}
			report := Run(t.Context(), Options{SaveCA: path, URLs: []*url.URL{u}, Timeout: time.Minute}, func(Result) {})
			file, _ := os.ReadFile(path)
			if diff := cmp.Diff(tt.want, outcome{report.Checks[1].Code, string(file)}); diff != "" || requested.Load() {
				t.Errorf("a request was sent: %t; (-want +got):\n%s", requested.Load(), diff)
			}
		})
	}
}

func TestSaveCASaysWhatIsNoOrdinaryRoot(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	// issue makes a certificate for a name. With no parent it is self-signed.
	issue := func(name string, isCA bool, parent *x509.Certificate) *x509.Certificate {
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			DNSNames:              []string{name},
			NotAfter:              time.Now().Add(time.Hour),
			IsCA:                  isCA,
			BasicConstraintsValid: true,
		}
		if parent == nil {
			parent = template
		}
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			t.Fatal(err)
		}
		return cert
	}
	root := issue("root", true, nil)
	middle := issue("middle", true, root)
	leaf, alone := issue("a.test", false, middle), issue("a.test", false, nil)
	for name, tt := range map[string]struct {
		chain []*x509.Certificate
		saved *x509.Certificate
		note  string
	}{
		"a whole chain, out of order": {[]*x509.Certificate{leaf, root, middle}, root, ""},
		"an intermediate":             {[]*x509.Certificate{leaf, middle}, middle, `intermediate CA, and its issuer, "CN=root"`},
		"self-signed":                 {[]*x509.Certificate{alone}, alone, "the server's own self-signed"},
	} {
		path := filepath.Join(t.TempDir(), "ca.pem")
		r := saveIssuer(path, tt.chain, "a.test")
		if saved, err := readCertFile(path); r.Code != "ca-saved" || len(saved) != 1 || !saved[0].Equal(tt.saved) {
			t.Fatalf("%s: got %+v and %v, want %s saved", name, r, err, tt.saved.Subject)
		}
		if notes := r.Facts[1:]; (len(notes) == 0) != (tt.note == "") || !strings.Contains(fmt.Sprint(notes), tt.note) {
			t.Errorf("%s: got the notes %v, want %q", name, notes, tt.note)
		}
	}
}

func TestAPodsAPIServerMustBeInTheListThatKubectlReads(t *testing.T) {
	env := []string{"https_proxy=p.test:1", "no_proxy=192.0.2.9", "NO_PROXY=a.test", "KUBERNETES_SERVICE_HOST=192.0.2.9"}
	got := Run(t.Context(), Options{Environ: env, ServiceAccountDir: t.TempDir(), Timeout: time.Minute}, func(Result) {}).Warnings
	if len(got) != 1 || !strings.HasPrefix(got[0].Fix, `add "192.0.2.9" to NO_PROXY`) {
		t.Errorf("got %+v, want a warning about NO_PROXY", got)
	}
}
