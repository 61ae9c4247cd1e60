package webhook

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

func TestAdmit(t *testing.T) {
	type request = admissionv1.AdmissionRequest
	type result struct {
		Patched, Wrote bool
		Code           int32
		Says           string // the refusal, or else the warnings
	}
	merged := func(patch string) func(replica, *fakeStore, *request) {
		return func(r replica, _ *fakeStore, q *request) {
			pod, err := jsonpatch.MergePatch(q.Object.Raw, []byte(patch))
			check(r.t, err)
			q.Object.Raw = pod
		}
	}
	const left = "wayout: pod-skipped (pod): the pod is left as it is: "
	const optOut = "; or label the pod wayout.dev/inject=disabled"
	tests := map[string]struct {
		edit func(replica, *fakeStore, *request)
		want result
	}{
		"a plain pod":   {merged(`{}`), result{Patched: true, Wrote: true}},
		"a dry run":     {func(_ replica, _ *fakeStore, q *request) { q.DryRun = ptr.To(true) }, result{Patched: true}},
		"an update":     {func(_ replica, _ *fakeStore, q *request) { q.Operation = admissionv1.Update }, result{}},
		"a subresource": {func(_ replica, _ *fakeStore, q *request) { q.SubResource, q.Kind.Kind = "binding", "Binding" }, result{}},
		"its own pods":  {func(_ replica, _ *fakeStore, q *request) { q.Namespace = cluster.Namespace }, result{}},
		"opted out":     {merged(`{"metadata": {"labels": {"wayout.dev/inject": "disabled"}}}`), result{}},
		"a mirror pod":  {merged(`{"metadata": {"annotations": {"kubernetes.io/config.mirror": ""}}}`), result{}},
		"no settings":   {func(r replica, _ *fakeStore, _ *request) { r.settings.Store(compile(r.t, "", nil)) }, result{}},
		"Windows": {
			merged(`{"spec": {"os": {"name": "windows"}}}`),
			result{Says: left + "it is for Windows, and the injected paths are for Linux"},
		},
		"injected by another": {
			merged(`{"metadata": {"annotations": {"wayout.dev/injected": "{\"version\": 1}"}}}`),
			result{},
		},
		"a namespace that has not opted in": {
			func(_ replica, _ *fakeStore, q *request) { q.Namespace = "outsider" },
			result{Says: left + "the namespace lacks the label wayout.dev/inject=enabled"},
		},
		"its own variable": {
			merged(`{"spec": {"containers": [{"name": "app", "env": [{"name": "REQUESTS_CA_BUNDLE", "value": "/own-password"}]}]}}`),
			result{
				Patched: true,
				Wrote:   true,
				Says: `wayout: variable-overridden (app/REQUESTS_CA_BUNDLE): container "app" has its own REQUESTS_CA_BUNDLE, ` +
					`so it does not get the value that the settings give`,
			},
		},
		"envFrom": {merged(envFromPod), result{Patched: true, Wrote: true}},
		"its own volume of our name": {
			merged(`{"spec": {"volumes": [{"name": "wayout-ca"}]}}`),
			result{Code: 403, Says: `injecting the pod template: it has a volume "wayout-ca" of its own; rename that` + optOut},
		},
		"someone else's Secret": {
			func(_ replica, s *fakeStore, _ *request) { s.secrets[companionOf("shop")] = inputs{}.companion("shop") },
			result{Code: 403, Says: "preparing the Secret shop/wayout-injected: " + errForeign.Error() + optOut},
		},
		"the API server fails": {
			func(_ replica, s *fakeStore, _ *request) { s.err = errors.New("no route by " + oldProxy) },
			result{Code: 500, Says: "preparing the Secret shop/wayout-injected: no route by http://xxxxx@proxy.test:3128"},
		},
		"settings not loaded": {
			func(r replica, _ *fakeStore, _ *request) { r.settings.Store(nil) },
			result{Code: 503, Says: errNoSettings.Error()},
		},
		"another kind": {
			func(_ replica, _ *fakeStore, q *request) { q.Kind.Kind = "Service" },
			result{Code: 400, Says: `the review is of the kind "Service", and this webhook takes only v1 Pods`},
		},
		"a bad namespace": {
			func(_ replica, _ *fakeStore, q *request) { q.Namespace = "a/b" },
			result{Code: 400, Says: "the review has no valid namespace"},
		},
		"no object": {
			func(_ replica, _ *fakeStore, q *request) { q.Object.Raw = nil },
			result{Code: 400, Says: "the review's object is not a pod: unexpected end of JSON input"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			store := newFakeStore()
			r := replicaWith(t, store, compile(t, oldProxy, testCA), relayImage)
			q := podRequest("shop", plainPod)
			test.edit(r, store, q)
			response := r.review(q)
			got := result{Patched: response.Patch != nil, Wrote: store.version > 0, Says: strings.Join(response.Warnings, "\n")}
			if !response.Allowed {
				got.Code, got.Says = response.Result.Code, response.Result.Message
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestWhoGetsTheRelay(t *testing.T) {
	const (
		labelled = `{"metadata": {"labels": {"wayout.dev/relay": "disabled"}}, "spec": {"containers": [{"name": "app"}]}}`
		java     = "wayout: login-unsupported (the proxy's login): " +
			"variables cannot give Java the proxy's login, so the proxy will refuse its calls with 407; the pod has no relay, as "
		domain = "wayout: login-needs-relay (the proxy's login): " +
			"variables give most clients no NTLM or Kerberos login, so a proxy that wants one will answer 407; the pod has no relay, as "
	)
	basic, open := compile(t, oldProxy, nil), compile(t, "http://proxy.test:3128", nil)
	ntlm := compile(t, "http://CORP%5Capp:old-password@proxy.test:3128", nil)
	kerberos := *open
	kerberos.Kerberos = map[string][]byte{"krb5.conf": []byte("conf"), "krb5.keytab": []byte("keytab")}
	oldCluster := kerberos
	oldCluster.NativeSidecars = false
	type result struct {
		Relay          bool
		Warnings, Keys string
	}
	const variables = "hmac-key https_proxy"
	for name, test := range map[string]struct {
		settings              *cluster.Settings
		image, namespace, pod string
		want                  result
	}{
		"by default":  {basic, relayImage, "shop", plainPod, result{true, "", "hmac-key relay.json"}},
		"NTLM":        {ntlm, relayImage, "shop", plainPod, result{true, "", "hmac-key relay.json"}},
		"Kerberos":    {&kerberos, relayImage, "shop", plainPod, result{true, "", "hmac-key krb5.conf krb5.keytab relay.json"}},
		"no login":    {open, relayImage, "shop", hostPod, result{false, "", "hmac-key"}},
		"no image":    {basic, "", "shop", plainPod, result{false, java + "the webhook has no --relay-image", variables}},
		"hostNetwork": {basic, relayImage, "shop", hostPod, result{false, java + "it has hostNetwork", variables}},
		"the pod's label": {
			ntlm, relayImage, "shop", labelled,
			result{false, domain + "it has the label wayout.dev/relay=disabled", variables},
		},
		"the namespace's label": {
			ntlm, relayImage, "plain", plainPod,
			result{false, domain + "its namespace has the label wayout.dev/relay=disabled", variables},
		},
		"no native sidecars": {
			&oldCluster, relayImage, "shop", plainPod,
			result{false, domain + "the cluster has no native sidecars", "hmac-key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := newFakeStore()
			r := replicaWith(t, store, test.settings, test.image)
			got := result{
				Relay:    slices.ContainsFunc(decodePod(t, r.create(test.namespace, test.pod)).Spec.InitContainers, inject.IsRelay),
				Warnings: strings.Join(r.review(podRequest(test.namespace, test.pod)).Warnings, "\n"),
				Keys:     strings.Join(slices.Sorted(maps.Keys(store.secret(companionOf(test.namespace)).Data)), " "),
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheRelayStartsBeforeOtherWebhooksContainers(t *testing.T) {
	r := replicaWith(t, newFakeStore(), compile(t, oldProxy, testCA), relayImage)
	const pod = `{"spec": {"initContainers": [{"name": "own"}], "containers": [{"name": "app"}]}}`
	addIstio := func(pod, at string) string {
		patch, err := jsonpatch.DecodePatch([]byte(`[{"op": "add", "path": "/spec/initContainers/` + at + `",
			"value": {"name": "istio-init", "future": 1}}]`))
		check(t, err)
		patched, err := patch.Apply([]byte(pod))
		check(t, err)
		return string(patched)
	}
	for _, at := range []string{"0", "-"} {
		before, after := r.create("shop", addIstio(pod, at)), r.create("shop", addIstio(r.create("shop", pod), at))
		if diff := cmp.Diff(decodePod(t, before), decodePod(t, after)); diff != "" || !strings.Contains(after, "future") {
			t.Errorf("with Istio's at %s (-added before ours +after):\n%s", at, diff)
		}
		if first := decodePod(t, after).Spec.InitContainers[0]; !inject.IsRelay(first) {
			t.Errorf("with Istio's at %s, %s is first", at, first.Name)
		}
	}
}

// kubectl debug --copy-to makes such a copy.
func TestACopyWithoutAnnotationsIsInjectedOnce(t *testing.T) {
	r := replicaWith(t, newFakeStore(), compile(t, oldProxy, testCA), relayImage)
	for _, pod := range []string{plainPod, hostPod, envFromPod} {
		original := r.create("shop", pod)
		bare, err := jsonpatch.MergePatch([]byte(original), []byte(`{"metadata": {"annotations": null}}`))
		check(t, err)
		if diff := cmp.Diff(decodePod(t, original), decodePod(t, r.create("shop", string(bare)))); diff != "" {
			t.Errorf("%s (-original +copy):\n%s", pod, diff)
		}
	}
}

func TestAdmitAgain(t *testing.T) {
	t.Run("with the relay", func(t *testing.T) { admitAgain(t, relayImage) })
	t.Run("with variables alone", func(t *testing.T) { admitAgain(t, "") })
}

func admitAgain(t *testing.T, image string) {
	r := replicaWith(t, newFakeStore(), compile(t, oldProxy, testCA), image)
	const pod = `{"metadata": {"name": "app"}, "spec": {"future": 1, "containers": [{"name": "app", "future": 2}]}}`
	injected := r.create("shop", pod)
	if strings.Count(injected, "future") != 2 {
		t.Errorf("an unknown field is lost: %s", injected)
	}
	if patch := r.review(podRequest("shop", injected)).Patch; patch != nil {
		t.Errorf("a second review gave the patch %s", patch)
	}

	const sidecar = `"containers":[{"name":"sidecar"},`
	late := r.create("shop", strings.Replace(injected, `"containers":[`, sidecar, 1))
	early := r.create("shop", strings.Replace(pod, `"containers": [`, sidecar, 1))
	if !jsonpatch.Equal([]byte(early), []byte(late)) {
		t.Errorf("with a later webhook's sidecar, got\n%s\nwant\n%s", late, early)
	}
	if copied, fresh := r.create("other", injected), r.create("other", pod); !jsonpatch.Equal([]byte(copied), []byte(fresh)) {
		t.Errorf("in another namespace, got\n%s\nwant\n%s", copied, fresh)
	}

	r.settings.Store(compile(t, "", nil))
	if got := r.create("third", injected); strings.Contains(got, "wayout") {
		t.Errorf("with no settings, a copy keeps ours: %s", got)
	}
}
