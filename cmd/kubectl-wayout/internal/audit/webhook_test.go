package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/wayouttest"
)

var clusterCA = "ca-bundle.crt=" + string(wayouttest.NewCA("root").PEM)

// settingsVia returns a cluster's settings with one proxy for both schemes, and a CA.
func settingsVia(via string, more ...string) map[string]any {
	return clusterSettings(append([]string{"httpProxy=" + via, "httpsProxy=" + via, "noProxy=fd00::/8", clusterCA}, more...)...)
}

// admit changes a pod as the webhook does, with the relay unless the image is "", and returns its Secrets.
func admit(t *testing.T, settings map[string]any, image string, p *corev1.Pod) (companion, defaults *corev1.Secret) {
	t.Helper()
	read, err := cluster.ReadSettings(t.Context(), serve(t, "", settings), nil)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := podinject.Plan(read.Rules, read.Relay(image))
	if err != nil {
		t.Fatal(err)
	}
	companion = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: cluster.CompanionSecret},
		Data:       map[string][]byte{inject.RevisionKey: make([]byte, 32)},
	}
	template := &corev1.PodTemplateSpec{ObjectMeta: p.ObjectMeta, Spec: p.Spec}
	result, err := plan.Apply(template, companion, inject.Surroundings{Namespace: "shop", Services: []inject.Service{{Name: "my-cart"}}})
	if err != nil {
		t.Fatal(err)
	}
	p.ObjectMeta, p.Spec = template.ObjectMeta, template.Spec
	p.Annotations[cluster.InjectorAnnotation] = cluster.WebhookName
	result.Secret.Labels = map[string]string{cluster.ManagedByLabel: cluster.WebhookName}
	return result.Secret, result.Defaults
}

func TestWhatFailsInTheWebhooksPods(t *testing.T) {
	const probes = `
readinessProbe: {exec: {command: [sh, -c, "curl http://$HOSTNAME && wget $(hostname -i):80 && curl localhost:80"]}}
args: ["my-cart:8080", "http://169.254.170.23/v1/credentials"]`
	for _, test := range []struct {
		name, via, pod, container string
		alone                     string // with the relay nothing fails
	}{
		{name: "plain"},
		{name: "what the list has", pod: `status: {podIP: 10.244.0.7}`, container: probes},
		{name: "a list of its own", container: `env: [{name: NO_PROXY, value: repo}, {name: X, value: "repo:8081"}]`},
		{name: "an empty proxy", container: `env: [{name: HTTPS_PROXY}]`},
		{name: "the defaults", container: `{envFrom: [{secretRef: {name: own}}], args: ["repo:8081"]}`},
		{
			name: "a container that opted out",
			pod:  `metadata: {annotations: {wayout.dev/skip-containers: main}}`, container: `args: ["repo:8081"]`,
		},
		{name: "a Service made later", container: `args: ["repo:8081"]`, alone: "warning service-proxied"},
		{name: "BusyBox", container: `{image: busybox, command: [wget, "http://my-cart"]}`, alone: "error service-proxied"},
		{name: "Java", container: `image: openjdk`, alone: "warning login-unusable"},
		{name: "Java with no login", via: openProxy, container: `{image: openjdk, args: ["my-cart:8080"]}`},
		{name: "a domain login", via: "http://CORP%5Cme:" + password + "@proxy.test:3128", alone: "warning login-unusable"},
	} {
		for image, want := range map[string]string{"": test.alone, "wayout": ""} {
			t.Run(test.name+"/"+image, func(t *testing.T) {
				settings := settingsVia(authProxy)
				if test.via != "" {
					settings = settingsVia(test.via)
				}
				objects := someServices(settings, shop("enabled"), object(secret("own"), "NO_PROXY=repo"))
				p := with(pod(), test.pod, test.container)
				companion, defaults := admit(t, settings, image, p)
				if diff := cmp.Diff(want, codes(run(t, serve(t, "", append(objects, p, companion, defaults)...)))); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestKerberosNeedsTheRelay(t *testing.T) {
	settings := settingsVia(openProxy, "krb5.conf=[libdefaults]", "krb5.keytab=\x05\x02")
	for image, want := range map[string]string{"": "warning login-unusable", "wayout": ""} {
		p := pod()
		companion, _ := admit(t, settings, image, p)
		if diff := cmp.Diff(want, codes(run(t, serve(t, "", p, companion, settings, shop("enabled"))))); diff != "" {
			t.Errorf("with the image %q: %s", image, diff)
		}
	}
}

func TestARelayThatCannotWork(t *testing.T) {
	const broken = "error relay-broken"
	status := func(fields string) string {
		return `status: {initContainerStatuses: [{name: wayout-relay, ` + fields + `}]}`
	}
	for _, test := range []struct {
		name, pod, settings string
		login               []string // the keys of a Secret that it names, which without any does not exist
		want                string
	}{
		{name: "starting", pod: status(`state: {waiting: {reason: PodInitializing}}`)},
		{name: "restarted", pod: status(`restartCount: 5, started: true, state: {running: {}}`)},
		{name: "backing off", pod: status(`state: {waiting: {reason: CrashLoopBackOff, message: ` + password + `}}`), want: broken},
		{name: "between crashes", pod: status(`restartCount: 3, state: {terminated: {exitCode: 1}}`), want: broken},
		{name: "no image", pod: status(`state: {waiting: {reason: ImagePullBackOff}}`), want: broken},
		{name: "damaged settings", settings: authProxy, want: broken},
		{name: "no login", settings: `{"format":1,"httpsProxy":"` + openProxy + `"}`, want: "warning login-unusable"},
		{name: "an old password", settings: `{"format":1,"httpsProxy":"http://me:old@proxy.test:3128"}`, want: "error proxy-stale"},
		{name: "an old proxy", settings: `{"format":1,"httpsProxy":"http://old.test:3128"}`, want: "warning proxy-stale"},
		{name: "a login of its own", login: []string{"username=me\n", "password=" + password + "\r\n"}},
		{name: "a password alone", login: []string{"password=\ufeff" + password}},
		{name: "an old one", login: []string{"username=me", "password=old"}, want: "error proxy-stale"},
		{name: "half of one", login: []string{"username=me"}, want: broken},
		{name: "a missing one", login: []string{}, want: broken},
	} {
		t.Run(test.name, func(t *testing.T) {
			settings, p := settingsVia(authProxy), with(pod(), test.pod, "")
			companion, _ := admit(t, settings, "wayout", p)
			objects := []any{p, companion, settings, shop("enabled")}
			if test.settings != "" {
				companion.Data["relay.json"] = []byte(test.settings)
			}
			if relay := &p.Spec.InitContainers[0]; test.login != nil {
				relay.VolumeMounts = append(relay.VolumeMounts, corev1.VolumeMount{Name: "login", MountPath: "/etc/wayout/login"})
				login := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "login"}}
				p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "login", VolumeSource: login})
			}
			if len(test.login) > 0 {
				objects = append(objects, object(secret("login"), test.login...))
			}
			if diff := cmp.Diff(test.want, codes(run(t, serve(t, "", objects...)))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestARelayWithoutItsSecret(t *testing.T) {
	settings, p := clusterSettings("httpsProxy="+openProxy), pod()
	admit(t, settings, "wayout", p)
	if diff := cmp.Diff("error relay-broken, warning proxy-stale", codes(run(t, serve(t, "", p, settings)))); diff != "" {
		t.Error(diff)
	}
}

func TestAStalePasswordEndsWhenThePodIsMended(t *testing.T) {
	changed := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	running := func(after time.Duration, restarts int) string {
		return fmt.Sprintf(`restartCount: %d, state: {running: {startedAt: "%s"}}`, restarts, changed.Add(after).Format(time.RFC3339))
	}
	const newProxy = "http://me:new@proxy.test:3128"
	for _, test := range []struct {
		name, image, status string
		after               map[string]any
		want                string
	}{
		{name: "running since before", status: running(-time.Hour, 3), want: "error proxy-stale"},
		{name: "started in that second", status: running(0, 0), want: "error proxy-stale"},
		{name: "restarted since", status: running(time.Minute, 1)},
		{name: "about to restart", status: `state: {waiting: {reason: CrashLoopBackOff}}`},
		{name: "the relay", image: "wayout", status: running(-time.Hour, 0)},
		{name: "changed back", status: running(-time.Hour, 0), after: settingsVia(authProxy)},
		{
			name: "restarted, with an old list", status: running(time.Minute, 1),
			after: settingsVia(newProxy, "noProxy=.corp.test"), want: "warning proxy-stale",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := with(pod(), `status: {containerStatuses: [{name: main, `+test.status+`}]}`, "")
			admit(t, settingsVia(authProxy), test.image, p)
			if test.after == nil {
				test.after = settingsVia(newProxy)
			}
			companion, _ := admit(t, test.after, test.image, pod())
			companion.Annotations = map[string]string{cluster.LoginChangedAnnotation: changed.Format(time.RFC3339)}
			if diff := cmp.Diff(test.want, codes(run(t, serve(t, "", p, companion, test.after, shop("enabled"))))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAPasswordIsLeftInANamespaceWithNoPods(t *testing.T) {
	for _, test := range []struct{ name, label, via, image, want string }{
		{name: "opted in", label: "enabled", via: authProxy},
		{name: "opted out", via: authProxy, want: "warning password-left"},
		{name: "the relay's", label: "disabled", via: authProxy, image: "wayout", want: "warning password-left"},
		{name: "no password", via: openProxy, image: "wayout"},
	} {
		t.Run(test.name, func(t *testing.T) {
			companion, _ := admit(t, settingsVia(test.via), test.image, pod())
			for _, namespace := range []string{"", "shop"} {
				found := runWith(t, serve(t, "", companion, shop(test.label)), Options{Namespace: namespace})
				if diff := cmp.Diff(test.want, codes(found)); diff != "" {
					t.Errorf("in %q: %s", namespace, diff)
				}
			}
		})
	}
}

func TestPreviewJudgesPodsAsTheWebhookWouldMakeThem(t *testing.T) {
	const (
		relay = "a new pod would get the relay and the cluster's CAs, for main"
		alone = "a new pod would get the proxy by variables alone and the cluster's CAs, for main"
		gets  = "info would-change"
	)
	private := []corev1.LocalObjectReference{{Name: "registry"}}
	for _, test := range []struct {
		name, args, label, pod, container string
		optIn, want, says                 string
		pullSecrets                       []corev1.LocalObjectReference
	}{
		{name: "the relay", container: `args: ["http://app"]`, want: gets, says: relay},
		{name: "a webhook with none", args: "--listen", container: `args: ["repo:8081", "sender.mail:80"]`, want: gets, says: alone},
		{
			name: "a namespace with none", label: "disabled", container: `image: openjdk`,
			want: "warning login-unusable, " + gets + ", info would-omit", says: alone,
		},
		{
			name: "a name that cannot be listed", pod: `spec: {hostNetwork: true}`, container: `args: ["http://app"]`,
			want: "warning service-proxied, " + gets, says: alone,
		},
		{name: "the defaults", container: `envFrom: [{secretRef: {name: gone, optional: true}}]`, want: gets, says: relay},
		{
			name: "roots of its own", container: `env: [{name: REQUESTS_CA_BUNDLE, value: /own}]`,
			want: "warning ca-missing, " + gets + ", info would-omit", says: relay,
		},
		{name: "no pull secret", pullSecrets: private, want: gets, says: alone},
		{name: "the pull secret", pullSecrets: private, pod: `spec: {imagePullSecrets: [{name: registry}]}`, want: gets, says: relay},
		{name: "opted in", optIn: "enabled", want: gets, says: "has opted in already"},
		{name: "refused", pod: `spec: {volumes: [{name: wayout-ca}]}`, want: "error would-refuse", says: `a volume "wayout-ca" of its own`},
		{name: "Windows", pod: `spec: {os: {name: windows}}`, want: gets + ", info proxy-missing", says: "leave it as it is"},
	} {
		t.Run(test.name, func(t *testing.T) {
			namespace := shop(test.optIn)
			namespace.Labels[inject.RelayLabel] = test.label
			args := "--relay-image"
			if test.args != "" {
				args = test.args
			}
			webhook := map[string]any{
				"apiVersion": "apps/v1", "kind": "Deployment",
				"metadata": metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.WebhookName},
				"spec": map[string]any{"template": corev1.PodTemplateSpec{Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Image: "x", Args: []string{args, "x"}}}, ImagePullSecrets: test.pullSecrets,
				}}},
			}
			config := serve(t, "", someServices(with(pod(), test.pod, test.container), namespace, webhook, settingsVia(authProxy))...)
			found := runWith(t, config, Options{Preview: true})
			if diff := cmp.Diff(test.want, codes(found)); diff != "" {
				t.Error(diff)
			}
			if !slices.ContainsFunc(found, func(f Finding) bool { return strings.Contains(f.Problem+f.Fix, test.says) }) {
				t.Errorf("no finding says %q", test.says)
			}
		})
	}
}

func TestAMissingRightIsOneFinding(t *testing.T) {
	settings := settingsVia(authProxy)
	objects := []any{settings}
	for _, name := range []string{"a", "b", "c"} {
		p := pod()
		p.Name, objects = name, append(objects, p)
		admit(t, settings, "wayout", p)
	}
	found := run(t, serve(t, "shop/secrets", objects...))
	if len(found) != 1 || found[0].Kind+"/"+found[0].Name != "Cluster/secrets" || found[0].Pods != 3 {
		t.Errorf("got %+v", found)
	}
}

// OpenShift fills its bundle with Red Hat's roots even where no CA was added.
func TestOpenShiftsBundleAloneIsNoCA(t *testing.T) {
	roots := "ca-bundle.crt="
	for i := range 40 {
		roots += string(wayouttest.NewCA(fmt.Sprint("root ", i)).PEM)
	}
	bundle := object(configMap("trusted-ca-bundle"), roots)
	bundle["metadata"] = metav1.ObjectMeta{Namespace: "openshift-config-managed", Name: "trusted-ca-bundle"}
	for trustedCA, want := range map[string]string{"": "", "user-ca": "warning ca-missing"} {
		settings := map[string]any{
			"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "metadata": metav1.ObjectMeta{Name: "cluster"},
			"spec": map[string]any{"trustedCA": map[string]any{"name": trustedCA}}, "status": map[string]any{"httpsProxy": openProxy},
		}
		if diff := cmp.Diff(want, codes(run(t, serve(t, "", via(openProxy), settings, bundle)))); diff != "" {
			t.Errorf("with the trustedCA %q: %s", trustedCA, diff)
		}
	}
}
