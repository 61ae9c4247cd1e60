package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// patience is how long the node may take over a pod, on a busy machine.
const patience = 3 * time.Minute

// A Namespace is where one test runs its pods.
type Namespace struct {
	Name string
	lab  Lab
}

// Namespace starts the node, and makes a namespace that enforces the restricted
// level until the test ends. A test that fails prints its events and its pods' logs.
func (l Lab) Namespace() Namespace {
	l.Helper()
	return l.MakeNamespace("")
}

// MakeNamespace is [Lab.Namespace] for a test in which the name matters. It replaces any namespace of that name.
func (l Lab) MakeNamespace(name string) Namespace {
	l.Helper()
	l.StartNode()
	if name != "" {
		l.Kubectl("", "delete", "namespace", name, "--ignore-not-found")
	}
	core := l.Admin().CoreV1()
	made, err := core.Namespaces().Create(l.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	l.Check(err)
	n := Namespace{made.Name, l}
	l.Cleanup(func() {
		if l.Failed() {
			l.Log(n.describe())
		}
		l.Check(core.Namespaces().Delete(context.Background(), n.Name, metav1.DeleteOptions{}))
	})
	n.await("the default service account", func(ctx context.Context) (bool, error) {
		_, err := core.ServiceAccounts(n.Name).Get(ctx, "default", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
	return n
}

// NamespaceNamed returns a namespace that the test itself makes and removes.
func (l Lab) NamespaceNamed(name string) Namespace { return Namespace{name, l} }

// Kubectl is [Lab.Kubectl] in the namespace.
func (n Namespace) Kubectl(stdin string, args ...string) string {
	n.lab.Helper()
	return n.lab.Kubectl(stdin, append([]string{"-n", n.Name}, args...)...)
}

func (n Namespace) await(what string, done wait.ConditionWithContextFunc) {
	n.lab.Helper()
	if err := wait.PollUntilContextTimeout(n.lab.Context(), 200*time.Millisecond, patience, true, done); err != nil {
		n.lab.Fatalf("waiting for %s: %v", what, err)
	}
}

// describe returns the pods, the events and the end of each container's log.
func (n Namespace) describe() string {
	var text strings.Builder
	show := func(args ...string) {
		out, _ := n.lab.kubectlCommand(append([]string{"-n", n.Name}, args...)...).CombinedOutput() // an error is in the output
		fmt.Fprintf(&text, "\n$ kubectl %s\n%s", strings.Join(args, " "), out)
	}
	show("get", "pods,events")
	show("logs", "--selector=!no-such-label", "--all-containers", "--prefix", "--ignore-errors", "--tail=50")
	return text.String()
}
