package lab

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const injectedCloudPassword = "cloud-pa$$word"

// restrictedTemplate is secured by container, so that the injected container
// can inherit nothing from the pod.
func restrictedTemplate() corev1.PodTemplateSpec {
	yes, no := true, false
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "driver"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "driver", Image: "driver:1", SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: &yes, AllowPrivilegeEscalation: &no,
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}}}},
	}
}

func injectedMerge() *operand.MergeOptions {
	return &operand.MergeOptions{
		Image: "wayout:1", Cloud: "azure", Args: []string{"--disable-identity-extension-auth"},
		ConfigMap: &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "config"},
			Data:       map[string]string{"cloud.conf": `{"location": "west"}`},
		},
		Credentials: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}, Data: map[string][]byte{
			"azure_client_id": []byte("id"), "azure_client_secret": []byte(injectedCloudPassword),
		}},
	}
}

func (l Lab) inject(
	template *corev1.PodTemplateSpec, companion *corev1.Secret, config proxy.Config, options operand.InjectOptions,
) *corev1.Secret {
	l.Helper()
	injection, err := operand.Inject(template, companion, l.Router(config).Load(), options)
	l.Check(err)
	return injection.Secret
}

func TestInjectedWorkloadsAreAdmitted(t *testing.T) {
	for name, options := range map[string]operand.InjectOptions{
		"every runtime": {}, "replaced CA": {CA: operand.CAReplace}, "relay": {Relay: &operand.RelayOptions{Image: "wayout:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			ctx, core, apps, create := t.Context(), l.Admin().CoreV1(), l.Admin().AppsV1(), metav1.CreateOptions{FieldValidation: "Strict"}
			namespace, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				GenerateName: "inject-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}}, create)
			l.Check(err)
			ns := namespace.Name
			_, err = core.ServiceAccounts(ns).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, create)
			l.Check(err)

			config := proxy.Config{
				HTTPProxy: l.Get("TINYPROXY"), HTTPSProxy: l.Get("SQUID"), NoProxy: ".svc", TrustedCA: []byte(l.Read("lab-ca.crt")),
			}
			options.Merge = injectedMerge()
			template := restrictedTemplate()
			secret := l.inject(&template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "companion"}}, config, options)
			secret, err = core.Secrets(ns).Create(ctx, secret, create)
			l.Check(err)
			if !strings.Contains(string(secret.Data["https_proxy"])+string(secret.Data["relay.json"]), l.Get("PROXY_PASSWORD")) {
				t.Error("the Secret lacks the password")
			}

			meta, selector := metav1.ObjectMeta{Name: "driver"}, &metav1.LabelSelector{MatchLabels: template.Labels}
			deployment, err := apps.Deployments(ns).Create(ctx, &appsv1.Deployment{
				ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: template},
			}, create)
			l.Check(err)
			daemons, err := apps.DaemonSets(ns).Create(ctx, &appsv1.DaemonSet{
				ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
			}, create)
			l.Check(err)
			plain, err := core.PodTemplates(ns).Create(ctx, &corev1.PodTemplate{ObjectMeta: meta, Template: restrictedTemplate()}, create)
			l.Check(err)

			// Pod Security is enforced on pods only, and the lab has no controller to make them.
			objects := []metav1.Object{deployment, daemons}
			for _, stored := range []corev1.PodTemplateSpec{deployment.Spec.Template, daemons.Spec.Template} {
				pod := &corev1.Pod{ObjectMeta: stored.ObjectMeta, Spec: *stored.Spec.DeepCopy()}
				pod.GenerateName = "driver-"
				admitted, err := core.Pods(ns).Create(ctx, pod, create)
				l.Check(err)
				objects = append(objects, admitted)
				pod.Spec.InitContainers[0].SecurityContext = nil
				if _, err := core.Pods(ns).Create(ctx, pod, create); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
					t.Errorf("without the init container's securityContext: %v", err)
				}

				again := stored.DeepCopy()
				l.inject(again, secret, config, options)
				if diff := cmp.Diff(&stored, again); diff != "" {
					t.Errorf("injecting the stored template: %s", diff)
				}
				l.inject(again, secret, proxy.Config{}, operand.InjectOptions{})
				if diff := cmp.Diff(&plain.Template, again); diff != "" {
					t.Errorf("turning off: %s", diff)
				}
			}

			text, err := json.Marshal(objects)
			l.Check(err)
			encoded := base64.StdEncoding.EncodeToString([]byte(config.HTTPSProxy))
			for _, password := range []string{l.Get("PROXY_PASSWORD"), injectedCloudPassword, encoded} {
				if strings.Contains(string(text), password) {
					t.Errorf("%q is in %s", password, text)
				}
			}
		})
	}
}

// mountInjected fills a directory for each of a template's volumes, as a kubelet would.
func (l Lab) mountInjected(pod corev1.PodSpec, objects map[string]map[string][]byte) map[string]string {
	dirs := map[string]string{}
	for _, volume := range pod.Volumes {
		dirs[volume.Name] = l.TempDir()
		var files map[string][]byte
		var items []corev1.KeyToPath
		switch {
		case volume.Secret != nil:
			files, items = objects[volume.Secret.SecretName], volume.Secret.Items
		case volume.ConfigMap != nil:
			files, items = objects[volume.ConfigMap.Name], volume.ConfigMap.Items
		default:
			continue
		}
		if data := files; len(items) > 0 {
			files = map[string][]byte{}
			for _, item := range items {
				files[item.Path] = data[item.Key]
			}
		}
		l.Check(simnet.Mount(dirs[volume.Name], files))
	}
	return dirs
}

// seenFromContainer turns a container's paths into those of the directories.
func seenFromContainer(c corev1.Container, dirs map[string]string) *strings.Replacer {
	pairs := []string{"$$", "$"}
	for _, mount := range c.VolumeMounts {
		pairs = append(pairs, mount.MountPath, dirs[mount.Name])
	}
	return strings.NewReplacer(pairs...)
}

func TestInjectedMergeRuns(t *testing.T) {
	l := Join(t)
	template, merge := restrictedTemplate(), injectedMerge()
	merge.MountPath = "/etc/cloud"
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "companion"}}
	l.inject(&template, companion, proxy.Config{}, operand.InjectOptions{Merge: merge})
	dirs := l.mountInjected(template.Spec, map[string]map[string][]byte{
		"config": {"cloud.conf": []byte(merge.ConfigMap.Data["cloud.conf"])}, "cloud": merge.Credentials.Data,
	})

	container := template.Spec.InitContainers[0]
	cmd := exec.Command(l.Wayout())
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, seenFromContainer(container, dirs).Replace(arg))
	}
	if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), injectedCloudPassword) {
		t.Fatalf("%v\n%s", err, out)
	}

	path := seenFromContainer(template.Spec.Containers[0], dirs).Replace(filepath.Join(merge.MountPath, "cloud.conf"))
	text, err := os.ReadFile(path)
	l.Check(err)
	type azure struct{ Location, AADClientID, AADClientSecret string }
	var got azure
	l.Check(json.Unmarshal(text, &got))
	if diff := cmp.Diff(azure{"west", "id", injectedCloudPassword}, got); diff != "" {
		t.Error(diff)
	}
	info, err := os.Stat(path)
	l.Check(err)
	if info.Mode().Perm() != 0o644 {
		t.Errorf("another user cannot read mode %v", info.Mode())
	}
}

// plainPodClient uses nothing but the standard library's reading of the environment.
const plainPodClient = `package main

import ("crypto/x509"; "fmt"; "net/http"; "os")

func main() {
	_, err := http.Get("https://outside.test/")
	api, _ := http.NewRequest("GET", "https://10.0.0.1:6443/", nil)
	via, _ := http.ProxyFromEnvironment(api)
	roots, _ := x509.SystemCertPool()
	fmt.Fprint(os.Stdout, err, via, len(roots.Subjects()) > 10)
}
`

func TestInjectedEnvironmentServesAPlainGoProgram(t *testing.T) {
	l := Join(t)
	dir := t.TempDir()
	l.Check(os.WriteFile(filepath.Join(dir, "main.go"), []byte(plainPodClient), 0o600))
	if out, err := exec.Command("go", "build", "-C", dir, "-o", "client", "main.go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	template := restrictedTemplate()
	secret := l.inject(&template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "companion"}},
		proxy.Config{HTTPSProxy: l.Get("SQUID_BUMP"), APIServer: "10.0.0.1:6443", TrustedCA: []byte(l.Read("bump-ca.crt"))},
		operand.InjectOptions{CA: operand.CAAdd})
	container := template.Spec.Containers[0]
	paths := seenFromContainer(container, l.mountInjected(template.Spec, map[string]map[string][]byte{secret.Name: secret.Data}))

	cmd := exec.Command(filepath.Join(dir, "client"))
	for _, v := range container.Env {
		value := paths.Replace(v.Value)
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
			value = string(secret.Data[v.ValueFrom.SecretKeyRef.Key])
		}
		cmd.Env = append(cmd.Env, v.Name+"="+value)
	}
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != "<nil> <nil> true" {
		t.Errorf("want no error, no proxy for the API server, and the system's roots kept; got %s, %v", out, err)
	}
}

func TestZeroOptionsServeEveryClient(t *testing.T) {
	l := Join(t)
	clients, dir := l.defaultClients()
	var env []string
	template := restrictedTemplate()
	secret := l.inject(&template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "companion"}},
		proxy.Config{HTTPSProxy: l.Get("SQUID_MIMIC"), NoProxy: "fd00::/64", TrustedCA: []byte(l.Read("bump-ca.crt"))},
		operand.InjectOptions{})
	files := l.TempDir()
	paths := strings.NewReplacer("/etc/wayout/ca", files, "$(WAYOUT_POD_IP)", "fd00::7")
	for _, item := range template.Spec.Volumes[0].Secret.Items {
		path := filepath.Join(files, item.Path)
		l.Check(os.MkdirAll(filepath.Dir(path), 0o700))
		l.Check(os.WriteFile(path, []byte(paths.Replace(string(secret.Data[item.Key]))), 0o600))
	}
	for _, v := range template.Spec.Containers[0].Env {
		env = append(env, v.Name+"="+kubeletReferences.ReplaceAllString(paths.Replace(v.Value), "10.0.0.9"))
	}
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			out, err := runWith(dir, append([]string{"PATH=" + c.path + ":/usr/bin:/bin"}, env...), "sh", "-c", c.command)
			if err != nil || !strings.Contains(out, c.want) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

var kubeletReferences = regexp.MustCompile(`\$\(\w+\)`)
