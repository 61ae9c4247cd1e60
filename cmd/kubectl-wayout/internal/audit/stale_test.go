package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

func TestProxyIsComparedWithTheClusters(t *testing.T) {
	fromSecret := func(key string) *corev1.Pod {
		return with(pod("NO_PROXY="+goodList), "", `env: [{name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: urls, key: `+key+`}}}]`)
	}
	const ownEnvFrom = `envFrom: [{configMapRef: {name: own}}]`
	own := object(configMap("own"), "HTTPS_PROXY=http://own.test:3128", "NO_PROXY="+goodList)
	urls := object(secret("urls"), "same=HTTP://me:"+password+"@PROXY.test:3128/", "old=http://me:old@proxy.test:3128",
		"own=http://you:own@proxy.test:3128")
	for _, test := range []struct {
		name, label, forbidden string
		pod                    *corev1.Pod
		want                   string
	}{
		{name: "none", pod: pod(), want: "info proxy-missing"},
		{name: "none, opted in", label: "enabled", pod: pod(), want: "error proxy-missing"},
		{name: "none, perhaps opted in", forbidden: "/api/v1/namespaces/shop", pod: pod(), want: "warning unknown, info proxy-missing"},
		{name: "none for https", label: "enabled", pod: pod("http_proxy="+openProxy, "no_proxy="+goodList), want: "error proxy-missing"},
		{name: "empty, which the webhook fills", label: "enabled", pod: pod("HTTPS_PROXY="), want: "error proxy-missing"},
		{name: "Windows", label: "enabled", pod: with(pod(), `spec: {os: {name: windows}}`, ""), want: "info proxy-missing"},
		{name: "the same", pod: fromSecret("same")},
		{name: "another user", pod: fromSecret("own")},
		{name: "a sidecar", pod: via("http://127.0.0.1:3128")},
		{name: "another password", pod: fromSecret("old"), want: "error proxy-stale"},
		{name: "no login", pod: via(openProxy), want: "warning login-unusable"},
		{name: "another proxy", pod: via("http://old.test:3128"), want: "warning proxy-stale"},
		{name: "another proxy from envFrom", pod: with(pod(), "", ownEnvFrom), want: "warning proxy-stale"},
		{
			name:  "one that injection left in force",
			label: "enabled",
			pod:   with(pod(), `metadata: {annotations: {wayout.dev/revision: a}}`, ownEnvFrom),
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := serve(t, test.forbidden, test.pod, shop(test.label), urls, own, clusterSettings("httpsProxy="+authProxy))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFaultsOfTheClustersSettings(t *testing.T) {
	for want, settings := range map[string][]string{
		"warning entry-doubtful": {"httpsProxy=" + openProxy, "noProxy=10.*,192.168"},
		"warning ca-missing":     {"httpsProxy=" + openProxy, "proxy-ca.pem=" + string(wayouttest.NewCA("root").PEM)},
		"info proxy-missing":     {"httpProxy=" + openProxy},
	} {
		if diff := cmp.Diff(want, codes(run(t, serve(t, "", clusterSettings(settings...))))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestATransparentProxysCAIsWantedWhereTheNamespaceOptedIn(t *testing.T) {
	settings := clusterSettings("ca-bundle.crt=" + string(wayouttest.NewCA("root").PEM))
	injected, companion := injectPod(t, settings, ownCompanion(), pod(), operand.InjectOptions{CA: operand.CAEverywhere})
	for _, test := range []struct {
		name, label string
		pod         *corev1.Pod
		want        string
	}{
		{name: "not opted in", pod: pod()},
		{name: "opted in", label: "enabled", pod: pod(), want: "warning ca-missing"},
		{name: "injected", label: "enabled", pod: injected},
		{name: "Windows", label: "enabled", pod: with(pod(), `spec: {os: {name: windows}}`, "")},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := serve(t, "", test.pod, companion, settings, shop(test.label))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnInjectedPodsOwnSettings(t *testing.T) {
	root := string(wayouttest.NewCA("root").PEM)
	settings := clusterSettings("httpsProxy="+openProxy, "noProxy=.corp.test,fd00::/8", "ca-bundle.crt="+root)
	files := object(configMap("files"), "root="+root, "other="+string(wayouttest.NewCA("other").PEM))
	curlReads := func(volume, mount string) *corev1.Pod {
		return with(pod("CURL_CA_BUNDLE=/own/ca"), `spec: {volumes: [{name: v, `+volume+`}]}`, `volumeMounts: [{name: v, `+mount+`}]`)
	}
	importing := func() *corev1.Pod { return with(pod(), "", `envFrom: [{configMapRef: {name: env}}]`) }
	for _, test := range []struct {
		name, imported string
		pod            *corev1.Pod
		want           string
	}{
		{name: "the image's roots", pod: pod("SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"), want: "warning ca-missing"},
		{name: "another CA", pod: curlReads(`configMap: {name: files}`, `mountPath: /own/ca, subPath: other`), want: "warning ca-missing"},
		{name: "a copy of the CA", pod: curlReads(`configMap: {name: files}`, `mountPath: /own/ca, subPath: root`)},
		{name: "roots that the pod builds", pod: curlReads(`emptyDir: {}`, `mountPath: /own`)},
		{name: "the CA of one service", pod: pod("AWS_CA_BUNDLE=/own/ca")},

		{name: "a name", pod: importing(), imported: "NO_PROXY=.svc,db.partner.test"},
		{name: "a range", pod: importing(), imported: "no_proxy=192.168.0.0/16"},
		{name: "entries that are covered", pod: importing(), imported: "NO_PROXY=localhost,*.svc,db.corp.test:5432,10.96.4.0/24,fd00::1"},
		{name: "another variable", pod: importing(), imported: "COLOUR=red"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, companion := injectPod(t, settings, ownCompanion(), test.pod, operand.InjectOptions{CA: operand.CAEverywhere})
			config := serve(t, "", p, companion, settings, files, object(configMap("env"), strings.Fields(test.imported)...))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// An older release wrote its list over one in envFrom.
func TestAnOlderReleasesPodIsStaleAndJudged(t *testing.T) {
	const injected = `metadata: {annotations: {wayout.dev/revision: a, wayout.dev/injected-by: wayout-webhook,
  wayout.dev/injected: '{"version":1,"containers":{"main":{"env":{"no_proxy":"a","NO_PROXY":"a"}}}}'}}`
	settings := clusterSettings("httpProxy="+openProxy, "httpsProxy="+openProxy)
	for imported, want := range map[string]string{
		"NO_PROXY=.svc":                 "warning proxy-stale",
		"NO_PROXY=.svc,db.partner.test": "warning proxy-stale, warning entry-overridden",
		"no_proxy=192.168.0.0/16":       "warning proxy-stale, warning entry-overridden",
		"no_proxy=*":                    "warning proxy-stale, warning entry-overridden",
		"CART=my-cart:8080":             "warning proxy-stale, warning service-proxied",
	} {
		p := with(proxied(goodList), injected, `envFrom: [{configMapRef: {name: env}}]`)
		config := serve(t, "", p, settings, object(secret(cluster.CompanionSecret)), object(configMap("env"), imported))
		if diff := cmp.Diff(want, codes(run(t, config))); diff != "" {
			t.Errorf("with %s: %s", imported, diff)
		}
	}
}

func TestMountsAreSearchedForTheClustersCAs(t *testing.T) {
	root, next, other := string(wayouttest.NewCA("root").PEM), string(wayouttest.NewCA("next").PEM), string(wayouttest.NewCA("other").PEM)
	bundles := []string{"all=" + other + next + root, "part=" + root, "old=" + other}
	mounting := func(volume, mount string) *corev1.Pod {
		p := pod("HTTPS_PROXY="+openProxy, "NO_PROXY="+goodList, "SSL_CERT_FILE=/ca/file")
		return with(p, `spec: {volumes: [{name: v, `+volume+`}]}`, `volumeMounts: [{name: v, `+mount+`}]`)
	}
	for _, test := range []struct {
		name, forbidden string
		pod             *corev1.Pod
		want            string
	}{
		{name: "no mount", pod: via(openProxy), want: "warning ca-missing"},
		{name: "where a variable points", pod: mounting(`secret: {secretName: cas, items: [{key: all, path: file}]}`, `mountPath: /ca`)},
		{
			name: "over the system's",
			pod:  mounting(`projected: {sources: [{configMap: {name: cas}}]}`, `mountPath: /etc/ssl/certs/ca.crt, subPath: all`),
		},
		{name: "an old one", pod: mounting(`configMap: {name: cas}`, `mountPath: /ca/file, subPath: old`), want: "warning ca-missing"},
		{
			name: "a part",
			pod:  mounting(`configMap: {name: cas, items: [{key: part, path: file}]}`, `mountPath: /ca`),
			want: "info ca-missing",
		},
		{name: "elsewhere", pod: mounting(`configMap: {name: cas}`, `mountPath: /app`), want: "info ca-missing"},
		{name: "the node's", pod: mounting(`hostPath: {path: /etc/ssl}`, `mountPath: /etc/ssl`), want: "info unknown"},
		{name: "scratch space", pod: mounting(`emptyDir: {}`, `mountPath: /tmp`), want: "warning ca-missing"},
		{
			name:      "forbidden",
			forbidden: "shop/secrets",
			pod:       mounting(`secret: {secretName: cas}`, `mountPath: /ca`),
			want:      "warning unknown",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := serve(t, test.forbidden, test.pod, object(secret("cas"), bundles...), object(configMap("cas"), bundles...),
				clusterSettings("httpsProxy="+openProxy, "ca-bundle.crt="+root+next))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func ownCompanion() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "own"}}
}

// inject gives a pod the settings of a cluster, and returns it with its companion as that now is.
func injectPod(
	t *testing.T, settings map[string]any, companion *corev1.Secret, p *corev1.Pod, options operand.InjectOptions,
) (*corev1.Pod, *corev1.Secret) {
	t.Helper()
	read, err := cluster.ReadSettings(t.Context(), serve(t, "", settings), nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: p.Spec}
	injection, err := operand.Inject(template, companion, read.Rules, options)
	if err != nil {
		t.Fatal(err)
	}
	p.Annotations, p.Spec = template.Annotations, template.Spec
	return p, injection.Secret
}

func TestOperatorsPodsRaiseNoAlarm(t *testing.T) {
	settings := clusterSettings("httpProxy="+authProxy, "httpsProxy="+authProxy, "noProxy=fd00::1,*.corp.test",
		"ca-bundle.crt="+string(wayouttest.NewCA("root").PEM))
	for _, runtime := range append(dialect.Runtimes(), "") {
		for _, mode := range []operand.CAMode{operand.CAAdd, operand.CAReplace, operand.CAEverywhere} {
			t.Run(fmt.Sprint(runtime, "/", mode), func(t *testing.T) {
				p, companion := injectPod(t, settings, ownCompanion(), pod(), operand.InjectOptions{Runtime: runtime, CA: mode})
				for _, f := range run(t, serve(t, "", p, companion, settings, shop("enabled"))) {
					if f.Severity != Info || runtime == "" {
						t.Errorf("false alarm: %+v", f)
					}
				}
			})
		}
	}
}

func TestWebhooksPodsAreStaleAfterAnyChange(t *testing.T) {
	ca := "ca-bundle.crt=" + string(wayouttest.NewCA("root").PEM)
	before := []string{"httpsProxy=" + authProxy, ca}
	for _, test := range []struct {
		name, forbidden string
		after           []string
		want            string
	}{
		{name: "no change", after: before},
		{name: "the password", after: []string{"httpsProxy=http://me:new@proxy.test:3128", ca}, want: "warning proxy-stale"},
		{name: "the list", after: []string{"httpsProxy=" + authProxy, ca, "noProxy=.corp.test"}, want: "warning proxy-stale"},
		{
			name:  "the CA",
			after: []string{"httpsProxy=" + authProxy, "ca-bundle.crt=" + string(wayouttest.NewCA("next").PEM)},
			want:  "warning proxy-stale",
		},
		{name: "forbidden", forbidden: "shop/secrets", after: before, want: "warning unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			options := operand.InjectOptions{CA: operand.CAEverywhere}
			companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: cluster.CompanionSecret}}
			p, companion := injectPod(t, clusterSettings(before...), companion, pod(), options)
			p.Annotations[cluster.InjectorAnnotation] = cluster.WebhookName
			_, companion = injectPod(t, clusterSettings(test.after...), companion, pod(), options)

			config := serve(t, test.forbidden, p, companion, clusterSettings(test.after...), shop("enabled"))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWebhooksPodsAreStaleWithoutTheirSecret(t *testing.T) {
	settings := clusterSettings("httpsProxy=" + openProxy)
	p, _ := injectPod(t, settings, ownCompanion(), pod(), operand.InjectOptions{CA: operand.CAEverywhere})
	p.Annotations[cluster.InjectorAnnotation] = cluster.WebhookName
	if diff := cmp.Diff("warning proxy-stale", codes(run(t, serve(t, "", p, settings)))); diff != "" {
		t.Error(diff)
	}
}
