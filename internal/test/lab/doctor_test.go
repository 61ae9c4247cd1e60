package lab

import (
	"crypto/tls"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/standin"
)

// A diagnosis is a set-up, and the first cause that doctor must give for it.
type diagnosis struct {
	name        string
	env, args   []string
	cause, text string // no cause means healthy
}

// diagnose runs the command for JSON and for text, and checks both.
func (l Lab) diagnose(d diagnosis, secrets ...string) {
	l.Helper()
	run := func(args ...string) string {
		cmd := exec.Command(l.Wayout(), slices.Concat([]string{"doctor"}, args, d.args)...)
		cmd.Env = append([]string{"AWS_EC2_METADATA_DISABLED=true"}, d.env...)
		out, _ := cmd.CombinedOutput()
		if want := min(len(d.cause), 1); cmd.ProcessState.ExitCode() != want {
			l.Errorf("%s: the exit status is %d, want %d:\n%s", d.name, cmd.ProcessState.ExitCode(), want, out)
		}
		for _, secret := range slices.Concat(secrets, []string{
			"SECRET-", "SECRET~", "SECRET.", l.Get("PROXY_PASSWORD"), "\x1b", "\r", "\u202e",
		}) {
			if strings.Contains(string(out), secret) {
				l.Errorf("%s: %q shows in:\n%s", d.name, secret, out)
			}
		}
		return string(out)
	}
	var report doctorReport
	l.Check(json.Unmarshal([]byte(run("--json")), &report))
	cause := ""
	if first := report.FirstCause; first != nil {
		cause = strings.TrimSpace(first.Cause + " " + first.Code)
	}
	if text := run(); cause != d.cause || !strings.Contains(text, d.text) {
		l.Errorf("%s: the cause is %q, want %q and the words %q:\n%s", d.name, cause, d.cause, d.text, text)
	}
}

func (l Lab) tempFile(name, content string) string {
	path := filepath.Join(l.TempDir(), name)
	l.Check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestDoctorOnTheNetwork(t *testing.T) {
	l := Join(t)
	network, ca := new(simnet.Network), simnet.NewCA("Local CA")
	defer network.Close()
	skewed := network.Serve("", nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	}))
	expired := network.Serve("", &tls.Config{Certificates: []tls.Certificate{ca.IssueAt(time.Now().Add(-72*time.Hour), "127.0.0.1")}},
		http.NotFoundHandler())

	squid, bump := []string{"https_proxy=" + l.Get("SQUID"), "http_proxy=" + l.Get("SQUID")}, []string{"https_proxy=" + l.Get("SQUID_BUMP")}
	outside := []string{"--ca-file", l.Path("lab-ca.crt"), "https://outside.test/?token=SECRET-query"}
	api := []string{"--ca-file", l.Path("cluster-ca.crt"), l.Get("API_IP")}
	for _, d := range []diagnosis{
		{"healthy", squid, outside, "", `issued by "CN=wayout lab-ca"`},
		{"healthy API server", append(squid, "no_proxy=10.0.0.0/8"), api, "", "direct"},
		{"trusted interception", bump, []string{"--ca-file", l.Path("bump-ca.crt"), "outside.test"}, "", "sign of interception"},
		{"CIDR missing", squid, api, "unreachable connect", `Fix: direct works: add "10.0.0.1" to NO_PROXY`},
		{"refused over plain http", squid, []string{"http://10.0.0.1:6443"}, "unreachable connect", "403"},
		{
			"entry too wide",
			append(squid, "no_proxy=.test"),
			outside,
			"unreachable dial",
			`Fix: only the proxy works: remove ".test" from no_proxy`,
		},
		{"no proxy", nil, outside, "unreachable dial", "set HTTPS_PROXY"},
		{
			"wrong proxy password",
			[]string{"https_proxy=lab:SECRET-wrong@proxy.test:3128"},
			outside,
			"unreachable proxy-auth",
			"Fix: check the proxy's user name and password",
		},
		{"proxy down", []string{"https_proxy=proxy.test:1"}, outside, "unreachable dial", "the proxy itself"},
		{"proxy's name unknown", []string{"https_proxy=missing.test:1"}, outside, "unreachable resolve", "the proxy itself"},
		{"https to a plain proxy", []string{"https_proxy=https://proxy.test:3128"}, outside, "unreachable proxy-tls", "write http://"},
		{"intercepting proxy", bump, outside, "untrusted target-tls", `"CN=wayout bump-ca", so the proxy may be intercepting`},
		{"expired certificate", nil, []string{"--ca-file", l.tempFile("ca", string(ca.PEM)), expired.URL}, "untrusted target-tls", "clock"},
		{"clock skew", nil, []string{skewed.URL}, "misconfigured clock-skew", "synchronise"},
		{"broken setting", []string{"https_proxy=htp://u:SECRET-1@p"}, outside, "misconfigured", "https_proxy is not a proxy URL"},
	} {
		l.diagnose(d)
	}
}

// inPod returns the environment and flags of a pod with this token and CA.
func (l Lab) inPod(token, ca string) (env, args []string) {
	dir := filepath.Dir(l.tempFile("token", token))
	l.Check(os.WriteFile(filepath.Join(dir, "ca.crt"), []byte(l.Read(ca)), 0o600))
	return []string{"https_proxy=" + l.Get("SQUID"), "KUBERNETES_SERVICE_HOST=10.0.0.1", "KUBERNETES_SERVICE_PORT=6443"},
		[]string{"--service-account-dir", dir}
}

func TestDoctorOnKubernetes(t *testing.T) {
	l := Join(t)
	name, config := l.account()
	other := l.Kubectl("", "-n", name, "create", "token", name, "--audience=elsewhere")
	for _, tt := range []struct{ token, ca, cause, text string }{
		{config.BearerToken, "cluster-ca.crt", "", "accepts us as system:serviceaccount:" + name},
		{other, "cluster-ca.crt", "rejected 401", "audience"},
		{config.BearerToken, "lab-ca.crt", "untrusted target-tls", "wayout cluster-ca"},
	} {
		env, args := l.inPod(tt.token, tt.ca)
		l.diagnose(diagnosis{tt.text, env, args, tt.cause, tt.text}, tt.token)
	}
}

func TestDoctorOnAzure(t *testing.T) {
	l := Join(t)
	network, ca := new(simnet.Network), simnet.NewCA("Local CA")
	defer network.Close()
	entra := network.Serve("", ca.Server("127.0.0.1"), http.HandlerFunc(standin.Azure))

	for _, tenant := range []string{standin.AzureTenant, "adfs"} {
		for secret, want := range map[string]string{standin.AzureSecret: "<nil>", "wrong": "invalid_client"} {
			sdk, err := azidentity.NewClientSecretCredential(tenant, standin.AzureClient, secret, &azidentity.ClientSecretCredentialOptions{
				DisableInstanceDiscovery: true,
				ClientOptions: azcore.ClientOptions{
					Transport: entra.Client(),
					Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: entra.URL},
				},
			})
			l.Check(err)
			if _, err := sdk.GetToken(t.Context(), policy.TokenRequestOptions{
				Scopes: []string{"https://arm.test/.default"},
			}); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("the SDK on the stand-in, tenant %s: got %v, want %s", tenant, err, want)
			}
		}
	}

	config := func(tenant, client, more string) []string {
		return []string{
			"--ca-file", l.tempFile("ca", string(ca.PEM)), "--cloud-config-file-path",
			l.tempFile("cloud.conf",
				fmt.Sprintf(`{"tenantId": %q, "aadClientId": %q, "resourceManagerEndpoint": %q, %s}`, tenant, client, entra.URL, more)),
		}
	}
	secret := func(s string) string { return fmt.Sprintf(`"aadClientSecret": %q`, s) }
	federated := `"useFederatedWorkloadIdentityExtension": true, "aadFederatedTokenFile": "` + l.tempFile("token", "SECRET.other.token") +
		`"`
	stack := `"cloud": "AzureStackCloud", `
	const tenant, client = standin.AzureTenant, standin.AzureClient
	for _, d := range []diagnosis{
		{"healthy", nil, config(tenant, client, secret(standin.AzureSecret)), "", "accepts us as the application " + client},
		{"healthy Stack Hub", nil, config("adfs", client, stack+secret(standin.AzureSecret)), "", "management.stack.test"},
		{"managed identity", nil, config(tenant, client, `"useManagedIdentityExtension": true`), "", "skipped  azure"},
		{"wrong secret", nil, config(tenant, client, secret("SECRET-wrong")), "rejected AADSTS7000215", "not its id"},
		{"expired secret", nil, config(tenant, client, secret(standin.AzureExpiredSecret)), "rejected AADSTS7000222", "expired"},
		{"wrong tenant", nil, config("other.test", client, secret(standin.AzureSecret)), "misconfigured AADSTS90002", "tenantId"},
		{"wrong application", nil, config(tenant, "other", secret(standin.AzureSecret)), "misconfigured AADSTS700016", "aadClientId"},
		{"no federated credential", nil, config(tenant, client, federated), "rejected AADSTS700213", "issuer and subject"},
		{"wrong secret at ADFS", nil, config("adfs", client, stack+secret("SECRET-wrong")), "rejected MSIS9622", "not accepted"},
		{
			"no route",
			[]string{
				"AZURE_AUTHORITY_HOST=https://outside.test", "AZURE_TENANT_ID=" + tenant, "AZURE_CLIENT_ID=" + client,
				"AZURE_CLIENT_SECRET=" + standin.AzureSecret,
			},
			nil,
			"unreachable dial",
			"no proxy is set",
		},
	} {
		l.diagnose(d)
	}
}

func TestDoctorEndsWithinItsDeadline(t *testing.T) {
	l := Join(t)
	network := new(simnet.Network)
	defer network.Close()
	stalled := network.Listen("", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	env, args := l.inPod("SECRET-token", "cluster-ca.crt")
	cmd := exec.Command(l.Wayout(),
		slices.Concat([]string{"doctor", "--json", "http://" + stalled, "https://" + stalled, "outside.test"}, args)...)
	cmd.Env = append(slices.Clip(env), "https_proxy="+stalled, "KUBERNETES_SERVICE_HOST=127.0.0.1",
		"KUBERNETES_SERVICE_PORT="+strings.Split(stalled, ":")[1],
		"AZURE_TENANT_ID=t", "AZURE_CLIENT_ID=c", "AZURE_CLIENT_SECRET=SECRET-1",
		"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=SECRET-2", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)

	var report doctorReport
	if !errors.As(err, new(*exec.ExitError)) || json.Unmarshal(out, &report) != nil || len(report.Checks) < 7 || took > 15*time.Second {
		t.Fatalf("after %v: %v\n%s", took, err, out)
	}
	for _, r := range report.Checks[1:] {
		if r.Cause != "unreachable" || r.Code == "" {
			t.Errorf("no stage is named: %+v", r)
		}
	}
}

func TestBinaryNeedsNothing(t *testing.T) {
	l := Join(t)
	data, err := os.ReadFile(l.Wayout())
	l.Check(err)
	binary, err := elf.Open(l.Wayout())
	l.Check(err)
	defer binary.Close()
	if dynamic := slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }); dynamic ||
		len(data) > 26e6 {
		t.Errorf("dynamic is %v, and the size is %d", dynamic, len(data))
	}

	// A read-only root that holds the binary alone, and a user with no rights.
	root := t.TempDir()
	l.Check(errors.Join(os.Chmod(root, 0o755), os.WriteFile(root+"/wayout", data, 0o755)))
	become := `chroot --userspec=65532:65532 "$0"`
	if uids, _ := os.ReadFile("/proc/self/uid_map"); strings.Fields(string(uids))[2] == "1" { // a lab without root has one uid
		become = `unshare --map-user=65532 --root="$0"`
	}
	cmd := exec.Command("unshare", "--mount", "sh", "-ec",
		`mount --bind -o ro "$0" "$0"; exec `+become+` /wayout doctor http://outside.test`, root)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "http_proxy=" + l.Get("PROXY_IP") + ":8888"}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "No fault found") {
		t.Errorf("%v\n%s", err, out)
	}
}

// A doctorReport is the JSON that "wayout doctor --help" promises.
type doctorReport struct {
	OK         bool
	FirstCause *doctorCheck
	Checks     []doctorCheck
}

type doctorCheck struct {
	Name, Status, Cause, Code, Summary, Fix string

	Facts []struct{ Name, Value string }
	Steps []struct {
		Stage  string
		Failed bool
	}
}
