package webhook

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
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
		"no settings":   {func(r replica, _ *fakeStore, _ *request) { r.settings.rules.Store(compile(r.t, "", nil)) }, result{}},
		"Windows": {
			merged(`{"spec": {"os": {"name": "windows"}}}`),
			result{Says: left + "it is for Windows, and the injected paths are for Linux"},
		},
		"injected by another": {
			merged(`{"metadata": {"annotations": {"wayout.dev/injected": "{\"version\": 1}"}}}`),
			result{Says: left + "an operator or kubectl wayout inject has given it settings"},
		},
		"a namespace that has not opted in": {
			func(_ replica, _ *fakeStore, q *request) { q.Namespace = "outsider" },
			result{Says: left + "the namespace lacks the label wayout.dev/inject=enabled"},
		},
		"its own variable": {
			merged(`{"spec": {"containers": [{"name": "app", "env": [{"name": "GIT_SSL_CAINFO", "value": "/own-password"}]}]}}`),
			result{
				Patched: true,
				Wrote:   true,
				Says: `wayout: variable-overridden (app/GIT_SSL_CAINFO): container "app" has its own GIT_SSL_CAINFO, ` +
					`so it does not get the value that the settings give`,
			},
		},
		"envFrom": {
			merged(`{"spec": {"containers": [{"name": "app", "env": [{"name": "JAVA_TOOL_OPTIONS"}], ` +
				`"envFrom": [{"secretRef": {"name": "own"}}]}]}}`),
			result{
				Patched: true,
				Wrote:   true,
				Says: `wayout: env-from-unread (app): the Secret "own" of its envFrom is not at hand, ` +
					`so any proxy or CA variable there is overridden`,
			},
		},
		"its own volume of our name": {
			merged(`{"spec": {"volumes": [{"name": "wayout-ca"}]}}`),
			result{Code: 403, Says: `injecting the pod template: it has a volume "wayout-ca" of its own; rename that` + optOut},
		},
		"someone else's Secret": {
			func(_ replica, s *fakeStore, _ *request) { s.secrets["shop"] = companionWithKey("shop", nil) },
			result{Code: 403, Says: "preparing the Secret shop/wayout-injected: " + errForeign.Error() + optOut},
		},
		"the API server fails": {
			func(_ replica, s *fakeStore, _ *request) { s.err = errors.New("no route by " + oldProxy) },
			result{Code: 500, Says: "preparing the Secret shop/wayout-injected: no route by http://xxxxx@proxy.test:3128"},
		},
		"settings not loaded": {
			func(r replica, _ *fakeStore, _ *request) { r.settings.rules.Store(nil) },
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
			r := newReplica(t, store, compile(t, "http://proxy.test:3128", testCA))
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

func TestAdmitAgain(t *testing.T) {
	r := newReplica(t, newFakeStore(), compile(t, oldProxy, testCA))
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

	r.settings.rules.Store(compile(t, "", nil))
	if got := r.create("third", injected); strings.Contains(got, "wayout") {
		t.Errorf("with no settings, a copy keeps ours: %s", got)
	}
}
