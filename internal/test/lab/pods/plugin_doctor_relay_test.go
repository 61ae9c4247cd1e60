package pods

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func TestPluginDoctorJudgesAPodWithTheRelayAsItsClientsDo(t *testing.T) {
	d := newPodDoctor(t)
	ca, err := os.ReadFile(d.Path("bump-ca.crt"))
	d.Check(err)
	start := func(name, via string) string {
		rules, err := proxy.Config{HTTPProxy: via, HTTPSProxy: via, TrustedCA: ca}.Compile()
		d.Check(err)
		template := lab.Template(d.ClientsImage())
		companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.ns.Name, Name: name}}
		injection, err := operand.Inject(&template, companion, rules, operand.InjectOptions{Relay: &operand.RelayOptions{Image: d.image}})
		d.Check(err)
		_, err = d.Admin().CoreV1().Secrets(d.ns.Name).Create(d.Context(), injection.Secret, metav1.CreateOptions{})
		d.Check(err)
		return d.ns.Start(template).Name
	}

	out, notes := d.expect(0, append(outside(start("right", d.Get("SQUID_BUMP"))), "http://outside.test"),
		"200 OK, by the route that the pod's relay chose", "accepts us as system:serviceaccount:")
	if strings.Contains(out, "will refuse what it signs") || strings.Contains(out, "ca-file") || strings.Contains(notes, "note:") {
		t.Errorf("a sound pod got a warning about its CAs, or a note: %s%s", out, notes)
	}

	wrong := start("wrong", strings.Replace(d.Get("SQUID"), "lab-secret", "stale", 1))
	out, _ = d.expect(1, append(outside(wrong), "http://outside.test", "--json"), "the pod's relay reports", "proxy.test:3128", "407")
	if got := strings.Count(out, `"code": "proxy-auth"`); got != 3 { // each URL's, and the first cause's
		t.Errorf("got the code proxy-auth %d times, want 3", got)
	}
}
