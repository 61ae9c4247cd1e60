package doctorpod

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestNewContainerCopiesWhatIsAllowed(t *testing.T) {
	pod := parse[corev1.Pod](t, `
metadata: {uid: u}
spec:
  containers:
  - name: app
    ports: [{containerPort: 80}]
    resources: {limits: {cpu: 1}}
    securityContext: {runAsNonRoot: true}
    envFrom: [{secretRef: {name: proxy}}]
    env:
    - {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}
    - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    volumeMounts:
    - {name: a, mountPath: /wayout-data}
    - {name: a, mountPath: /ca.pem, subPath: $ca}
    - {name: a, mountPath: /logs, subPathExpr: $(POD)}
    - {name: a, mountPath: /wayout/}
status:
  containerStatuses: [{name: app, state: {running: {}}, user: {linux: {uid: 7, gid: 8}}}]`)
	want := parse[corev1.EphemeralContainer](t, `
image: wayout
targetContainerName: app
terminationMessagePath: /dev/termination-log
command: [/kubectl-wayout, doctor-launcher, --pod-uid=u, --target=app, --check-user, "--moved=/wayout-data:/wayout-data",
  "--moved=/ca.pem:/.wayout-mounts/1/$$ca", "--moved=/logs:/.wayout-mounts/2/$(POD)", "--moved=/wayout:/.wayout-mounts/3", --]
args: [$$(KEY)]
securityContext: {runAsNonRoot: true, runAsUser: 7, runAsGroup: 8}
envFrom: [{secretRef: {name: proxy}}]
env:
- {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}
- {name: CPUS, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu}}}
volumeMounts:
- {name: a, mountPath: /wayout-data}
- {name: a, mountPath: /.wayout-mounts/1, readOnly: true}
- {name: a, mountPath: /.wayout-mounts/2, readOnly: true}
- {name: a, mountPath: /.wayout-mounts/3, readOnly: true}`)
	app, err := findTarget(pod, "")
	if err != nil {
		t.Fatal(err)
	}
	got, notes := newContainer(pod, app, nil, Options{Image: "wayout", Args: []string{"$(KEY)"}})
	if diff := cmp.Diff(*want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(notes) != 3 {
		t.Errorf("got notes %q, want one for each moved mount", notes)
	}
}

func TestNewContainerBesideOneThatIsNotRunning(t *testing.T) {
	got, notes := newContainer(new(corev1.Pod), target{Container: corev1.Container{Name: "app"}}, nil, Options{})
	if got.TargetContainerName != "" || len(notes) != 1 || !strings.Contains(notes[0], "names its user") {
		t.Errorf("got target %q and notes %q", got.TargetContainerName, notes)
	}
}

func TestDefaultContainer(t *testing.T) {
	const spec = "\nspec: {containers: [{name: first}, {name: second}], initContainers: [{name: done}, {name: sidecar, restartPolicy: " +
		"Always}, {name: stuck}]}"
	for _, tt := range [][2]string{
		{"status: {phase: Running}", "first"},
		{"metadata: {annotations: {kubectl.kubernetes.io/default-container: second}}", "second"},
		{"metadata: {annotations: {kubectl.kubernetes.io/default-container: gone}}", "first"},
		{
			"status: {phase: Pending, initContainerStatuses: [{name: done, state: {terminated: {exitCode: 0}}}, {name: sidecar, " +
				"started: true}]}",
			"stuck",
		},
	} {
		if got := defaultContainer(parse[corev1.Pod](t, tt[0]+spec)); got != tt[1] {
			t.Errorf("%s: got %s, want %s", tt[0], got, tt[1])
		}
	}
}

func TestCheckPodRefusesWhereNothingWouldStart(t *testing.T) {
	for pod, want := range map[string]string{
		"{status: {phase: Failed}}":                               "has finished",
		"{metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}}": "being deleted",
		"{}": "on no node",
		"{metadata: {annotations: {kubernetes.io/config.mirror: a}}, spec: {nodeName: a}}": "static pod",
		"{spec: {nodeName: a, os: {name: windows}}}":                                       "for Linux",
	} {
		if err := checkPod(parse[corev1.Pod](t, pod)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pod, err, want)
		}
	}
}
