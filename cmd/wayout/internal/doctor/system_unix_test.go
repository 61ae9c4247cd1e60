//go:build unix

package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/truststore"
)

func TestAConfigsCAFileIsThatOfTheOtherContainer(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(root+"/corp.pem", simnet.NewCA("Corp").PEM, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/corp.pem", root+"/link.pem"); err != nil {
		t.Fatal(err)
	}
	running := containerfiles.View{Root: root}
	stopped := containerfiles.View{NoImage: true, Mounts: map[string]string{"/app": root}}
	for name, tt := range map[string]struct {
		files containerfiles.View
		path  string
		want  diagnosis.Status
	}{
		"in the image":             {running, "/link.pem", diagnosis.OK},
		"under a located home":     {running, root + "/link.pem", diagnosis.OK},
		"not in the image":         {running, "/none.pem", diagnosis.Failed},
		"in a moved mount":         {stopped, "/app/corp.pem", diagnosis.OK},
		"missing from a mount":     {stopped, "/app/none.pem", diagnosis.Failed},
		"in an image out of sight": {stopped, "/corp.pem", diagnosis.Skipped},
		"missing here":             {containerfiles.View{}, "/corp.pem", diagnosis.Failed},
	} {
		s := &setup{Options: Options{System: System{Files: tt.files}, ServiceAccountDir: t.TempDir()}}
		s.plan(t.Context())
		login := func(context.Context, *http.Client) (verify.Report, error) { return verify.Report{}, nil }
		got := s.checkWithTLS("cloud", cloudconfig.TLS{CAs: []cloudconfig.PEM{{Path: tt.path}}}, login).run(t.Context())
		if got.Status != tt.want {
			t.Errorf("%s: got %s (%s), want %s", name, got.Status, got.Summary, tt.want)
		}
	}
}

// image makes a root directory. A content that starts with "->" makes a link.
func image(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		err := os.MkdirAll(filepath.Dir(root+name), 0o700)
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			err = errors.Join(err, os.Symlink(target, root+name))
		} else {
			err = errors.Join(err, os.WriteFile(root+name, []byte(content), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestALoginsFilesAreThoseOfTheOtherContainer(t *testing.T) {
	const (
		web   = "[default]\nregion=eu-west-1\nrole_arn=arn:aws:iam::111122223333:role/app\nweb_identity_token_file=/app/token\n"
		azure = `{"tenantId":"t","aadClientId":"c","useFederatedWorkloadIdentityExtension":true,"aadFederatedTokenFile":"/app/token"}`
	)
	// The token is empty, so each check ends at it, and contacts nothing.
	root := image(t, map[string]string{"/app/token": "", "/app/ca.pem": string(simnet.NewCA("Corp").PEM)})
	for name, tt := range map[string]struct{ cloud, config, first string }{
		"Azure's token": {"azure", azure, "/app/token"},
		"AWS's token":   {"aws", web, "/app/token"},
		"AWS's CAs":     {"aws", web + "ca_bundle=/app/ca.pem\n", "/app/ca.pem"},
	} {
		for _, files := range []containerfiles.View{
			{Root: root}, {NoImage: true, Mounts: map[string]string{"/app": root + "/app"}}, {NoImage: true},
		} {
			want := "failed: the token file " + root + "/app/token is empty"
			if files.NoImage && files.Mounts == nil {
				want = "skipped: it needs " + tt.first + ", which no volume has"
			}
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "")
				}
			}
			t.Setenv("AWS_CA_BUNDLE", "")
			t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			t.Setenv("AWS_CONFIG_FILE", os.DevNull)
			options := Options{Cloud: tt.cloud, ConfigPath: tempFile(t, tt.config), System: System{Files: files}, Timeout: time.Minute}
			r := Run(t.Context(), options, func(Result) {}).Checks[1]
			if got := string(r.Status) + ": " + r.Summary; !strings.HasPrefix(got, want) {
				t.Errorf("%s in %+v: got %q, want %q", name, files, got, want)
			}
		}
	}
}

func TestAVariablesFileThatIsOutOfSightGetsNoWarning(t *testing.T) {
	files := containerfiles.View{NoImage: true, Mounts: map[string]string{"/app": t.TempDir()}}
	for path, want := range map[string]int{"/in/the/image.pem": 0, "/app/none.pem": 1} {
		if got := caFileWarnings([]string{"SSL_CERT_FILE=" + path}, files); len(got) != want {
			t.Errorf("%s: got %v, want %d", path, got, want)
		}
	}
}

func TestClientsAreJudgedByTheFilesThatTheyReach(t *testing.T) {
	ca, other := simnet.NewCA("Corp"), string(simnet.NewCA("Other").PEM)
	made, err := truststore.Files(certsOf(t, ca))
	if err != nil {
		t.Fatal(err)
	}
	const certifi = "/usr/lib/python3.13/site-packages/certifi/cacert.pem"
	corp := string(ca.PEM)
	type verdict struct{ Refusing, NotChecked []string }
	for name, tt := range map[string]struct {
		files map[string]string
		want  verdict
	}{
		"curl, by a link in its directory": {map[string]string{
			"/usr/bin/curl": "", "/bundle": other, "/certs/0123abcd.0": "->/share/corp.crt", "/share/corp.crt": corp,
		}, verdict{}},
		"curl, with no such link": {map[string]string{
			"/usr/bin/curl": "", "/bundle": other, "/certs/corp.pem": "->/share/corp.crt", "/share/corp.crt": corp,
		}, verdict{Refusing: []string{"curl"}}},
		"Debian's Java": {map[string]string{
			"/jvm/bin/java": "", "/bundle": corp,
			"/jvm/lib/security/cacerts": "->/store/cacerts", "/store/cacerts": string(made[truststore.JavaFile]),
		}, verdict{}},
		"PyPI's certifi": {
			map[string]string{"/usr/bin/python3": "", "/bundle": corp, certifi: other},
			verdict{Refusing: []string{"requests", "httpx"}},
		},
		"a certifi that links to the bundle": {map[string]string{"/usr/bin/python3": "", "/bundle": corp, certifi: "->/bundle"}, verdict{}},
		"Debian's Python": {map[string]string{"/usr/bin/python3": "", "/bundle": corp}, verdict{NotChecked: []string{
			"whether requests reads the system's CAs or needs REQUESTS_CA_BUNDLE",
			"whether httpx reads the system's CAs or needs SSL_CERT_FILE",
		}}},
	} {
		if runtime.GOOS != "linux" && strings.HasPrefix(name, "curl") {
			continue
		}
		root := image(t, tt.files)
		system := System{File: root + "/bundle", Dirs: []string{root + "/certs"}, Files: containerfiles.View{Root: root}, OwnPath: true}
		var r Result
		readTrust([]string{"PATH=" + root + "/usr/bin:" + root + "/jvm/bin"}, system).judgeChain(&r, certsOf(t, ca), true)
		got := verdict{NotChecked: r.NotChecked}
		for _, w := range r.Warnings {
			got.Refusing = append(got.Refusing, w.Clients...)
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestDoctorTrustsACABehindAnAbsoluteLink(t *testing.T) {
	ca, network := simnet.NewCA("Corp"), new(simnet.Network)
	defer network.Close()
	server := network.Serve("", &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1")}}, http.NotFoundHandler())
	for link, want := range map[string]diagnosis.Status{"->/share/corp.crt": diagnosis.OK, "->/share/none.crt": diagnosis.Failed} {
		root := image(t, map[string]string{"/certs/corp.pem": link, "/share/corp.crt": string(ca.PEM)})
		options := Options{
			System:  System{File: os.DevNull, Dirs: []string{root + "/certs"}, Files: containerfiles.View{Root: root}},
			URLs:    []*url.URL{{Scheme: "https", Host: server.Listener.Addr().String()}},
			Timeout: time.Minute,
		}
		if got := Run(t.Context(), options, func(Result) {}).Checks[1]; got.Status != want {
			t.Errorf("%s: got %s (%s), want %s", link, got.Status, got.Summary, want)
		}
	}
}
