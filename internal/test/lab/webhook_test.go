package lab

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const hookRevision = "wayout.dev/revision"

// checkStartable fails unless the pod is injected, and every key that it refers
// to exists now.
func (r hookRig) checkStartable(pod *corev1.Pod) {
	r.Helper()
	var keys []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "https_proxy" && v.ValueFrom != nil })
		if i < 0 {
			r.Fatalf("container %s does not take https_proxy from a Secret: %v", c.Name, c.Env)
		}
		keys = append(keys, c.Env[i].ValueFrom.SecretKeyRef.Key)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			for _, item := range volume.Secret.Items {
				keys = append(keys, item.Key)
			}
		}
	}
	data := r.companion(pod.Namespace).Data
	for _, key := range keys {
		if _, ok := data[key]; !ok {
			r.Errorf("the companion lacks %s", key)
		}
	}
}

func (r hookRig) checkNoCompanion(namespace string) {
	r.Helper()
	if _, err := r.admin.CoreV1().Secrets(namespace).Get(r.Context(), hookCompanion, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		r.Errorf("reading the companion of %s gave %v, want none to exist", namespace, err)
	}
}

// hookRequests counts the webhook's requests in a part of the audit log that
// are about one namespace, by verb and resource.
func hookRequests(t *testing.T, log, namespace string) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(log) {
		var event struct {
			Verb      string
			User      struct{ Username string }
			ObjectRef struct{ Resource, Namespace string }
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(event.User.Username, ":"+hookName) && event.ObjectRef.Namespace == namespace {
			counts[event.Verb+" "+event.ObjectRef.Resource]++
		}
	}
	return counts
}

type hookWarnings []string

func (w *hookWarnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestWebhookAdmits(t *testing.T) {
	shared := installHook(t, hookSettings(t))
	replica := shared.start()
	replica.register()
	run := func(name string, test func(*testing.T, hookRig, string)) {
		t.Run(name, func(t *testing.T) {
			r := shared
			r.TB = t
			test(t, r, r.namespace(true))
		})
	}

	run("the first pod can start at once, and the next cause no write", func(t *testing.T, r hookRig, namespace string) {
		first := r.create(namespace, hookPod())
		r.checkStartable(first)
		if strings.Contains(first.String(), hookPassword) {
			t.Error("the password is in the pod")
		}
		log := r.Tail("audit.log")
		for range 10 {
			if got := r.create(namespace, hookPod()).Annotations[hookRevision]; got != first.Annotations[hookRevision] {
				t.Errorf("a later pod has the revision %q", got)
			}
		}
		if diff := cmp.Diff(map[string]int{"get secrets": 10}, hookRequests(t, log(), namespace)); diff != "" {
			t.Errorf("requests (-want +got):\n%s", diff)
		}
	})

	run("a Secret or a namespace that was just deleted", func(_ *testing.T, r hookRig, namespace string) {
		r.create(namespace, hookPod())
		for range 10 {
			r.Check(r.admin.CoreV1().Secrets(namespace).Delete(r.Context(), hookCompanion, metav1.DeleteOptions{}))
			r.checkStartable(r.create(namespace, hookPod()))
		}
		r.deleteNamespace(namespace)
		r.createNamespace(metav1.ObjectMeta{Name: namespace}, true)
		r.await("the API server to see the new namespace", func() bool {
			dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
			_, err := r.admin.CoreV1().Pods(namespace).Create(r.Context(), hookPod(), dryRun)
			return err == nil
		})
		r.checkStartable(r.create(namespace, hookPod()))
	})

	run("an edited Secret is mended", func(_ *testing.T, r hookRig, namespace string) {
		r.create(namespace, hookPod())
		r.Kubectl("", "-n", namespace, "patch", "secret", hookCompanion, "-p", `{"data": {"roots.pem": null, "https_proxy": null}}`)
		r.checkStartable(r.create(namespace, hookPod()))
	})

	run("a dry run writes nothing", func(t *testing.T, r hookRig, namespace string) {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		pod, err := r.admin.CoreV1().Pods(namespace).Create(r.Context(), hookPod(), dryRun)
		r.Check(err)
		if pod.Annotations[hookRevision] == "" {
			t.Error("the pod is not injected")
		}
		r.checkNoCompanion(namespace)
	})

	run("someone else's Secret is left alone", func(t *testing.T, r hookRig, namespace string) {
		r.Kubectl("", "-n", namespace, "create", "secret", "generic", hookCompanion, "--from-literal=theirs=1")
		before := r.companion(namespace)
		_, err := r.admin.CoreV1().Pods(namespace).Create(r.Context(), hookPod(), metav1.CreateOptions{})
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "someone else's") {
			t.Errorf("got %v, want a refusal that names the cause", err)
		}
		if diff := cmp.Diff(before, r.companion(namespace)); diff != "" {
			t.Errorf("the Secret changed:\n%s", diff)
		}
	})

	run("a namespace that has not opted in gets no Secret", func(t *testing.T, r hookRig, _ string) {
		namespace := r.namespace(false)
		response, err := replica.review(r.client(), namespace)
		r.Check(err)
		if len(response.Patch) > 0 {
			t.Errorf("got the patch %s", response.Patch)
		}
		r.checkNoCompanion(namespace)
	})

	run("a pod's own variable stays, with a warning", func(t *testing.T, r hookRig, namespace string) {
		var warnings hookWarnings
		config := r.Kubeconfig("direct")
		config.WarningHandler = &warnings
		pods := r.Clientset(config).CoreV1().Pods(namespace)
		_, err := pods.Create(r.Context(), hookPod(), metav1.CreateOptions{})
		r.Check(err)
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "wayout: login-unsupported") {
			t.Errorf("a plain pod has the warnings %q, want only that Java cannot log in", warnings)
		}

		own := corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://me:own-password@own.test:3128"}
		pod := hookPod()
		pod.Spec.Containers[0].Env = []corev1.EnvVar{own}
		pod, err = pods.Create(r.Context(), pod, metav1.CreateOptions{})
		r.Check(err)
		got := slices.DeleteFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return !strings.EqualFold(v.Name, own.Name) })
		if diff := cmp.Diff([]corev1.EnvVar{own}, got); diff != "" {
			t.Errorf("variables (-want +got):\n%s", diff)
		}
		text := strings.Join(warnings, "\n")
		if !strings.Contains(text, "variable-overridden (app/HTTPS_PROXY)") || strings.Contains(text, "own-password") {
			t.Errorf("got the warnings:\n%s", text)
		}
	})

	run("a copy from another namespace, with a new sidecar", func(t *testing.T, r hookRig, namespace string) {
		original := r.create(r.namespace(true), hookPod())
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy", Annotations: original.Annotations}, Spec: original.Spec}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: "app"})
		pod = r.create(namespace, pod)
		r.checkStartable(pod)
		if got, want := pod.Annotations[hookRevision], r.create(namespace, hookPod()).Annotations[hookRevision]; got != want {
			t.Errorf("got the revision %q, want this namespace's %q", got, want)
		}
	})

	run("an operator's pod keeps its settings", func(t *testing.T, r hookRig, namespace string) {
		template := corev1.PodTemplateSpec{Spec: hookPod().Spec}
		rules, err := proxy.Config{HTTPSProxy: "http://operator.test:3128"}.Compile()
		r.Check(err)
		own := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "own"}}
		_, err = operand.Inject(&template, own, rules, operand.InjectOptions{})
		r.Check(err)
		template.Name = "operand"
		pod := r.create(namespace, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
		if diff := cmp.Diff(template.Spec.Containers[0].Env, pod.Spec.Containers[0].Env); diff != "" {
			t.Errorf("variables (-want +got):\n%s", diff)
		}
		r.checkNoCompanion(namespace)
	})

	run("Prometheus reads the metrics", func(t *testing.T, r hookRig, _ string) {
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(replica.get("/metrics")))
		r.Check(err)
		got := map[string]string{}
		for name, family := range families {
			got[strings.TrimPrefix(name, "wayout_webhook_")] = family.GetType().String()
		}
		want := map[string]string{
			"reviews_total": "COUNTER", "review_duration_seconds": "HISTOGRAM", "secret_writes_total": "COUNTER",
			"errors_total": "COUNTER", "certificate_expiration_timestamp_seconds": "GAUGE",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("metrics (-want +got):\n%s", diff)
		}
		var reviews float64
		for _, series := range families["wayout_webhook_reviews_total"].GetMetric() {
			reviews += series.GetCounter().GetValue()
		}
		timed := families["wayout_webhook_review_duration_seconds"].GetMetric()[0].GetHistogram().GetSampleCount()
		if reviews == 0 || float64(timed) != reviews {
			t.Errorf("%v reviews were counted, and %d timed", reviews, timed)
		}
		// The shipped role allows all that the webhook does.
		for _, series := range families["wayout_webhook_errors_total"].GetMetric() {
			if series.GetCounter().GetValue() > 0 {
				t.Errorf("there were errors: %v", series)
			}
		}
	})
}

func TestWebhookFollowsTheSettings(t *testing.T) {
	r := installHook(t, hookSettings(t))
	r.start().register()
	namespace, left := r.namespace(true), r.namespace(true)
	old := r.create(namespace, hookPod())
	before := r.companion(namespace)
	r.create(left, hookPod())
	r.Kubectl("", "label", "namespace", left, "wayout.dev/inject-")

	change := func(settings map[string]string) map[string][]byte {
		r.setSettings(settings)
		r.await("the companion to follow", func() bool {
			return string(r.companion(namespace).Data["https_proxy"]) == settings["httpsProxy"]
		})
		r.checkStartable(old)
		return r.companion(namespace).Data
	}
	settings := hookSettings(t)
	settings["httpsProxy"] = "http://lab:second-password@proxy.test:3130"
	if data := change(settings); !slices.Equal(data["hmac-key"], before.Data["hmac-key"]) {
		t.Error("the HMAC key changed")
	}
	if r.create(namespace, hookPod()).Annotations[hookRevision] == old.Annotations[hookRevision] {
		t.Error("a new pod has the old revision")
	}

	change(map[string]string{"httpsProxy": "http://proxy.test:8888"})
	data := change(map[string]string{"httpsProxy": ""})
	if diff := cmp.Diff(slices.Sorted(maps.Keys(before.Data)), slices.Sorted(maps.Keys(data))); diff != "" {
		t.Errorf("keys (-before +after):\n%s", diff)
	}
	for key, value := range data {
		if strings.Contains(string(value), "-password") || strings.Contains(string(value), string(before.Data["ca-bundle.crt"])) {
			t.Errorf("%s still has an old password or CA", key)
		}
	}
	if roots := strings.Count(string(data["roots.pem"]), "BEGIN CERTIFICATE"); roots < 50 {
		t.Errorf("%d public roots are left", roots)
	}

	fresh := r.namespace(true)
	if pod := r.create(fresh, hookPod()); len(pod.Annotations)+len(pod.Spec.Containers[0].Env) > 0 {
		t.Errorf("with no settings, a pod was changed: %v", pod)
	}
	r.checkNoCompanion(fresh)
	if got := string(r.companion(left).Data["https_proxy"]); got != hookProxy {
		t.Errorf("a namespace that opted out was given %q", got)
	}
	now, err := r.admin.CoreV1().Pods(namespace).Get(t.Context(), old.Name, metav1.GetOptions{})
	r.Check(err)
	if now.ResourceVersion != old.ResourceVersion {
		t.Error("an existing pod was changed")
	}
}

func TestWebhookReplicasAgree(t *testing.T) {
	r := installHook(t, hookSettings(t))
	replicas := []hookReplica{r.start(), r.start()}
	client := r.client()
	var namespace string
	for range 20 {
		namespace = r.namespace(true)
		patches := make([]string, 6)
		var wg sync.WaitGroup
		for i := range patches {
			wg.Go(func() {
				response, err := replicas[i%2].review(client, namespace)
				if err != nil {
					t.Error(err)
					return
				}
				patches[i] = string(response.Patch)
			})
		}
		wg.Wait()
		if different := slices.Compact(patches); len(different) != 1 || !strings.Contains(different[0], hookRevision) {
			t.Fatalf("got %d different patches, want one with a revision", len(different))
		}
	}
	// Each loser of a race got a conflict, and so wrote nothing.
	if writes := strings.Count(replicas[0].readLog()+replicas[1].readLog(), "wrote a companion"); writes != 20 {
		t.Errorf("20 namespaces took %d writes", writes)
	}

	// One replica sleeps through a change, and wakes to a review.
	replicas[1].signal(syscall.SIGSTOP)
	settings := hookSettings(t)
	settings["httpsProxy"] = "http://lab:second-password@proxy.test:3130"
	r.setSettings(settings)
	r.await("the companion to follow", func() bool { return string(r.companion(namespace).Data["https_proxy"]) == settings["httpsProxy"] })
	version := r.companion(namespace).ResourceVersion
	replicas[1].signal(syscall.SIGCONT)
	_, err := replicas[1].review(client, namespace)
	r.Check(err)
	if r.companion(namespace).ResourceVersion != version {
		t.Error("the replica that lagged wrote to the companion")
	}
}

func TestWebhookStartsAndStops(t *testing.T) {
	r := installHook(t, map[string]string{"httpsProxy": "ftp://lab:" + hookPassword + "@proxy.test"})
	replica := r.launch()
	r.await("the bad settings to be logged", func() bool { return strings.Contains(replica.readLog(), "task=settings") })
	if replica.ready() {
		t.Error("it is ready with no settings")
	}
	r.setSettings(hookSettings(t))
	r.await("the replica to be ready", replica.ready)
	replica.register()

	namespace := r.namespace(true)
	replica.signal(syscall.SIGTERM)
	r.await("the replica to be unready", func() bool { return !replica.ready() })
	r.checkStartable(r.create(namespace, hookPod()))
	r.Check(replica.cmd.Wait())
}

// A copy of the roots for each namespace would break the limit.
func TestWebhookMemoryDoesNotGrowWithNamespaces(t *testing.T) {
	r := installHook(t, hookSettings(t))
	replica, client := r.start(), r.client()
	for range 100 {
		_, err := replica.review(client, r.namespace(true))
		r.Check(err)
	}
	size := replica.heap()
	t.Logf("%d MiB after 100 namespaces", size>>10)
	if size > 40<<10 {
		t.Error("that is over 40 MiB")
	}
}

// BenchmarkWebhook creates pods by turns in a namespace that opted in and in
// one that did not, and reports the median times.
func BenchmarkWebhook(b *testing.B) {
	r := installHook(b, hookSettings(b))
	r.start().register()
	with, without := r.namespace(true), r.namespace(false)
	r.checkStartable(r.create(with, hookPod()))
	b.Logf("the companion has %d KB", r.companion(with).Size()/1000)

	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, namespace := range []string{with, without} {
			began := time.Now()
			r.create(namespace, hookPod())
			times[namespace] = append(times[namespace], time.Since(began))
		}
	}
	median := func(namespace string) float64 {
		slices.Sort(times[namespace])
		return times[namespace][len(times[namespace])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(with), "ms-with")
	b.ReportMetric(median(without), "ms-without")
	b.ReportMetric(median(with)-median(without), "ms-added")
	b.ReportMetric(median(with)/median(without), "ratio")
}
