package lab

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const (
	hookRevision  = "wayout.dev/revision"
	hookRelayKeys = "ca-bundle.crt hmac-key relay.json"
)

// lacks returns what a pod refers to among the webhook's Secrets, and does not exist now.
func (r hookRig) lacks(pod *corev1.Pod) (missing []string) {
	r.Helper()
	needs := map[string][]string{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, v := range c.Env {
			if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
				needs[v.ValueFrom.SecretKeyRef.Name] = append(needs[v.ValueFrom.SecretKeyRef.Name], v.ValueFrom.SecretKeyRef.Key)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil && strings.HasPrefix(from.SecretRef.Name, hookCompanion) {
				needs[from.SecretRef.Name] = []string{"https_proxy", "no_proxy"}
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		if volume.Secret.Items == nil {
			needs[hookCompanion] = append(needs[hookCompanion], "relay.json")
		}
		for _, item := range volume.Secret.Items {
			needs[hookCompanion] = append(needs[hookCompanion], item.Key)
		}
	}
	if len(needs) == 0 {
		r.Fatalf("the pod is not injected: %v", pod)
	}
	for name, keys := range needs {
		data := r.secretData(pod.Namespace, name)
		for _, key := range keys {
			if _, ok := data[key]; !ok {
				missing = append(missing, name+"/"+key)
			}
		}
	}
	return missing
}

// secretData returns nil for a Secret that does not exist.
func (r hookRig) secretData(namespace, name string) map[string][]byte {
	r.Helper()
	secret, err := r.admin.CoreV1().Secrets(namespace).Get(r.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.Check(err)
	return secret.Data
}

func (r hookRig) companionKeys(namespace string) string {
	return strings.Join(slices.Sorted(maps.Keys(r.secretData(namespace, hookCompanion))), " ")
}

func (r hookRig) checkStartable(pod *corev1.Pod) {
	r.Helper()
	if missing := r.lacks(pod); len(missing) > 0 {
		r.Errorf("the pod lacks %q", missing)
	}
}

func (r hookRig) awaitStartable(pod *corev1.Pod) {
	r.Helper()
	r.await("the pod's keys", func() bool { return len(r.lacks(pod)) == 0 })
}

// createWarned also returns the warnings.
func (r hookRig) createWarned(namespace string, pod *corev1.Pod) (*corev1.Pod, []string) {
	r.Helper()
	var warnings hookWarnings
	config := r.Kubeconfig("direct")
	config.WarningHandler = &warnings
	made, err := r.Clientset(config).CoreV1().Pods(namespace).Create(r.Context(), pod, metav1.CreateOptions{})
	r.Check(err)
	return made, warnings
}

func hookHasRelay(pod *corev1.Pod) bool { return pod.Spec.InitContainers[0].Name == "wayout-relay" }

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

	run("the first pod can start at once, and the next cost no request", func(t *testing.T, r hookRig, namespace string) {
		first, warnings := r.createWarned(namespace, hookPod())
		r.checkStartable(first)
		if !hookHasRelay(first) || len(warnings) > 0 || strings.Contains(first.String(), hookPassword) {
			t.Errorf("got the warnings %q, and the pod %v", warnings, first)
		}
		if keys, size := r.companionKeys(namespace), r.companion(namespace).Size(); keys != hookRelayKeys || size > 4<<10 {
			t.Errorf("the companion has %d bytes, and the keys %s", size, keys)
		}
		// The watch may lag, and the webhook looks once at a new Secret's pods.
		r.await("ten pods that cost no request", func() bool {
			log := r.Tail("audit.log")
			for range 10 {
				if got := r.create(namespace, hookPod()).Annotations[hookRevision]; got != first.Annotations[hookRevision] {
					t.Fatalf("a later pod has the revision %q", got)
				}
			}
			return len(hookRequests(t, log(), namespace)) == 0
		})
	})

	run("who gets variables alone is told of the login", func(t *testing.T, r hookRig, namespace string) {
		onHost := hookPod()
		onHost.Spec.HostNetwork = true
		labelled := r.namespace(true)
		r.Kubectl("", "label", "namespace", labelled, "wayout.dev/relay=disabled")
		r.await("the label to apply", func() bool { return !hookHasRelay(r.create(labelled, hookPod())) })
		for why, test := range map[string]struct {
			namespace string
			pod       *corev1.Pod
		}{
			"it has hostNetwork":          {namespace, onHost},
			"it has the label":            {namespace, hookPlainPod()},
			"its namespace has the label": {labelled, hookPod()},
		} {
			pod, warnings := r.createWarned(test.namespace, test.pod)
			r.checkStartable(pod)
			if hookHasRelay(pod) || len(warnings) != 1 || !strings.Contains(warnings[0], "407; the pod has no relay, as "+why) {
				t.Errorf("%s: got the relay: %t, and the warnings %q", why, hookHasRelay(pod), warnings)
			}
		}
	})

	run("a Service that was made just before the pod", func(t *testing.T, r hookRig, namespace string) {
		services := r.admin.CoreV1().Services(namespace)
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "cart"}}
		service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
		_, err := services.Create(t.Context(), service, metav1.CreateOptions{})
		r.Check(err)
		t.Cleanup(func() { r.Kubectl("", "-n", namespace, "delete", "service", "cart") })
		if pod := r.create(namespace, hookPlainPod()); !strings.Contains(pod.String(), ",cart,") {
			t.Errorf("the list lacks it: %v", pod.Spec.Containers[0].Env)
		}
		other := r.namespace(true)
		r.await("another namespace's pod to list it", func() bool {
			return strings.Contains(r.create(other, hookPlainPod()).String(), ",cart."+namespace)
		})
	})

	run("a Secret that is deleted or edited is mended", func(_ *testing.T, r hookRig, namespace string) {
		plain := r.create(namespace, hookPlainPod())
		r.Check(r.admin.CoreV1().Secrets(namespace).Delete(r.Context(), hookCompanion, metav1.DeleteOptions{}))
		r.awaitStartable(r.create(namespace, hookPod()))
		r.awaitStartable(plain)
		r.Kubectl("", "-n", namespace, "patch", "secret", hookCompanion, "-p", `{"data": {"roots.pem": null, "https_proxy": null}}`)
		r.awaitStartable(plain)
	})

	run("a restricted namespace, and an ephemeral container", func(t *testing.T, r hookRig, namespace string) {
		r.Kubectl("", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
		security := &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
		pod := hookPod()
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever // as a Job's
		pod.Spec.InitContainers[0].SecurityContext, pod.Spec.Containers[0].SecurityContext = security, security
		pod = r.create(namespace, pod)
		pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{
			{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "app", SecurityContext: security}},
		}
		pod, err := r.admin.CoreV1().Pods(namespace).UpdateEphemeralContainers(t.Context(), pod.Name, pod, metav1.UpdateOptions{})
		r.Check(err)
		if !hookHasRelay(pod) || pod.Spec.EphemeralContainers[0].Env != nil {
			t.Errorf("got %v", pod)
		}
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
		own := corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://me:own-password@own.test:3128"}
		pod := hookPod()
		pod.Spec.Containers[0].Env = []corev1.EnvVar{own}
		pod, warnings := r.createWarned(namespace, pod)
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

	run("a pod with the API server's defaults needs nothing more", func(t *testing.T, r hookRig, namespace string) {
		for _, pod := range []*corev1.Pod{hookPod(), hookPlainPod()} {
			stored := r.create(namespace, pod)
			pod.Annotations, pod.Spec = stored.Annotations, stored.Spec
			if diff := cmp.Diff(stored.Spec, r.create(namespace, pod).Spec); diff != "" {
				t.Errorf("(-first +again):\n%s", diff)
			}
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
	old, relayed := r.create(namespace, hookPlainPod()), r.create(namespace, hookPod())
	before := r.companion(namespace)
	r.create(left, hookPlainPod())
	r.Kubectl("", "label", "namespace", left, "wayout.dev/inject-")

	change := func(settings map[string]string) map[string][]byte {
		r.setSettings(settings)
		r.await("the companion to follow", func() bool {
			return string(r.companion(namespace).Data["https_proxy"]) == settings["httpsProxy"]
		})
		r.checkStartable(old)
		r.checkStartable(relayed)
		data := r.companion(namespace).Data
		var relay struct{ HTTPSProxy string }
		if r.Check(json.Unmarshal(data["relay.json"], &relay)); relay.HTTPSProxy != settings["httpsProxy"] {
			t.Errorf("relays are given %q, want %q", relay.HTTPSProxy, settings["httpsProxy"])
		}
		return data
	}
	settings := hookSettings(t)
	settings["httpsProxy"] = "http://lab:second-password@proxy.test:3130"
	if data := change(settings); !slices.Equal(data["hmac-key"], before.Data["hmac-key"]) {
		t.Error("the HMAC key changed")
	}
	if r.create(namespace, hookPlainPod()).Annotations[hookRevision] == old.Annotations[hookRevision] {
		t.Error("a new pod with variables alone has the old revision")
	}
	if r.create(namespace, hookPod()).Annotations[hookRevision] != relayed.Annotations[hookRevision] {
		t.Error("a pod with the relay counts as stale")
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

// storeOldPod stores a pod and its companion in the form that the release 619eda9 gave them.
func (r hookRig) storeOldPod(namespace string) *corev1.Pod {
	r.Helper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: hookCompanion, Labels: map[string]string{"app.kubernetes.io/managed-by": hookName}},
		StringData: map[string]string{"hmac-key": strings.Repeat("k", 32), "rendering": "old"},
	}
	pod, volume := hookPod(), &corev1.SecretVolumeSource{SecretName: hookCompanion}
	pod.Annotations = map[string]string{"wayout.dev/injected-by": hookName}
	pod.Spec.Volumes = []corev1.Volume{{Name: "wayout-ca", VolumeSource: corev1.VolumeSource{Secret: volume}}}
	for _, key := range []string{"ca-bundle.crt", "roots.p12", "roots.pem", "wgetrc"} {
		secret.StringData[key], volume.Items = "old", append(volume.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	for _, key := range []string{"http_proxy", "https_proxy"} {
		secret.StringData[key] = "http://lab:old-password@proxy.test:3130"
		from := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: hookCompanion}, Key: key}
		app := &pod.Spec.Containers[0]
		app.Env = append(app.Env, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: from}})
	}
	_, err := r.admin.CoreV1().Secrets(namespace).Create(r.Context(), secret, metav1.CreateOptions{})
	r.Check(err)
	return r.create(namespace, pod)
}

// A key is removed 40 seconds after it is found unneeded, so all cases share that wait.
func TestWebhookRemovesWhatNoPodNeeds(t *testing.T) {
	r := installHook(t, hookSettings(t))
	kept, upgraded, left := r.namespace(false), r.namespace(false), r.namespace(false)
	old, finished := r.storeOldPod(kept), r.storeOldPod(upgraded)
	r.storeOldPod(left)
	r.Kubectl("", "-n", left, "delete", "pods", "--all")
	finished.Status.Phase = corev1.PodSucceeded
	_, err := r.admin.CoreV1().Pods(upgraded).UpdateStatus(t.Context(), finished, metav1.UpdateOptions{})
	r.Check(err)
	r.Kubectl("", "label", "namespace", kept, upgraded, "wayout.dev/inject=enabled")

	replicas := []hookReplica{r.start(), r.start()}
	replicas[0].register()
	r.create(kept, hookPod())
	relayed := r.create(upgraded, hookPod())
	r.await("the old keys to go", func() bool { return r.companionKeys(upgraded) == hookRelayKeys })
	r.await("the password to leave a namespace that opted out", func() bool { return r.companionKeys(left) == "" })
	r.checkStartable(relayed)
	r.checkStartable(old)
	if data := r.companion(kept).Data; string(data["https_proxy"]) != hookProxy ||
		!strings.Contains(string(data["roots.pem"]), string(data["ca-bundle.crt"])) {
		t.Error("the old pod's keys do not have today's password and CA")
	}
	for _, replica := range replicas {
		if strings.Contains(replica.readLog(), "level=ERROR") {
			t.Error("a replica logged an error")
		}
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
	if writes := strings.Count(replicas[0].readLog()+replicas[1].readLog(), "wrote a Secret"); writes != 20 {
		t.Errorf("20 namespaces took %d writes", writes)
	}

	// One replica sleeps through a change, and wakes to a review.
	replicas[1].signal(syscall.SIGSTOP)
	settings := hookSettings(t)
	settings["httpsProxy"] = "http://lab:second-password@proxy.test:3130"
	r.setSettings(settings)
	isNew := func() bool {
		return strings.Contains(string(r.companion(namespace).Data["relay.json"]), settings["httpsProxy"])
	}
	r.await("the companion to follow", isNew)
	writes := func() int { return strings.Count(replicas[1].readLog(), `wrote a Secret" namespace=`+namespace) }
	before := writes()
	replicas[1].signal(syscall.SIGCONT)
	_, err := replicas[1].review(client, namespace)
	r.Check(err)
	if !isNew() || writes() != before {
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
		labels := map[string]string{"wayout.dev/inject": "enabled", "wayout.dev/relay": "disabled"}
		namespace := r.createNamespace(metav1.ObjectMeta{GenerateName: "hook-", Labels: labels}, false)
		t.Cleanup(func() { r.deleteNamespace(namespace) })
		_, err := replica.review(client, namespace)
		r.Check(err)
	}
	size := replica.heap()
	t.Logf("%d MiB after 100 namespaces", size>>10)
	if size > 40<<10 {
		t.Error("that is over 40 MiB")
	}
}
