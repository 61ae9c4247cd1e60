// Package doctorpod runs "wayout doctor" in a pod, in an ephemeral container that
// has the user, security context, variables and mounts of one of its containers.
package doctorpod

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/doctorpod/launcher"
)

const (
	pollInterval = 300 * time.Millisecond
	exitFailed   = 1 // doctor's, when a check fails
)

// These are the kubelet's reasons for a wait that will not end by itself.
var (
	pullFailures  = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
	startFailures = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// Options say where to run doctor, and how.
type Options struct {
	Namespace, Pod string
	Container      string // empty for the pod's default
	Image          string
	Args           []string      // of "wayout doctor"
	Timeout        time.Duration // for the container to start

	Stdout io.Writer // gets doctor's output, unchanged
	Stderr io.Writer // gets doctor's errors, and notes on what could not be copied
}

// A runner is one call of Run.
type runner struct {
	Options
	pods corev1client.PodInterface
}

// Run runs doctor, and returns its [cli.ExitCode]. The container stays in the pod's
// spec afterwards, since Kubernetes has no way to remove one.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	r := runner{options, core.Pods(options.Namespace)}
	pod, err := r.pods.Get(ctx, r.Pod, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %q has no pod %q", r.Namespace, r.Pod)
	}
	if err != nil {
		return err
	}
	if err := checkPod(pod); err != nil {
		return err
	}
	t, err := findTarget(pod, r.Container)
	if err != nil {
		return err
	}
	if err := r.checkRights(ctx, config); err != nil {
		return err
	}

	return r.diagnose(ctx, pod, t)
}

// diagnose runs doctor beside the target. It starts again, once for each, if the
// target turns out to have another user, and if it stops.
func (r runner) diagnose(ctx context.Context, pod *corev1.Pod, t target) error {
	var seen *user
	for {
		container, notes := newContainer(pod, t, seen, r.Options)
		end, err := r.run(ctx, pod, t, container)
		switch {
		case err == nil && isDoctors(end.ExitCode):
			if end.ExitCode == exitFailed {
				notes = append(notes, whereToMend(pod, t)...)
			}
			// The notes come last, where they are read with the verdict that they qualify.
			for _, note := range notes {
				r.say("wayout: note: %s", note)
			}
			if end.Message != "" {
				r.say("%s", strings.TrimSpace(end.Message))
			}
			return cli.ExitCode(end.ExitCode)
		case err == nil && end.ExitCode == launcher.ExitOtherUser && seen == nil:
			seen = new(user)
			if _, err := fmt.Sscanf(end.Message, launcher.UserFormat, &seen.uid, &seen.gid); err != nil {
				return fmt.Errorf("container %q runs as another user than doctor, who was not named: %w", t.Name, err)
			}
			r.say("wayout: container %q runs as %s, so doctor starts again as that user", t.Name, end.Message)
		case container.TargetContainerName != "" && r.hasStopped(ctx, pod, t):
			t.status.State.Running = nil
			r.say("wayout: container %q has stopped, so doctor starts again without its process", t.Name)
		case err != nil:
			return err
		default:
			return r.explainEnd(end)
		}
	}
}

// isDoctors reports whether an exit code is doctor's own, and not the launcher's or the runtime's.
func isDoctors(code int32) bool { return code >= 0 && code <= 2 }

// hasStopped reports whether the target's process has ended in a pod that goes
// on, as in a crash loop. That ends, or bars, whatever shares its namespace.
func (r runner) hasStopped(ctx context.Context, pod *corev1.Pod, t target) bool {
	now, err := r.pods.Get(ctx, r.Pod, metav1.GetOptions{})
	if err != nil || now.UID != pod.UID || checkPod(now) != nil {
		return false
	}
	status := findStatus(now, t.Name)
	return status.State.Running == nil || status.ContainerID != t.status.ContainerID
}

// say writes a message to standard error.
func (r runner) say(format string, args ...any) {
	fmt.Fprintln(r.Stderr, cli.EscapeLines(fmt.Sprintf(format, args...)))
}

// checkRights names the missing rights, before a container is added whose
// output could not be read.
func (r runner) checkRights(ctx context.Context, config *rest.Config) error {
	client, err := authorizationv1client.NewForConfig(config)
	if err != nil {
		return err
	}
	var missing []string
	for _, right := range []struct{ verb, subresource string }{{"patch", "ephemeralcontainers"}, {"get", "log"}} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: r.Namespace, Name: r.Pod, Resource: "pods", Verb: right.verb, Subresource: right.subresource,
			},
		}}
		// If the cluster will not say, the request itself has the last word.
		review, err := client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			missing = append(missing, right.verb+" pods/"+right.subresource)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("you may not %s in namespace %q, so the pod was left as it is; ask for a Role that allows it",
			strings.Join(missing, " or "), r.Namespace)
	}
	return nil
}

// run adds a container to the pod, copies its output, and returns how it ended.
func (r runner) run(
	ctx context.Context, pod *corev1.Pod, t target, container corev1.EphemeralContainer,
) (*corev1.ContainerStateTerminated, error) {
	container.Name = "wayout-doctor-" + rand.String(5)
	// A patch keeps the fields that this client does not know. With the UID, it
	// cannot go to a new pod of the same name.
	patch, err := json.Marshal(map[string]map[string]any{
		"metadata": {"uid": pod.UID},
		"spec":     {"ephemeralContainers": []corev1.EphemeralContainer{container}},
	})
	if err != nil {
		return nil, err
	}
	_, err = r.pods.Patch(ctx, r.Pod, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "ephemeralcontainers")
	if err != nil {
		return nil, fmt.Errorf("adding an ephemeral container to pod %q: %w", r.Pod, err)
	}
	r.say("wayout: checking container %q of pod %q from ephemeral container %q", t.Name, r.Pod, container.Name)

	state, err := r.await(ctx, pod, container.Name, "start", func(s corev1.ContainerState) bool {
		return s.Running != nil || s.Terminated != nil
	})
	if err != nil {
		return nil, err
	}
	if end := state.Terminated; end != nil && !isDoctors(end.ExitCode) {
		return end, nil // Doctor gave no report, and there may be no log.
	}
	if err := r.copyLog(ctx, container.Name); err != nil {
		return nil, fmt.Errorf("reading doctor's output: %w; try \"kubectl logs -n %s %s -c %s\"", err, r.Namespace, r.Pod, container.Name)
	}
	state, err = r.await(ctx, pod, container.Name, "end", func(s corev1.ContainerState) bool { return s.Terminated != nil })
	return state.Terminated, err
}

// copyLog copies a container's output until it ends.
func (r runner) copyLog(ctx context.Context, name string) error {
	log, err := r.pods.GetLogs(r.Pod, &corev1.PodLogOptions{Container: name, Follow: true}).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(r.Stdout, log)
	return err
}

// await waits until a container's state is done, or shows that it never will be.
// It polls, so that the user needs no right to watch.
func (r runner) await(
	ctx context.Context, pod *corev1.Pod, name, goal string, done func(corev1.ContainerState) bool,
) (corev1.ContainerState, error) {
	var state corev1.ContainerState
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := r.pods.Get(ctx, r.Pod, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && now.UID != pod.UID {
			return false, fmt.Errorf("pod %q was deleted before doctor could %s", r.Pod, goal)
		}
		if err != nil {
			return false, err
		}
		state = findStatus(now, name).State
		switch waiting := state.Waiting; {
		case done(state):
			return true, nil
		case hasFinished(now):
			return false, fmt.Errorf("pod %q finished before doctor could %s", r.Pod, goal)
		case waiting != nil && slices.Contains(pullFailures, waiting.Reason):
			return false, fmt.Errorf("node %q cannot pull image %q (%s: %s); check the name, the pod's imagePullSecrets, "+
				"and the proxy of the node's runtime",
				now.Spec.NodeName, r.Image, waiting.Reason, waiting.Message)
		case waiting != nil && slices.Contains(startFailures, waiting.Reason):
			return false, fmt.Errorf("ephemeral container %q cannot start (%s: %s)", name, waiting.Reason, waiting.Message)
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf(`ephemeral container %q did not %s within %s; "kubectl describe pod" says why, `+
			`and --pod-running-timeout allows more time`, name, goal, r.Timeout)
	}
	return state, err
}

// explainEnd says why a container ended with no verdict from doctor.
func (r runner) explainEnd(end *corev1.ContainerStateTerminated) error {
	const killed = 128 + 9
	if end.ExitCode == killed {
		return fmt.Errorf("doctor was killed (%s), as happens when the pod stops or runs out of memory; run it again", end.Reason)
	}
	return fmt.Errorf("doctor did not run to its end (%s, status %d): %s; check that %q is wayout's image, with %s and %s",
		end.Reason, end.ExitCode, strings.TrimSpace(end.Message), r.Image, launcher.Doctor, plugin)
}
