package pods

import (
	"encoding/json"
	"maps"
	"os"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// startOldPod makes a namespace as the webhook of 619eda9 left it, and returns its
// name. No webhook may be installed yet, so that the install is an upgrade.
func startOldPod(l lab.Lab) (namespace string) {
	l.Helper()
	read := func(name string, object any) {
		text, err := os.ReadFile("testdata/" + name)
		l.Check(err)
		l.Check(yaml.UnmarshalStrict(text, object))
	}
	var secret corev1.Secret
	read("old-secret.yaml", &secret)
	secret.Data["ca-bundle.crt"] = []byte(l.Read("bump-ca.crt"))
	certs, err := trust.Parse(secret.Data["ca-bundle.crt"])
	l.Check(err)
	roots, err := truststore.Files(certs)
	l.Check(err)
	maps.Copy(secret.Data, roots)

	var pod corev1.Pod
	read("old-pod.yaml", &pod)
	restricted := lab.Template(l.ClientsImage()).Spec
	pod.Spec.TerminationGracePeriodSeconds = restricted.TerminationGracePeriodSeconds
	pod.Spec.Containers[0].SecurityContext = restricted.Containers[0].SecurityContext

	ns := l.Namespace()
	l.Kubectl("", "label", "namespace", ns.Name, "wayout.dev/inject=enabled")
	for _, object := range []any{secret, pod} {
		text, err := json.Marshal(object)
		l.Check(err)
		ns.Kubectl(string(text), "apply", "--server-side", "--field-manager=wayout-webhook", "-f-")
	}
	ns.Await("old")
	return ns.Name
}

// keepOldPod checks the pod of startOldPod, once a new pod has made the webhook write their Secret.
func (s shop) keepOldPod(namespace string) {
	s.ns = s.NamespaceNamed(namespace)
	s.ns.Run(lab.Template(shopImage(s.Lab), "shop", "get", outsideHTTPS))
	pod := s.ns.Await("old")
	if restarts := pod.Status.ContainerStatuses[0].RestartCount; restarts > 0 {
		s.Errorf("the pod was restarted %d times", restarts)
	}
	const calls = "curl -fsS $1; wget -nv -O- $1; git ls-remote $1; " +
		`python3 -c 'import httpx, sys; httpx.get(sys.argv[1]).raise_for_status()' $1; ` +
		"keytool -list -keystore /etc/wayout/ca/roots.p12 -storepass '' | grep -q trustedCertEntry"
	s.expect(pod, "old", "set "+outsideHTTPS+"; "+calls)

	pod.Kill() // the kubelet reads the Secret again, for the variables and for the volume
	s.expect(pod, "old", "set "+outsideHTTPS+"; "+calls)
	got := strings.TrimSpace(s.expect(pod, "old", "printenv https_proxy"))
	if diff := cmp.Diff(interceptingProxy(shopPassword), got); diff != "" {
		s.Errorf("the new container's proxy: %s", diff)
	}
}
