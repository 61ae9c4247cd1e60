package pods

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// startWithDoctor starts an injected pod of the clients, with the command at /tools/wayout.
func startWithDoctor(l lab.Lab, mode operand.CAMode) lab.Pod {
	ns := l.Namespace()
	template := lab.Template(l.ClientsImage())
	spec := &template.Spec
	spec.Volumes = []corev1.Volume{{Name: "tools", VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}}
	spec.InitContainers = lab.Template(l.BusyboxImage("doctor", l.Wayout()), "cp", "/usr/local/bin/wayout", "/tools").Spec.Containers
	spec.InitContainers[0].Name = "copy"
	spec.InitContainers[0].VolumeMounts = []corev1.VolumeMount{{Name: "tools", MountPath: "/tools"}}
	spec.Containers[0].VolumeMounts = slices.Clone(spec.InitContainers[0].VolumeMounts)

	rules := l.Router(proxy.Config{
		HTTPProxy: l.Get("SQUID_MIMIC"), HTTPSProxy: l.Get("SQUID_MIMIC"), NoProxy: ".svc", TrustedCA: []byte(l.Read("bump-ca.crt")),
	}).Load()
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "proxy"}}
	injection, err := operand.Inject(&template, companion, rules, operand.InjectOptions{CA: mode})
	l.Check(err)
	_, err = l.Admin().CoreV1().Secrets(ns.Name).Create(l.Context(), injection.Secret, metav1.CreateOptions{})
	l.Check(err)
	return ns.Start(template)
}

func TestDoctorInInjectedPods(t *testing.T) {
	type warning struct {
		Code    string
		Clients []string
	}
	for name, tt := range map[string]struct {
		mode operand.CAMode
		want []warning
	}{
		"everywhere": {operand.CAEverywhere, nil},
		"default":    {operand.CAAdd, []warning{{"ca-not-shared", []string{"curl", "urllib", "requests", "httpx", "Java"}}}},
		"replace":    {operand.CAReplace, []warning{{"ca-not-shared", []string{"Java"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Join(t)
			pod := startWithDoctor(l, tt.mode)
			if out, err := pod.Exec("curl", "-fsS", "https://outside.test/"); (err != nil) != (tt.mode == operand.CAAdd) {
				t.Errorf("curl: %v\n%s", err, out)
			}
			for closing, doctor := range map[string][]string{
				"To try the proxy and its login, give a URL.\n": {"/tools/wayout", "doctor"},
				"No fault found.\n":                             {"/tools/wayout", "doctor", "https://outside.test"},
			} {
				text, err := pod.Exec(doctor...)
				cleared := strings.HasSuffix(text, closing)
				if err != nil || cleared != (tt.want == nil) || strings.Contains(text, "finding") ||
					!strings.Contains(text, "accepts us as system:serviceaccount:") {
					t.Errorf("%v: %v\n%s", doctor, err, text)
				}
				out, err := pod.Exec(append(doctor, "--json")...)
				l.Check(err)
				var report struct{ Warnings []warning }
				l.Check(json.Unmarshal([]byte(out), &report))
				if diff := cmp.Diff(tt.want, report.Warnings); diff != "" {
					t.Errorf("%v (-want +got):\n%s", doctor, diff)
				}
			}
			out, _ := pod.Exec("env", "-u", "no_proxy", "-u", "NO_PROXY", "/tools/wayout", "doctor")
			if !strings.Contains(out, "api-server-proxied") {
				t.Errorf("with no list:\n%s", out)
			}
		})
	}
}
