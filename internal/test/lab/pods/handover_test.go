package pods

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// A handOver is a Deployment whose operator used to set the proxy variables
// itself, in a cluster whose settings are in the Secret "proxy".
type handOver struct {
	lab.Lab
	ns        lab.Namespace
	router    *proxy.Router
	companion *corev1.Secret
}

func (h *handOver) deployment(env ...corev1.EnvVar) *appsv1.Deployment {
	template := lab.Template(lab.Busybox)
	template.Spec.Containers[0].Env = append([]corev1.EnvVar{{Name: "LEVEL", Value: "info"}}, env...)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.ns.Name, Name: "driver"},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
}

// owned returns a new client, as after a restart of the operator.
func (h *handOver) owned() *operand.Client {
	client, err := operand.NewClient(h.Kubeconfig("direct"), operand.Owner{Program: "lab"}, operand.ClientOptions{})
	h.Check(err)
	return client
}

func (h *handOver) inject(deployment *appsv1.Deployment) {
	injection, err := operand.Inject(&deployment.Spec.Template, h.companion, h.router.Load(), operand.InjectOptions{TakeOver: true})
	h.Check(err)
	h.companion = injection.Secret
	_, err = h.owned().Apply(h.Context(), injection.Secret)
	h.Check(err)
}

// update is an operator that keeps its client, and edits the stored object.
func (h *handOver) update() {
	deployments := h.Admin().AppsV1().Deployments(h.ns.Name)
	h.Check(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := deployments.Get(h.Context(), "driver", metav1.GetOptions{})
		h.Check(err)
		h.inject(stored)
		_, err = deployments.Update(h.Context(), stored, metav1.UpdateOptions{FieldManager: "old-operator"})
		return err
	}))
}

// adopt is an operator that has moved to operand.Client.
func (h *handOver) adopt() {
	deployment := h.deployment()
	h.inject(deployment)
	_, err := h.owned().Adopt(h.Context(), deployment, operand.Owner{})
	h.Check(err)
}

// expect waits for the roll-out, and checks its number and the pod's proxies.
func (h *handOver) expect(revision, http, https string) {
	h.Helper()
	out, err := h.ns.AwaitDeployment("driver")[0].Exec("sh", "-c", `echo "$LEVEL,$HTTP_PROXY,$http_proxy,$HTTPS_PROXY,$https_proxy"`)
	h.Check(err)
	got := append(strings.Split(strings.TrimSpace(out), ","),
		h.ns.Kubectl("", "get", "deployment/driver", `-o=jsonpath={.metadata.annotations.deployment\.kubernetes\.io/revision}`))
	if diff := cmp.Diff([]string{"info", http, http, https, https, revision}, got); diff != "" {
		h.Fatal(diff)
	}
}

func TestHandSetVariablesAreTakenOverWithOneRoll(t *testing.T) {
	for name, reconcile := range map[string]func(*handOver){"own client": (*handOver).update, "Adopt": (*handOver).adopt} {
		t.Run(name, func(t *testing.T) {
			l := lab.Join(t)
			h := &handOver{Lab: l, ns: l.Namespace(), router: l.Router(proxy.Config{})}
			h.companion = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.ns.Name, Name: "driver-proxy"}}
			open, login := l.Get("TINYPROXY"), l.Get("SQUID")

			var byHand []corev1.EnvVar
			for _, v := range []corev1.EnvVar{
				{Name: "HTTPS_PROXY", Value: open}, {Name: "HTTP_PROXY", Value: open}, {Name: "NO_PROXY", Value: ".svc"},
			} {
				byHand = append(byHand, v, corev1.EnvVar{Name: strings.ToLower(v.Name), Value: v.Value})
			}
			asOldOperator := metav1.CreateOptions{FieldManager: "old-operator"}
			_, err := l.Admin().AppsV1().Deployments(h.ns.Name).Create(t.Context(), h.deployment(byHand...), asOldOperator)
			l.Check(err)
			h.expect("1", open, open)

			secrets := l.Admin().CoreV1().Secrets(h.ns.Name)
			empty := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "proxy"}}
			settings, err := secrets.Create(t.Context(), empty, metav1.CreateOptions{})
			l.Check(err)
			watcher, err := kube.NewWatcher(l.Kubeconfig("direct"), h.router, kube.WatcherOptions{
				Secret: types.NamespacedName{Namespace: h.ns.Name, Name: "proxy"},
			})
			l.Check(err)
			for _, step := range []struct{ revision, http, https string }{
				{"2", open, open}, // the same proxy as was set by hand
				{"3", "", login},
				{"4", "", ""},
			} {
				settings.StringData = map[string]string{"httpProxy": step.http, "httpsProxy": step.https, "noProxy": ".svc"}
				settings, err = secrets.Update(t.Context(), settings, metav1.UpdateOptions{})
				l.Check(err)
				l.Check(watcher.Sync(t.Context()))
				for range 2 {
					reconcile(h)
					h.expect(step.revision, step.http, step.https)
				}
			}
		})
	}
}
