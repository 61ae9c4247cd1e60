package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestVariablesAreWorkedOutAsByTheKubelet(t *testing.T) {
	config := serve(t, "secrets/locked",
		object(configMap("first"), "X=first", "Y=$(X)"), object(secret("second"), "X=second"))
	a, err := newAuditor(t.Context(), config, Options{})
	if err != nil {
		t.Fatal(err)
	}
	doubling := `env: [{name: X, value: x}`
	for range 64 {
		doubling += `, {name: X, value: "$(X)$(X)"}`
	}
	const unset = "(unset)"
	for _, test := range []struct{ name, pod, container, want string }{
		{name: "nothing", want: unset},
		{name: "the last entry wins", container: `env: [{name: X, value: a}, {name: X, value: b}]`, want: "b"},
		{name: "an empty entry wins too", container: `{envFrom: [{configMapRef: {name: first}}], env: [{name: X}]}`, want: ""},
		{name: "the last envFrom wins", container: `envFrom: [{configMapRef: {name: first}}, {secretRef: {name: second}}]`, want: "second"},
		{
			name:      "a prefix",
			container: `{envFrom: [{prefix: P_, configMapRef: {name: first}}], env: [{name: X, value: "$(P_X) $(X)"}]}`,
			want:      "first $(X)",
		},
		{
			name:      "only earlier entries count",
			container: `env: [{name: A, value: a}, {name: X, value: "$(A)$(B)"}, {name: B, value: b}, {name: A, value: c}]`,
			want:      "a$(B)",
		},
		{
			name:      "a name refers to its earlier value",
			container: `{envFrom: [{configMapRef: {name: first}}], env: [{name: X, value: "$(X),more"}]}`,
			want:      "first,more",
		},
		{
			name:      "escapes",
			container: `env: [{name: A, value: a}, {name: X, value: "$$(A) $$$(A) $A $() $(A $$ $"}]`,
			want:      "$(A) $a $A $() $(A $ $",
		},
		{
			name:      "a ConfigMap is not expanded",
			container: `env: [{name: X, value: a}, {name: X, valueFrom: {configMapKeyRef: {name: first, key: "Y"}}}]`,
			want:      "$(X)",
		},
		{
			name:      "an optional key keeps the earlier value",
			container: `env: [{name: X, value: a}, {name: X, valueFrom: {secretKeyRef: {name: second, key: Z, optional: true}}}]`,
			want:      "a",
		},
		{
			name:      "an optional object",
			container: `envFrom: [{secretRef: {name: second}}, {secretRef: {name: gone, optional: true}}]`,
			want:      "second",
		},
		{
			name:      "a required key",
			container: `env: [{name: X, valueFrom: {secretKeyRef: {name: second, key: Z}}}]`,
			want:      "the key Z of Secret second does not exist",
		},
		{name: "a required object", container: `envFrom: [{configMapRef: {name: gone}}]`, want: "ConfigMap gone does not exist"},
		{
			name: "what cannot matter is not read",
			container: `{envFrom: [{prefix: DB_, secretRef: {name: locked}}], env: [{name: B, valueFrom: {secretKeyRef: {name: locked, ` +
				`key: B}}}]}`,
			want: unset,
		},
		{
			name:      "optional does not excuse forbidden",
			container: `envFrom: [{secretRef: {name: locked, optional: true}}]`,
			want:      "reading Secret locked: forbidden (get secrets locked)",
		},
		{
			name: "Services",
			container: `env: [{name: X, value: "$(KUBERNETES_SERVICE_HOST) $(MY_CART_SERVICE_PORT_WEB) $(MY_CART_PORT) ` +
				`$(MY_CART_PORT_8080_TCP_ADDR)"}]`,
			want: "10.96.0.1 8080 tcp://10.96.7.7:8080 10.96.7.7",
		},
		{
			name:      "no Service links",
			pod:       `spec: {enableServiceLinks: false}`,
			container: `env: [{name: X, value: "$(KUBERNETES_SERVICE_PORT) $(MY_CART_PORT)"}]`,
			want:      "443 $(MY_CART_PORT)",
		},
		{
			name:      "a field",
			pod:       `status: {hostIP: 10.0.0.2}`,
			container: `env: [{name: X, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]`,
			want:      "10.0.0.2",
		},
		{
			name:      "an annotation",
			pod:       `metadata: {annotations: {a/b: c}}`,
			container: `env: [{name: X, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['a/b']"}}}]`,
			want:      "c",
		},
		{
			name:      "a field of a pod with no node",
			container: `env: [{name: X, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]`,
			want:      "X is the pod's status.podIP, which is not set yet",
		},
		{name: "references that double", container: doubling + "]", want: "X expands to more than Linux's limit of 128 KiB"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := with(pod(), test.pod, test.container)
			v, err := newContainer(newNamespace(t.Context(), a, "shop"), p, &p.Spec.Containers[0]).lookup("X")
			got := v.String()
			if err != nil {
				got = fmt.Sprint(err)
			} else if v == nil {
				got = unset
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOwnServiceNamedKubernetesStandsForTheAPIServer(t *testing.T) {
	for _, test := range []struct{ name, address, pod, forbidden, want string }{
		{name: "it has an address", address: "172.30.0.9", want: "error api-server-proxied"},
		{name: "it has a public address", address: "198.51.100.9", want: "error api-server-proxied"},
		{name: "it is headless", address: "None"},
		{name: "it is an external name"},
		{name: "links are off", address: "172.30.0.9", pod: `spec: {enableServiceLinks: false}`},
		{name: "it cannot be read", address: "172.30.0.9", forbidden: "shop/services", want: "info unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			service := &corev1.Service{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "kubernetes"},
				Spec:       corev1.ServiceSpec{ClusterIP: test.address, Ports: []corev1.ServicePort{{Port: 6443, Protocol: "TCP"}}},
			}
			p := with(pod("HTTPS_PROXY="+openProxy, "NO_PROXY="+goodList), test.pod, "")
			findings := run(t, serve(t, test.forbidden, p, service))
			if got := codes(findings); got != test.want {
				t.Fatalf("got %q, want %q", got, test.want)
			}
			if strings.HasPrefix(test.want, "error") && !strings.Contains(findings[0].Problem, test.address+":6443") {
				t.Errorf("another address is judged: %s", findings[0].Problem)
			}
		})
	}
}
