package pods

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/test/lab"
)

// auditObjects are what the audited workloads refer to. The Service's pods are
// those of the Deployment "plain".
const auditObjects = `---
{apiVersion: v1, kind: Secret, metadata: {name: proxy},
  stringData: {http_proxy: "PROXY", HTTP_PROXY: "PROXY", HTTPS_PROXY: "PROXY", old: "WRONG"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: list}, data: {NAMES: ".svc,.cluster.local"}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: plain}, ports: [{port: 8080}]}}
`

// auditProbes are commands that succeed in a healthy pod. A Service's name times
// out at the proxy, whose look-up of it gets no answer.
var auditProbes = map[string]string{
	"api":     "curl -fsSm 20 --cacert /var" + clusterCA + " " + apiByIP,
	"service": `curl -fsSm 10 http://web.$(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace).svc.cluster.local:8080/hostname`,
	"short":   "curl -fsSm 10 http://web:8080/hostname",
	"outside": "curl -fsSm 10 -w '%{http_connect} %{http_code}' https://outside.test/",
}

// An auditedWorkload is a healthy container, with more entries at the end of its env.
type auditedWorkload struct {
	name, env string
	want      []string // its errors and warnings
	fails     string   // the probe that fails in it, if any
	with      string   // a part of what that prints
}

const auditedContainer = `
envFrom: [{secretRef: {name: proxy}}, {configMapRef: {name: list}, prefix: CLUSTER_}, {secretRef: {name: absent, optional: true}}]
volumeMounts: [{name: ca, mountPath: /ca}]
env:
- {name: SSL_CERT_FILE, value: /ca/bump}
- {name: CURL_CA_BUNDLE, value: $(SSL_CERT_FILE)}
- {name: NO_PROXY, value: "$(CLUSTER_NAMES),web,$(KUBERNETES_SERVICE_HOST),10.96.0.0/16"}
- {name: NO_PROXY, valueFrom: {configMapKeyRef: {name: list, key: absent, optional: true}}}
`

func auditedWorkloads(l lab.Lab) (healthy, faulty []auditedWorkload) {
	healthy = []auditedWorkload{
		{name: "healthy"},
		{name: "by-range", env: `- {name: NO_PROXY, value: ".svc,.cluster.local,web,10.96.0.0/16"}`},
	}
	faulty = []auditedWorkload{
		{"api", `- {name: NO_PROXY, value: "$(CLUSTER_NAMES),web"}`, []string{"error api-server-proxied"}, "api", "curl: (60)"},
		{
			"escaped", `- {name: NO_PROXY, value: "$(CLUSTER_NAMES),web,$$(KUBERNETES_SERVICE_HOST)"}`,
			[]string{"error api-server-proxied", "warning entry-doubtful"}, "api", "curl: (60)",
		},
		{"service", `- {name: NO_PROXY, value: "web,10.96.0.0/16"}`, []string{"error service-proxied"}, "service", "curl: (28)"},
		{
			"short", "- {name: NO_PROXY, value: \"$(CLUSTER_NAMES),10.96.0.0/16\"}\n- {name: WEB, value: \"http://web:8080\"}",
			[]string{"warning service-proxied"}, "short", "curl: (28)",
		},
		{
			"cases", `- {name: no_proxy, value: "$(CLUSTER_NAMES),web"}`,
			[]string{"warning api-server-proxied", "warning cases-differ"}, "api", "curl: (60)",
		},
		{"password", `- {name: HTTPS_PROXY, value: "` + l.Get("SQUID_BUMP") + `"}`, []string{"warning password-in-spec"}, "", ""},
		{"old-password", `- {name: HTTPS_PROXY, value: $(old)}`, []string{"error proxy-stale"}, "outside", "407"},
		{"old-proxy", `- {name: HTTPS_PROXY, value: "http://proxy.test:3999"}`, []string{"warning proxy-stale"}, "outside", "curl: (7)"},
		{
			"no-ca", "- {name: SSL_CERT_FILE}\n- {name: CURL_CA_BUNDLE, value: /ca/other}",
			[]string{"warning ca-missing"}, "outside", "curl: (60)",
		},
	}
	return healthy, faulty
}

func applyDeployment(l lab.Lab, namespace, name string, replicas int32, template corev1.PodTemplateSpec) {
	template.Labels["app"] = name
	text, err := json.Marshal(appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To(replicas), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
		},
	})
	l.Check(err)
	l.Kubectl(string(text), "apply", "-f-")
}

func (w auditedWorkload) template(l lab.Lab, image string) corev1.PodTemplateSpec {
	template := lab.Template(image)
	l.Check(yaml.UnmarshalStrict([]byte(auditedContainer+w.env), &template.Spec.Containers[0]))
	key := "bump"
	if w.name == "no-ca" {
		key = "other"
	}
	volumes := fmt.Appendf(nil, `[{name: ca, configMap: {name: cas, items: [{key: %s, path: %[1]s}]}}]`, key)
	l.Check(yaml.UnmarshalStrict(volumes, &template.Spec.Volumes))
	return template
}

// alarms returns the errors and warnings about the cluster and some namespaces, by owner.
func alarms(audit lab.Audit, namespaces ...string) map[string][]string {
	found := map[string][]string{}
	for _, f := range audit.Findings {
		if f.Severity != "info" && (f.Namespace == "" || slices.Contains(namespaces, f.Namespace)) {
			owner := f.Kind + "/" + f.Name + "/" + f.Container
			found[owner] = append(found[owner], f.Severity+" "+f.Code)
		}
	}
	return found
}

func TestAuditFindsWhatFailsAndNothingElse(t *testing.T) {
	l := lab.Join(t)
	ns, optedIn, image := l.Namespace(), l.Namespace(), l.BusyboxImage("curl", "/usr/bin/curl")
	via := l.Get("SQUID_BUMP")
	objects := strings.NewReplacer(`"PROXY"`, `"`+via+`"`, "WRONG", strings.Replace(via, "lab-secret", "retired", 1)).Replace(auditObjects)
	ns.Kubectl(objects, "apply", "-f-")
	ns.Kubectl("", "create", "configmap", "cas", "--from-file=bump="+l.Path("bump-ca.crt"), "--from-file=other="+l.Path("cluster-ca.crt"))
	check := func(when string, want map[string][]string, audit lab.Audit) {
		t.Helper()
		if diff := cmp.Diff(want, alarms(audit, ns.Name, optedIn.Name, "kube-system")); diff != "" {
			t.Errorf("%s: %s\n%+v", when, diff, audit.Findings)
		}
	}

	healthy, faulty := auditedWorkloads(l)
	applyDeployment(l, ns.Name, "plain", 1, lab.Template(lab.Busybox, "httpd", "-f", "-p", "8080", "-h", "/etc"))
	applyDeployment(l, "kube-system", "audited", 1, lab.Template(lab.Busybox))
	t.Cleanup(func() { l.Kubectl("", "-n=kube-system", "delete", "deployment/audited") })
	for _, w := range healthy {
		applyDeployment(l, ns.Name, w.name, 1, w.template(l, image))
	}
	// These two would be reported, but one has opted out and the other has finished.
	optedOut, finished := faulty[0].template(l, image), faulty[0].template(l, image)
	optedOut.Labels["wayout.dev/inject"] = "disabled"
	finished.Spec.Containers[0].Command = []string{"true"}
	applyDeployment(l, ns.Name, "opted-out", 1, optedOut)
	ns.Run(finished)
	for _, name := range []string{"plain", "healthy", "by-range", "opted-out"} {
		ns.AwaitDeployment(name)
	}
	l.Kubectl("", "-n=kube-system", "rollout", "status", "--timeout=3m", "deployment/audited")
	check("with no cluster proxy", map[string][]string{}, l.Audit("-A"))

	l.EnsureNamespace("wayout-system")
	l.Kubectl("", "-n=wayout-system", "create", "secret", "generic", "wayout-proxy",
		"--from-literal=httpsProxy="+via, "--from-file=ca-bundle.crt="+l.Path("bump-ca.crt"))
	t.Cleanup(func() { l.Kubectl("", "-n=wayout-system", "delete", "secret/wayout-proxy") })
	check("with a cluster proxy", map[string][]string{}, l.Audit("-A"))
	if audit := l.Audit("-n", ns.Name); audit.Status != 0 {
		t.Errorf("a healthy namespace gave %+v", audit)
	}

	want := map[string][]string{}
	for _, w := range faulty {
		applyDeployment(l, ns.Name, w.name, 1, w.template(l, image))
		want["Deployment/"+w.name+"/main"] = w.want
	}
	withSidecar := healthy[0].template(l, image)
	sidecar := faulty[0].template(l, image).Spec.Containers[0]
	sidecar.Name, sidecar.RestartPolicy = "sidecar", ptr.To(corev1.ContainerRestartPolicyAlways)
	withSidecar.Spec.InitContainers = []corev1.Container{sidecar}
	applyDeployment(l, ns.Name, "replicated", 2, withSidecar)
	want["Deployment/replicated/sidecar"] = faulty[0].want

	unstarted := auditedWorkload{env: `- {name: NO_PROXY, valueFrom: {configMapKeyRef: {name: list, key: absent}}}`}
	applyDeployment(l, ns.Name, "unstarted", 1, unstarted.template(l, image))
	want["Deployment/unstarted/main"] = []string{"error source-missing"}

	// Its pod is older than its namespace's label, so no webhook would have seen it.
	applyDeployment(l, optedIn.Name, "missing", 1, lab.Template(image))
	missing := optedIn.AwaitDeployment("missing")[0]
	l.Kubectl("", "label", "namespace", optedIn.Name, "wayout.dev/inject=enabled")
	want["Deployment/missing/main"] = []string{"error proxy-missing"}
	if out, err := missing.Exec("sh", "-c", "curl -kfsSm 5 https://outside.test/"); err == nil || !strings.Contains(out, "curl: (") {
		t.Errorf("with no proxy, the outside gave %v: %s", err, out)
	}

	for _, w := range slices.Concat(healthy, faulty) {
		pod := ns.AwaitDeployment(w.name)[0]
		for name, probe := range auditProbes {
			out, err := pod.Exec("sh", "-c", probe+" 2>&1") // two streams could arrive mixed within a word
			if (err != nil) != (name == w.fails) || err != nil && !strings.Contains(out, w.with) {
				t.Errorf("in %s, the probe %s gave %v: %s", w.name, name, err, out)
			}
		}
	}
	ns.AwaitDeployment("replicated")
	ns.Kubectl("", "wait", "pod", "-l=app=unstarted", "--timeout=3m",
		"--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=CreateContainerConfigError")
	audit := l.Audit("-A")
	check("with faults", want, audit)
	if audit.Status != 1 || audit.Findings[0].Severity != "error" {
		t.Errorf("the status is %d, and the first finding %+v", audit.Status, audit.Findings[0])
	}

	ns.Kubectl("", "create", "role", "pods", "--verb=list", "--resource=pods,replicasets,deployments")
	ns.Kubectl("", "create", "rolebinding", "pods", "--role=pods", "--user=viewer")
	check("for a user who may list only workloads", map[string][]string{
		"Cluster/settings/":        {"warning unknown"},
		"Cluster/secrets/":         {"warning unknown"},
		"Deployment/password/main": {"warning password-in-spec"},
	}, l.Audit("-n", ns.Name, "--as=viewer", "-l", "app in (healthy,api,password,plain)"))
}
