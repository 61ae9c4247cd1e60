package inject_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// overridden returns the entries of the omissions about containers' own variables.
func overridden(t *testing.T, injection operand.Injection) (entries []string) {
	t.Helper()
	for _, o := range injection.Omissions {
		if strings.Contains(o.Entry+o.Why, injectPassword) {
			t.Errorf("%v quotes a value", o)
		}
		if o.Code == "variable-overridden" {
			entries = append(entries, o.Entry)
		}
	}
	return entries
}

func TestInjectReportsAContainersOwnVariable(t *testing.T) {
	proxied := proxy.Config{HTTPProxy: injectProxy, HTTPSProxy: injectLogin, NoProxy: ".svc", TrustedCA: injectCA}
	elsewhere := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{Key: "proxy"}}
	for _, tt := range []struct {
		name     string
		config   proxy.Config
		own      corev1.EnvVar
		reported bool
	}{
		{"a stale proxy", proxied, corev1.EnvVar{Name: "HTTP_PROXY", Value: injectLogin}, true},
		{"its own list", proxied, corev1.EnvVar{Name: "NO_PROXY", Value: "a.test"}, false},
		{"a list of all", proxied, corev1.EnvVar{Name: "NO_PROXY", Value: "*"}, true},
		{"an empty one", proxied, corev1.EnvVar{Name: "https_proxy"}, true},
		{"a value from elsewhere", proxied, corev1.EnvVar{Name: "HTTPS_PROXY", ValueFrom: elsewhere}, true},
		{"its own CAs", proxied, corev1.EnvVar{Name: "SSL_CERT_DIR", Value: "/mine"}, true},
		{"the same proxy", proxied, corev1.EnvVar{Name: "HTTP_PROXY", Value: injectProxy + "/"}, false},
		{"the same login", proxied, corev1.EnvVar{Name: "HTTPS_PROXY", Value: injectLogin}, false},
		{"an outranked ALL_PROXY", proxied, corev1.EnvVar{Name: "ALL_PROXY", Value: injectLogin}, false},
		{"a removed proxy", proxy.Config{}, corev1.EnvVar{Name: "HTTPS_PROXY", Value: injectLogin}, true},
		{"ALL_PROXY with no proxy", proxy.Config{}, corev1.EnvVar{Name: "all_proxy", Value: injectLogin}, true},
		{"an empty one with no proxy", proxy.Config{}, corev1.EnvVar{Name: "HTTPS_PROXY"}, false},
		{"a list with no proxy", proxy.Config{}, corev1.EnvVar{Name: "NO_PROXY", Value: "a.test"}, false},
	} {
		c := plainInjectCall()
		c.config, c.options.Containers = tt.config, []string{"main"}
		c.main().Env = []corev1.EnvVar{tt.own}
		c.template.Spec.Containers[1].Env = []corev1.EnvVar{tt.own} // left out, so not reported
		var want []string
		if tt.reported {
			want = []string{"main/" + tt.own.Name}
		}
		for range 2 {
			if diff := cmp.Diff(want, overridden(t, c.run(t))); diff != "" {
				t.Errorf("%s (-want +got):\n%s", tt.name, diff)
			}
		}
	}
}

func TestInjectTakesBackItsOwnAfterAnnotationsAreReplaced(t *testing.T) {
	for _, mode := range []operand.CAMode{"", operand.CAAdd, operand.CAReplace, operand.CASkip} {
		c := fullInjectCall()
		c.options.CA = mode
		c.run(t)
		want := c.template.DeepCopy()
		c.template.Annotations = nil
		got := overridden(t, c.run(t))
		if diff := cmp.Diff(want, c.template); diff != "" || got != nil {
			t.Errorf("mode %q: omitted %v, %s", mode, got, diff)
		}

		// A plain variable with another value may be anyone's, so it stays and is reported.
		c.template.Annotations = nil
		c.config, c.options = proxy.Config{}, operand.InjectOptions{Containers: []string{"main"}}
		if diff := cmp.Diff([]string{"main/http_proxy", "main/HTTP_PROXY"}, overridden(t, c.run(t))); diff != "" {
			t.Errorf("mode %q (-want +got):\n%s", mode, diff)
		}
		left := c.env()
		delete(left, "NODE_USE_ENV_PROXY")
		if pod := c.template.Spec; len(pod.Volumes)+len(c.main().VolumeMounts) > 0 || len(pod.InitContainers) != 1 || len(left) != 2 {
			t.Errorf("mode %q: left %+v", mode, pod)
		}
	}
}
