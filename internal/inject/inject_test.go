package inject_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

const (
	injectPassword = "hunter2"
	injectProxy    = "http://proxy.test:3128"
	injectLogin    = "http://me:" + injectPassword + "@proxy.test:3128"
)

var injectCA, injectOtherCA = wayouttest.NewCA("one").PEM, wayouttest.NewCA("two").PEM

// An injectCall holds the arguments of Inject, for a test to vary.
type injectCall struct {
	template  *corev1.PodTemplateSpec
	companion *corev1.Secret
	config    proxy.Config
	options   operand.InjectOptions

	objects  map[string]map[string]string // the user's ConfigMaps and Secrets
	defaults *corev1.Secret
}

func plainInjectCall() *injectCall {
	return &injectCall{
		template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "setup", Image: "setup"}},
			Containers:     []corev1.Container{{Name: "main", Image: "main"}, {Name: "sidecar", Image: "sidecar"}},
		}},
		companion: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "companion"}},
	}
}

func fullInjectCall() *injectCall {
	c := plainInjectCall()
	c.config = proxy.Config{
		HTTPProxy:  injectProxy,
		HTTPSProxy: injectLogin,
		NoProxy:    ".svc,10.0.0.0/8",
		APIServer:  "172.30.0.1:443",
		TrustedCA:  injectCA,
	}
	c.options.Merge = &operand.MergeOptions{
		Image: "wayout:1", Cloud: "azure",
		ConfigMap: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "config"}, Data: map[string]string{"cloud.conf": "{}"}},
		Credentials: &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "cloud"},
			Data:       map[string][]byte{"azure_client_secret": []byte(injectPassword)},
		},
	}
	return c
}

func (c *injectCall) try(t *testing.T) (operand.Injection, error) {
	t.Helper()
	rules, err := c.config.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return operand.Inject(c.template, c.companion, rules, c.options)
}

// run keeps the Secret for the next call, as a cluster would.
func (c *injectCall) run(t *testing.T) operand.Injection {
	t.Helper()
	injection, err := c.try(t)
	if err != nil {
		t.Fatal(err)
	}
	c.companion = injection.Secret
	return injection
}

func (c *injectCall) turnOff(t *testing.T) {
	t.Helper()
	c.config, c.options = proxy.Config{}, operand.InjectOptions{}
	c.run(t)
}

func (c *injectCall) main() *corev1.Container { return &c.template.Spec.Containers[0] }

// env gives the main container's variables as the template has them, marking those from the Secret.
func (c *injectCall) env() map[string]string {
	env := map[string]string{}
	for _, v := range c.main().Env {
		switch {
		case v.ValueFrom == nil:
			env[v.Name] = v.Value
		case v.ValueFrom.SecretKeyRef != nil:
			env[v.Name] = "secret " + string(c.companion.Data[v.ValueFrom.SecretKeyRef.Key])
		}
	}
	return env
}

// beyondUsual returns a list without the entries that every pod gets.
func beyondUsual(list string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(list, ","), func(entry string) bool {
		return strings.HasPrefix(entry, "$(WAYOUT_") ||
			slices.Contains(slices.Concat(podnet.Suffixes, podnet.Metadata), strings.TrimSuffix(entry, "."))
	}), ",")
}

func TestInjectVariables(t *testing.T) {
	const usual = "127.0.0.1,::1,localhost,$(KUBERNETES_SERVICE_HOST)"
	for _, tt := range []struct {
		name              string
		config            proxy.Config
		http, https, list string
	}{
		{"a list without a proxy", proxy.Config{NoProxy: "a.test"}, "", "", ""},
		{"everything direct", proxy.Config{HTTPSProxy: injectLogin, NoProxy: "*"}, "", "", ""},
		{"one scheme", proxy.Config{HTTPSProxy: "proxy.test:3128"}, "", injectProxy, usual},
		{"a password", proxy.Config{HTTPProxy: injectProxy, HTTPSProxy: injectLogin}, injectProxy, "secret " + injectLogin, usual},
		{"a token", proxy.Config{HTTPSProxy: "token@proxy.test:1"}, "", "secret http://token@proxy.test:1", usual},
		{"a raw password", proxy.Config{HTTPSProxy: "me:a$$b#@proxy.test:1"}, "", "secret http://me:a$$b%23@proxy.test:1", usual},
		{"ALL_PROXY", proxy.FromEnviron([]string{"ALL_PROXY=" + injectProxy}), injectProxy, injectProxy, usual},
		{
			"Juju",
			proxy.FromEnviron([]string{"JUJU_CHARM_HTTPS_PROXY=" + injectProxy, "JUJU_CHARM_NO_PROXY=10.*"}),
			"",
			injectProxy,
			"10.0.0.0/8," + usual,
		},
		{"JSON", proxy.Config{HTTPSProxy: injectProxy, NoProxy: `["10.0.0.2", ".svc"]`}, "", injectProxy, "10.0.0.2," + usual},
		{
			"a comment",
			proxy.Config{HTTPSProxy: injectProxy, NoProxy: "10.0.0.2 # not $(HOME) a.test\n10.0.0.3"},
			"",
			injectProxy,
			"10.0.0.2,10.0.0.3," + usual,
		},
		{
			"the API server",
			proxy.Config{HTTPSProxy: injectProxy, APIServer: "10.96.0.1:443"},
			"",
			injectProxy,
			"10.96.0.1,10.96.0.1:443,127.0.0.1,::1,localhost",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := plainInjectCall()
			c.config, c.options.CA = tt.config, operand.CAAdd
			c.run(t)
			got := c.env()
			if list, ok := got["no_proxy"]; ok {
				got["no_proxy"], got["NO_PROXY"] = beyondUsual(list), beyondUsual(got["NO_PROXY"])
			}
			want := map[string]string{}
			for name, value := range map[string]string{"http_proxy": tt.http, "https_proxy": tt.https, "no_proxy": tt.list} {
				if value != "" {
					want[name], want[strings.ToUpper(name)] = value, value
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInjectKeepsTheAPIServerDirect(t *testing.T) {
	for _, api := range []string{"10.96.0.1:443", "[fd00::1]:6443", "api.cluster.test:6443"} {
		for _, runtime := range append(dialect.Runtimes(), "") {
			c := plainInjectCall()
			c.config, c.options.Runtime = proxy.Config{HTTPProxy: injectProxy, HTTPSProxy: injectProxy, APIServer: api}, runtime
			omissions := c.run(t).Omissions
			if runtime == "" {
				runtime = dialect.Curl
			}
			for host, want := range map[string]dialect.Outcome{api: dialect.Direct, "outside.test": dialect.Proxied} {
				if got := dialect.Predict(runtime, c.environ(), &url.URL{Scheme: "https", Host: host}); got.Outcome != want {
					t.Errorf("%s reaches %s by %v, given %q", runtime, host, got, c.env()["no_proxy"])
				}
			}
			inPod := proxy.FromEnviron(c.environ())
			inPod.APIServer = api
			rules, err := inPod.Compile()
			if err != nil || slices.ContainsFunc(rules.Findings(), func(f proxy.Finding) bool { return f.Code == "api-server-unlisted" }) {
				t.Errorf("%s: the pod finds %v, %v", runtime, rules.Findings(), err)
			}
			if runtime == dialect.Go && len(omissions) > 0 {
				t.Errorf("%s: omitted %v", api, omissions)
			}
		}
	}
}

func TestInjectInADialect(t *testing.T) {
	target := &url.URL{Scheme: "https", Host: "10.1.2.3"}
	c := plainInjectCall()
	c.config = proxy.Config{HTTPSProxy: injectProxy, NoProxy: "10.0.0.0/8", APIServer: "172.30.0.1:443"}
	c.options = operand.InjectOptions{Runtime: dialect.HTTPX, Dialect: dialect.Options{Targets: []*url.URL{target}}}
	omissions := c.run(t).Omissions
	if !slices.ContainsFunc(omissions, func(o dialect.Omission) bool { return o.Entry == "10.0.0.0/8" }) {
		t.Errorf("the omissions are %v", omissions)
	}
	if got := dialect.Predict(dialect.HTTPX, c.environ(), target); got.Outcome != dialect.Direct {
		t.Errorf("the target goes by %v", got)
	}
}

func TestInjectCA(t *testing.T) {
	const added, replaced = "/etc/wayout/ca/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	type outcome struct {
		Env     map[string]string
		Files   map[string]string
		Omitted int
	}
	for _, tt := range []struct {
		name    string
		options operand.InjectOptions
		want    outcome
	}{
		{"added", operand.InjectOptions{CA: operand.CAAdd}, outcome{
			map[string]string{"NODE_EXTRA_CA_CERTS": added, "SSL_CERT_DIR": "/etc/wayout/ca:/etc/ssl/certs:/etc/pki/tls/certs"},
			map[string]string{added: string(injectCA)},
			1}},
		{"added for Node", operand.InjectOptions{Runtime: dialect.Node}, outcome{
			map[string]string{"NODE_EXTRA_CA_CERTS": added}, map[string]string{added: string(injectCA)}, 0}},
		{"not added for httpx", operand.InjectOptions{Runtime: dialect.HTTPX}, outcome{
			map[string]string{"NODE_EXTRA_CA_CERTS": added}, map[string]string{added: string(injectCA)}, 1}},
		{"replaced", operand.InjectOptions{CA: operand.CAReplace}, outcome{
			map[string]string{
				"NODE_EXTRA_CA_CERTS": replaced,
				"SSL_CERT_FILE":       replaced,
				"REQUESTS_CA_BUNDLE":  replaced,
				"GIT_SSL_CAINFO":      replaced,
			},
			map[string]string{replaced: string(injectCA)},
			2}},
		{"skipped", operand.InjectOptions{CA: operand.CASkip}, outcome{map[string]string{}, map[string]string{}, 0}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := plainInjectCall()
			c.config.TrustedCA, c.options = injectCA, tt.options
			got := outcome{Omitted: len(c.run(t).Omissions), Files: map[string]string{}}
			got.Env = c.env()
			for i, mount := range c.main().VolumeMounts {
				for _, item := range c.template.Spec.Volumes[i].Secret.Items {
					got.Files[mount.MountPath+"/"+item.Path] = string(c.companion.Data[item.Key])
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInjectGivesOmissionsStableCodes(t *testing.T) {
	c := plainInjectCall()
	c.config = proxy.Config{HTTPProxy: "proxy.test:3128", HTTPSProxy: "proxy.test:3128", APIServer: "api.test:443", TrustedCA: injectCA}
	c.options.Runtime = dialect.Curl
	var got []dialect.OmissionCode
	for _, omission := range c.run(t).Omissions {
		if omission.Entry == "TrustedCA" || omission.Code == dialect.OmissionAPIServerName {
			got = append(got, omission.Code)
		}
	}
	if diff := cmp.Diff([]dialect.OmissionCode{"trusted-ca-unsupported"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestInjectChoosesContainers(t *testing.T) {
	c := fullInjectCall()
	for _, tt := range []struct{ inject, merge, want []string }{
		{
			nil,
			nil,
			[]string{
				"setup env",
				"setup wayout-ca",
				"setup wayout-merged",
				"main env",
				"main wayout-ca",
				"main wayout-merged",
				"sidecar env",
				"sidecar wayout-ca",
				"sidecar wayout-merged",
			},
		},
		{[]string{"main"}, nil, []string{"main env", "main wayout-ca", "main wayout-merged"}},
		{[]string{"setup"}, []string{"sidecar"}, []string{"setup env", "setup wayout-ca", "sidecar wayout-merged"}},
	} {
		c.options.Containers, c.options.Merge.Containers = tt.inject, tt.merge
		c.run(t)
		var got []string
		for _, container := range slices.Concat(c.template.Spec.InitContainers[1:], c.template.Spec.Containers) {
			if len(container.Env) > 0 {
				got = append(got, container.Name+" env")
			}
			for _, mount := range container.VolumeMounts {
				got = append(got, container.Name+" "+mount.Name)
			}
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%v and %v: %s", tt.inject, tt.merge, diff)
		}
	}
}

func TestInjectRespectsTheUsersVariable(t *testing.T) {
	fromConfigMap := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{Key: "proxy"}}
	for _, theirs := range []corev1.EnvVar{
		{Name: "HTTP_PROXY", Value: "http://mine.test"}, {Name: "https_proxy", Value: "http://mine.test"},
		{Name: "HTTPS_PROXY", ValueFrom: fromConfigMap}, {Name: "SSL_CERT_DIR", Value: "/mine"},
	} {
		for _, when := range []string{"before", "edited", "appended"} {
			t.Run(theirs.Name+" "+when, func(t *testing.T) {
				c := fullInjectCall()
				if when != "before" {
					c.run(t)
				}
				if when == "edited" {
					c.main().Env[slices.IndexFunc(c.main().Env, func(v corev1.EnvVar) bool { return v.Name == theirs.Name })] = theirs
				} else {
					c.main().Env = append(c.main().Env, theirs)
				}
				c.run(t)
				got := slices.DeleteFunc(slices.Clone(c.main().Env), func(v corev1.EnvVar) bool {
					return !strings.EqualFold(v.Name, theirs.Name)
				})
				if diff := cmp.Diff([]corev1.EnvVar{theirs}, got); diff != "" {
					t.Errorf("injected: %s", diff)
				}
				c.turnOff(t)
				if diff := cmp.Diff([]corev1.EnvVar{theirs}, c.main().Env); diff != "" {
					t.Errorf("turned off: %s", diff)
				}
			})
		}
	}
}

func TestInjectKeepsLaterAdditionsInPlace(t *testing.T) {
	c := fullInjectCall()
	c.run(t)
	merge := &c.template.Spec.InitContainers[0]
	merge.ImagePullPolicy, merge.Resources.Limits = corev1.PullAlways, corev1.ResourceList{"memory": resource.MustParse("64Mi")}
	c.main().Env = slices.Insert(c.main().Env, 1, corev1.EnvVar{Name: "MINE"})
	c.template.Spec.InitContainers = slices.Insert(c.template.Spec.InitContainers, 0, corev1.Container{Name: "first"})
	c.options.Containers = []string{"setup", "main", "sidecar"}
	want := c.template.DeepCopy()

	c.template.Spec.InitContainers[1].Args = nil // drift, which is repaired
	c.run(t)
	if diff := cmp.Diff(want, c.template); diff != "" {
		t.Error(diff)
	}
}

func TestInjectMergeContainer(t *testing.T) {
	c := fullInjectCall()
	m := c.options.Merge
	m.Cloud, m.ConfigMap, m.ConfigKey, m.MountPath, m.Args = "", nil, "app.yaml", "/etc/app/", []string{"--map=token=$(a).b"}
	m.ConfigSecret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "config"}, StringData: map[string]string{"app.yaml": ""}}
	c.run(t)
	want := []string{
		"merge", "--cloud-config-file-path=/etc/wayout/config/app.yaml", "--creds-path=/etc/wayout/credentials",
		"--output-file-path=/etc/wayout/merged/app.yaml", "--mode=0644", "--map=token=$$(a).b",
	}
	if diff := cmp.Diff(want, c.template.Spec.InitContainers[0].Args); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(corev1.VolumeMount{Name: "wayout-merged", MountPath: "/etc/app", ReadOnly: true},
		c.main().VolumeMounts[1]); diff != "" {
		t.Error(diff)
	}

	id := func(n int64) *int64 { return &n }
	for _, tt := range []struct {
		option    int64
		pod, want *int64
	}{{0, nil, nil}, {0, id(1000), nil}, {0, id(0), id(65532)}, {7, id(0), id(7)}} {
		m.RunAsUser, c.template.Spec.SecurityContext = tt.option, &corev1.PodSecurityContext{RunAsUser: tt.pod}
		c.run(t)
		if diff := cmp.Diff(tt.want, c.template.Spec.InitContainers[0].SecurityContext.RunAsUser); diff != "" {
			t.Error(diff)
		}
	}
}

func TestInjectRestartsPodsOnlyForAChange(t *testing.T) {
	for _, tt := range []struct {
		name     string
		change   func(*injectCall)
		restarts bool
	}{
		{"the proxy", func(c *injectCall) { c.config.HTTPProxy = "other.test:1" }, true},
		{"its password", func(c *injectCall) { c.config.HTTPSProxy = "http://me:new@proxy.test:3128" }, true},
		{"the list", func(c *injectCall) { c.config.NoProxy += ",a.test" }, true},
		{"a CA", func(c *injectCall) { c.config.TrustedCA = injectCA }, true},
		{"the credentials", func(c *injectCall) { c.options.Merge.Credentials.Data["azure_client_secret"] = []byte("new") }, true},
		{"the config", func(c *injectCall) { c.options.Merge.ConfigMap.Data["cloud.conf"] = "a: b" }, true},
		{"another key", func(c *injectCall) { c.companion.Data["hmac-key"][0]++ }, true},
		{"a cache's miss", func(c *injectCall) { c.companion.Data = nil }, false},
		{"the list's spelling", func(c *injectCall) { c.config.NoProxy = "10.* .svc # ours" }, false},
		{"the source", func(c *injectCall) { c.config.Source = "elsewhere" }, false},
		{"the bundle's layout", func(c *injectCall) {
			c.config.TrustedCA = slices.Concat([]byte("# ours\n"), injectOtherCA, injectCA, injectCA)
		}, false},
		{"the credentials' metadata", func(c *injectCall) { c.options.Merge.Credentials.ResourceVersion = "2" }, false},
		{"another key of the ConfigMap", func(c *injectCall) { c.options.Merge.ConfigMap.Data["other"] = "x" }, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := fullInjectCall()
			c.config.TrustedCA = slices.Concat(injectCA, injectOtherCA)
			c.run(t)
			before := c.template
			c.template = plainInjectCall().template
			tt.change(c)
			c.run(t)
			if got := before.Annotations["wayout.dev/revision"] != c.template.Annotations["wayout.dev/revision"]; got != tt.restarts {
				t.Errorf("the revision changed: %v", got)
			}
			if diff := cmp.Diff(before, c.template); !tt.restarts && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInjectRevealsNoPassword(t *testing.T) {
	c := fullInjectCall()
	c.config.NoProxy += ",https://me:" + injectPassword + "@a.test"
	injection := c.run(t)
	var out bytes.Buffer
	for _, value := range []any{c.template, injection, &injection, injection.Omissions, c.options, c.options.Merge, *c.options.Merge} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s\n", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
	}
	for _, form := range []string{
		injectPassword, strings.Trim(fmt.Sprintf("%d", []byte(injectPassword)), "[]"),
		base64.StdEncoding.EncodeToString([]byte(injectPassword)), base64.StdEncoding.EncodeToString([]byte(injectLogin)),
	} {
		if strings.Contains(out.String(), form) {
			t.Errorf("%q is in:\n%s", form, &out)
		}
	}

	// Without the key, the right guess and a wrong one look alike.
	guess := fullInjectCall()
	guess.config.HTTPSProxy = "http://me:wrong@proxy.test:3128"
	guess.run(t)
	delete(guess.template.Annotations, "wayout.dev/revision")
	delete(c.template.Annotations, "wayout.dev/revision")
	if diff := cmp.Diff(c.template, guess.template); diff != "" {
		t.Errorf("more than the revision depends on the password: %s", diff)
	}

	c.turnOff(t)
	if diff := cmp.Diff([]string{"hmac-key"}, slices.Sorted(maps.Keys(c.companion.Data))); diff != "" {
		t.Errorf("turned off, the Secret has: %s", diff)
	}
}

func TestInjectRefuses(t *testing.T) {
	mount := func(name, path string) func(*injectCall) {
		return func(c *injectCall) {
			c.template.Spec.Containers[1].VolumeMounts = []corev1.VolumeMount{{Name: name, MountPath: path}}
		}
	}
	record := func(text string) func(*injectCall) {
		return func(c *injectCall) { c.template.Annotations = map[string]string{"wayout.dev/injected": text} }
	}
	for _, tt := range []struct {
		want   string
		change func(*injectCall)
	}{
		{"it is nil", func(c *injectCall) { c.template = nil }},
		{"a companion Secret is needed", func(c *injectCall) { c.companion = nil }},
		{"needs a namespace and a name", func(c *injectCall) { c.companion.Name = "" }},
		{`a volume "wayout-ca" of its own`, func(c *injectCall) { c.template.Spec.Volumes = []corev1.Volume{{Name: "wayout-ca"}} }},
		{`a container "wayout-merge" of its own`, func(c *injectCall) { c.main().Name = "wayout-merge" }},
		{`own mount of the injected volume "wayout-merged"`, mount("wayout-merged", "/mine")},
		{"a mount at /etc/wayout/ca/,", mount("mine", "/etc/wayout/ca/")},
		{"a mount at /etc/wayout/merged/cloud.conf", mount("mine", "/etc/wayout/merged/cloud.conf")},
		{"a mount at /etc/wayout/ca,", func(c *injectCall) { c.options.Merge.MountPath = "/etc/wayout/ca" }},
		{`no container "mian"`, func(c *injectCall) { c.options.Containers = []string{"mian"} }},
		{`no container "reader"`, func(c *injectCall) { c.options.Merge.Containers = []string{"reader"} }},
		{"has format 2", record(`{"version":2,"volumes":7}`)},
		{"is damaged", record(`{`)},
		{`the CA mode "all"`, func(c *injectCall) { c.options.CA = "all" }},
		{"the relay needs an Image", func(c *injectCall) { c.options.Relay = new(operand.RelayOptions) }},
		{`a container "wayout-relay" of its own`, func(c *injectCall) { c.options.Relay, c.main().Name = relayOptions(), "wayout-relay" }},
		{`own mount of the injected volume "wayout-settings"`, func(c *injectCall) {
			c.options.Relay = relayOptions()
			mount("wayout-settings", "/mine")(c)
		}},
		{`login is in the Secret "companion"`, func(c *injectCall) {
			c.options.Relay = &operand.RelayOptions{Image: "wayout:1", LoginSecret: "companion"}
		}},
		{`the runtime "ruby"`, func(c *injectCall) { c.options.Runtime = "ruby" }},
		{"strict rules", func(c *injectCall) { c.config.Strict = true }},
		{"wget cannot use", func(c *injectCall) {
			c.options.Runtime, c.config.HTTPSProxy = dialect.Wget, strings.Replace(injectLogin, "http", "socks5", 1)
		}},
		{"NO_PROXY is too long", func(c *injectCall) {
			hosts := make([]string, 10000)
			for i := range hosts {
				hosts[i] = fmt.Sprintf("host%d.test", i)
			}
			c.config.NoProxy = strings.Join(hosts, ",")
		}},
		{"limit for a variable is 128 KiB", func(c *injectCall) {
			c.config.HTTPProxy = "me:" + strings.Repeat(injectPassword, 20000) + "@proxy.test"
		}},
		{"the limit is 1 MiB", func(c *injectCall) { c.config.TrustedCA = wayouttest.NewCA(strings.Repeat("x", 450<<10)).PEM }},
		{"needs an Image", func(c *injectCall) { c.options.Merge.Image = "" }},
		{"exactly one of", func(c *injectCall) { c.options.Merge.ConfigSecret = c.options.Merge.Credentials }},
		{"with its data", func(c *injectCall) { c.options.Merge.Credentials.Data = nil }},
		{"each need a name", func(c *injectCall) { c.options.Merge.ConfigMap.Name = "" }},
		{`no key "other"`, func(c *injectCall) { c.options.Merge.ConfigKey = "other" }},
		{"not an absolute path", func(c *injectCall) { c.options.Merge.MountPath = "etc" }},
		{"cannot mount other/cloud", func(c *injectCall) { c.options.Merge.Credentials.Namespace = "other" }},
		{"would overwrite", func(c *injectCall) { c.companion.Name = "cloud" }},
		{"cannot take --watch", func(c *injectCall) { c.options.Merge.Args = []string{"--watch=true"} }},
	} {
		t.Run(tt.want, func(t *testing.T) {
			c := fullInjectCall()
			tt.change(c)
			before := c.template.DeepCopy()
			if _, err := c.try(t); err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), injectPassword) {
				t.Errorf("got %v", err)
			}
			if diff := cmp.Diff(before, c.template); diff != "" {
				t.Error(diff)
			}
		})
	}

	c := plainInjectCall()
	if _, err := operand.Inject(c.template, c.companion, nil, c.options); err == nil {
		t.Error("nil rules were taken as no proxy")
	}
}
