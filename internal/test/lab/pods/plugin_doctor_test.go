package pods

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/test/lab"
)

// A podDoctor runs "kubectl wayout doctor" in one namespace.
type podDoctor struct {
	lab.Lab
	ns    lab.Namespace
	image string
}

// newPodDoctor makes a namespace whose Secret "proxy" has the intercepting
// Squid's URL, and whose ConfigMap "ca" has its CA.
func newPodDoctor(t *testing.T) podDoctor {
	l := lab.Join(t)
	d := podDoctor{l, l.Namespace(), l.WayoutImage()}
	d.ns.Kubectl("", "create", "secret", "generic", "proxy", "--from-literal=HTTPS_PROXY="+l.Get("SQUID_BUMP"))
	d.ns.Kubectl("", "create", "configmap", "ca", "--from-file=ca.pem="+l.Path("bump-ca.crt"))
	return d
}

// expect runs doctor, checks its exit code and that it says some things, and
// returns what it printed. A later --image outranks wayout's.
func (d podDoctor) expect(code int, args []string, says ...string) (stdout, stderr string) {
	d.Helper()
	doctor := []string{"doctor", "--kubeconfig", d.Path("kubeconfig-direct"), "-n", d.ns.Name, "--image", d.image}
	cmd := exec.Command(d.Plugin(), append(doctor, args...)...)
	var out, errs strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	all := out.String() + errs.String()
	d.Logf("doctor %v\n%s", args, all)
	if cmd.ProcessState.ExitCode() != code || strings.Contains(all, "lab-secret") {
		d.Errorf("got %v, want exit status %d and no password", err, code)
	}
	for _, text := range says {
		if !strings.Contains(all, text) {
			d.Errorf("it does not say %q", text)
		}
	}
	return out.String(), errs.String()
}

// proxied returns a template with the proxy from the Secret, and its CA as one
// file at caPath unless that is empty.
func proxied(template corev1.PodTemplateSpec, caPath string) corev1.PodTemplateSpec {
	main := &template.Spec.Containers[0]
	main.EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "proxy"}}},
	}
	main.Env = []corev1.EnvVar{{Name: "NO_PROXY", Value: "10.0.0.0/8"}}
	if caPath != "" {
		main.VolumeMounts = []corev1.VolumeMount{{Name: "ca", MountPath: caPath, SubPath: "ca.pem"}}
		template.Spec.Volumes = []corev1.Volume{{Name: "ca", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "ca"}},
		}}}
	}
	return template
}

// distroless returns a pod of wayout's image, which waits for input that never comes.
func (d podDoctor) distroless(caPath string) corev1.PodTemplateSpec {
	template := proxied(lab.Template(d.image, "/wayout", "explain", "--from", "-"), caPath)
	template.Spec.Containers[0].Stdin = true
	return template
}

func outside(pod string) []string { return []string{pod, "--", "https://outside.test"} }

func TestPluginDoctorInADeploymentsDistrolessPod(t *testing.T) {
	d := newPodDoctor(t)
	template := d.distroless("/etc/proxy/ca.pem")
	main := &template.Spec.Containers[0]
	main.Env = append(main.Env, corev1.EnvVar{Name: "SSL_CERT_FILE", Value: "/etc/proxy/ca.pem"})
	_, err := d.Admin().AppsV1().Deployments(d.ns.Name).Create(d.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	d.Check(err)
	pod := d.ns.AwaitDeployment("app")[0]

	d.expect(0, outside(pod.Name), "200 OK", "No fault found.",
		"accepts us as system:serviceaccount:"+d.ns.Name+":default", "/etc/proxy/ca.pem cannot be copied")
	out, _ := d.expect(0, append(outside("pod/"+pod.Name), "--json"))
	var report struct{ OK bool }
	if err := json.Unmarshal([]byte(out), &report); err != nil || !report.OK {
		t.Errorf("the output is not a report that passes: %v", err)
	}
	if out, _ := d.expect(2, []string{pod.Name, "--", "--$(HTTPS_PROXY)"}, "unknown flag: --$(HTTPS_PROXY)"); out != "" {
		t.Errorf("an error went to standard output: %s", out)
	}

	after := d.ns.AwaitDeployment("app")[0]
	spec, err := json.Marshal(after.Spec)
	d.Check(err)
	if after.UID != pod.UID || after.Status.ContainerStatuses[0].RestartCount != 0 || strings.Contains(string(spec), "lab-secret") {
		t.Errorf("the pod was restarted, or its spec has the password: %s", spec)
	}
	if got := d.complete("doctor", ""); !strings.Contains(got, pod.Name+"\n") {
		t.Errorf("completion gives %q", got)
	}
	if got := d.complete("doctor", pod.Name, "-c", ""); !strings.HasPrefix(got, "main\n") {
		t.Errorf("completion gives %q", got)
	}
}

// complete returns what a shell would offer for the last of some arguments.
func (d podDoctor) complete(args ...string) string {
	d.Helper()
	complete := []string{"__complete", "--kubeconfig", d.Path("kubeconfig-direct"), "-n", d.ns.Name}
	out, err := exec.Command(d.Plugin(), append(complete, args...)...).Output()
	d.Check(err)
	return string(out)
}

func TestPluginDoctorSeesWhatTheContainerSees(t *testing.T) {
	d := newPodDoctor(t)
	yes, user := true, int64(1234)

	// The same pod fails without the CA, and passes with it among the system's roots.
	d.expect(1, outside(d.ns.Start(d.distroless("")).Name), "First cause: https://outside.test (untrusted)")
	d.expect(0, outside(d.ns.Start(d.distroless("/etc/ssl/certs/ca-certificates.crt")).Name), "200 OK")

	// The spec is right, but the process is not. It is not PID 1, and has a user of its own.
	const script = "HTTPS_PROXY=http://proxy.test:1 exec /bin/sleep 1000"
	template := proxied(lab.Template(lab.Busybox, "sh", "-c", script), "/etc/ssl/certs/proxy.pem")
	template.Spec.ShareProcessNamespace = &yes
	template.Spec.Containers[0].SecurityContext.RunAsUser = &user
	d.expect(1, outside(d.ns.Start(template).Name), "proxy.test:1", "runs with another HTTPS_PROXY")

	// A volume lies where the command is.
	template = proxied(lab.Template(lab.Busybox), "/wayout")
	template.Spec.Containers[0].VolumeMounts[0].SubPath = ""
	d.expect(0, append(outside(d.ns.Start(template).Name), "--ca-file", "/wayout/ca.pem"), "200 OK", "would hide")
}

func TestPluginDoctorWarnsOfTheImagesOwnClients(t *testing.T) {
	d := newPodDoctor(t)
	template := proxied(lab.Template(d.ClientsImage()), "/etc/proxy/ca.pem")
	main := &template.Spec.Containers[0]
	main.Env = append(main.Env, corev1.EnvVar{Name: "SSL_CERT_FILE", Value: "/etc/proxy/ca.pem"})
	d.expect(0, outside(d.ns.Start(template).Name), "200 OK", "but requests and Java will refuse", "chain-not-strict")
}

func TestPluginDoctorBecomesAUserThatTheSpecDoesNotName(t *testing.T) {
	d := newPodDoctor(t)
	d.Kubectl("", "label", "--overwrite", "namespace", d.ns.Name, "pod-security.kubernetes.io/enforce=baseline")
	sleeper := lab.Template(lab.Busybox, "busybox", "nsenter", "-F", "-S1234", "-G2345", "/bin/sleep", "1000")
	template := proxied(sleeper, "/etc/ssl/certs/proxy.pem")
	template.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64)}
	// The kubelet gives the token to the user of the spec alone.
	pod := d.ns.Start(template)
	_, errs := d.expect(1, outside(pod.Name), "runs as 1234:2345", "200 OK", "uid 1234 may not read the token")
	if strings.Contains(errs, "may not hold") {
		t.Error("doctor could not read the process")
	}
}

func TestPluginDoctorBesideACrashingInitContainer(t *testing.T) {
	d := newPodDoctor(t)
	template := proxied(lab.Template(lab.Busybox, "false"), "/etc/ssl/certs/proxy.pem")
	spec := template.Spec
	spec.InitContainers, spec.Containers = spec.Containers, lab.Template(lab.Busybox).Spec.Containers
	spec.InitContainers[0].Name = "fetch"
	crashing := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "crashing"}, Spec: spec}
	_, err := d.Admin().CoreV1().Pods(d.ns.Name).Create(d.Context(), crashing, metav1.CreateOptions{})
	d.Check(err)
	d.ns.Kubectl("", "wait", "--timeout=3m", "--for=jsonpath={.status.initContainerStatuses[0].restartCount}=1", "pod/crashing")
	d.ns.Kubectl("", "wait", "--timeout=3m",
		"--for=jsonpath={.status.initContainerStatuses[0].lastState.terminated.exitCode}=1", "pod/crashing")
	d.expect(0, outside("crashing"), `checking container "fetch"`, "200 OK", `the result may not hold for container "fetch"`)
}

func TestPluginDoctorOutlivesAContainerThatStops(t *testing.T) {
	d := newPodDoctor(t)
	// The first container ends as soon as another joins its namespace.
	const script = "until grep -qs doctor-launche[r] /proc/[0-9]*/cmdline; do :; done"
	template := proxied(lab.Template(lab.Busybox, "sh", "-c", script), "/etc/ssl/certs/proxy.pem")
	user := int64(1234)
	template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: &user, RunAsGroup: &user}
	template.Spec.Containers = append(template.Spec.Containers, lab.Template(lab.Busybox).Spec.Containers...)
	template.Spec.Containers[1].Name = "stays"
	d.expect(0, outside(d.ns.Start(template).Name), `container "main" has stopped`, "200 OK", "may not hold")
}

func TestPluginDoctorSaysWhyItCannotRun(t *testing.T) {
	d := newPodDoctor(t)
	pod := d.ns.Start(lab.Template(lab.Busybox)).Name
	d.ns.Kubectl("", "create", "role", "reader", "--verb=get", "--resource=pods")
	d.ns.Kubectl("", "create", "rolebinding", "reader", "--role=reader", "--user=reader")

	d.expect(1, []string{"absent"}, `has no pod "absent"`)
	d.expect(1, []string{pod, "-c", "absent"}, `has no container "absent"; it has main`)
	d.expect(1, []string{d.ns.Run(lab.Template(lab.Busybox, "true")).Name}, "has finished")
	d.expect(1, []string{pod, "--as", "reader"}, "you may not patch pods/ephemeralcontainers or get pods/log")
	if added := d.ns.Kubectl("", "get", "pod", pod, "-o=jsonpath={.spec.ephemeralContainers}"); added != "" {
		t.Errorf("a refusal added %s", added)
	}
	d.expect(1, []string{pod, "--image", lab.Busybox}, "is wayout's image")
	d.expect(1, []string{pod, "--image", "localhost/absent:lab"}, `cannot pull image "localhost/absent:lab"`)
}
