package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Template returns a pod that the restricted level admits. Its one container, "main",
// has a read-only root file system, and in the lab's images sleeps unless given a command.
func Template(image string, command ...string) corev1.PodTemplateSpec {
	yes, no, grace := true, false, int64(1)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "main"}},
		Spec: corev1.PodSpec{TerminationGracePeriodSeconds: &grace, Containers: []corev1.Container{{
			Name: "main", Image: image, Command: command,
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: &yes, AllowPrivilegeEscalation: &no, ReadOnlyRootFilesystem: &yes,
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}}},
	}
}

// A Pod is a pod on the node, as it was when the wait for it ended.
type Pod struct {
	*corev1.Pod
	namespace Namespace
}

// Start makes a pod, and waits until it is ready.
func (n Namespace) Start(template corev1.PodTemplateSpec) Pod {
	n.lab.Helper()
	return n.create(template, isReady)
}

// Run makes a pod, and waits until it has succeeded.
func (n Namespace) Run(template corev1.PodTemplateSpec) Pod {
	n.lab.Helper()
	return n.create(template, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
}

// create makes a pod that is never restarted, so that a failure ends the wait at once.
func (n Namespace) create(template corev1.PodTemplateSpec, done func(*corev1.Pod) bool) Pod {
	n.lab.Helper()
	pods := n.lab.Admin().CoreV1().Pods(n.Name)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName, pod.Spec.RestartPolicy = "pod-", corev1.RestartPolicyNever
	pod, err := pods.Create(n.lab.Context(), pod, metav1.CreateOptions{})
	n.lab.Check(err)
	return n.awaitPod(pod.Name, done)
}

// Await waits until a pod is ready.
func (n Namespace) Await(name string) Pod {
	n.lab.Helper()
	return n.awaitPod(name, isReady)
}

func (n Namespace) awaitPod(name string, done func(*corev1.Pod) bool) Pod {
	n.lab.Helper()
	pods := n.lab.Admin().CoreV1().Pods(n.Name)
	var pod *corev1.Pod
	n.await(name, func(ctx context.Context) (_ bool, err error) {
		pod, err = pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil || done(pod) {
			return true, err
		}
		if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded {
			return false, fmt.Errorf("it ended as %s", phase)
		}
		return false, nil
	})
	return Pod{pod, n}
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// AwaitDeployment waits until a Deployment exists and has rolled out its
// latest template, and returns the pods of that template.
func (n Namespace) AwaitDeployment(name string) []Pod {
	n.lab.Helper()
	n.Kubectl("", "wait", "--for=create", "--timeout="+patience.String(), "deployment/"+name)
	admin := n.lab.Admin()
	var deployment *appsv1.Deployment
	n.await("deployment/"+name, func(ctx context.Context) (done bool, err error) {
		deployment, err = admin.AppsV1().Deployments(n.Name).Get(ctx, name, metav1.GetOptions{})
		return err == nil && isRolledOut(deployment), err
	})
	selector := metav1.FormatLabelSelector(deployment.Spec.Selector)
	list, err := admin.CoreV1().Pods(n.Name).List(n.lab.Context(), metav1.ListOptions{LabelSelector: selector})
	n.lab.Check(err)
	var pods []Pod
	for _, pod := range list.Items {
		if isReady(&pod) {
			pods = append(pods, Pod{&pod, n})
		}
	}
	return pods
}

func isRolledOut(d *appsv1.Deployment) bool {
	want, status := *d.Spec.Replicas, d.Status
	return status.ObservedGeneration == d.Generation &&
		status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want
}

// Exec runs a command in the pod's first container, and returns its standard output
// and error together. If the command fails, the error is an *exec.ExitError with its status.
func (p Pod) Exec(command ...string) (string, error) {
	return p.ExecIn(p.Spec.Containers[0].Name, command...)
}

// ExecIn is [Pod.Exec] in any container.
func (p Pod) ExecIn(container string, command ...string) (string, error) {
	args := []string{"-n", p.Namespace, "exec", p.Name, "-c", container, "--"}
	out, err := p.namespace.lab.kubectlCommand(append(args, command...)...).CombinedOutput()
	return string(out), err
}

// Kill sends SIGKILL to the pod's first container, as the kernel does when memory
// runs out, and waits until the kubelet has started another that is ready.
func (p Pod) Kill() {
	p.namespace.lab.Helper()
	p.KillContainer(p.Spec.Containers[0].Name)()
}

// KillContainer sends SIGKILL to any container. The function that it returns waits as [Pod.Kill] does.
func (p Pod) KillContainer(container string) (await func()) {
	l := p.namespace.lab
	l.Helper()
	_, ids := p.Containers()
	killed := ids[container]
	l.script("kill", strings.TrimPrefix(killed, "containerd://"))
	return func() {
		l.Helper()
		p.namespace.await(p.Name+" to restart", func(context.Context) (bool, error) {
			ready, ids := p.Containers()
			return ready && ids[container] != killed, nil
		})
	}
}

// Containers reports whether the pod is ready at present, and gives the id of each
// container by its name. A restart changes the id.
func (p Pod) Containers() (ready bool, ids map[string]string) {
	l := p.namespace.lab
	l.Helper()
	pod, err := l.Admin().CoreV1().Pods(p.Namespace).Get(l.Context(), p.Name, metav1.GetOptions{})
	l.Check(err)
	ids = map[string]string{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ids[status.Name] = status.ContainerID
	}
	return isReady(pod), ids
}

// Touch makes the kubelet bring the pod's volumes up to date, which it otherwise does once a minute.
func (p Pod) Touch() {
	l := p.namespace.lab
	l.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": %q}}}`, time.Now().Format(time.RFC3339Nano))
	_, err := l.Admin().CoreV1().Pods(p.Namespace).Patch(l.Context(), p.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	l.Check(err)
}

// Logs returns what a container has printed, without the space around it.
func (p Pod) Logs(container string) string {
	p.namespace.lab.Helper()
	return p.namespace.Kubectl("", "logs", p.Name, "-c", container)
}
