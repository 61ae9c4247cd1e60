package audit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func service(namespace, name, address string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{ClusterIP: address, Ports: ports},
	}
}

// someServices are beside my-cart, whose port is 8080.
func someServices(more ...any) []any {
	return append(more,
		service("shop", "repo", "10.96.7.8", corev1.ServicePort{Name: "tcp-repo-server", Port: 8081}),
		service("shop", "cache", "10.96.7.9", corev1.ServicePort{Port: 6379}, corev1.ServicePort{Name: "tcp-redis", Port: 7000}),
		service("shop", "peers", "None", corev1.ServicePort{Name: "grpc", Port: 9000}),
		service("shop", "app", "None", corev1.ServicePort{Name: "http", Port: 80}),
		service("mail", "sender", "172.30.0.5", corev1.ServicePort{Name: "http", Port: 80}),
	)
}

func TestAddressesOfServicesAreFound(t *testing.T) {
	for text, want := range map[string]string{ // the entry that the fix gives
		"my-cart:8080":                             "my-cart",
		"repo.shop:8081":                           "repo.shop",
		"dns:///peers:9000":                        "peers",
		"peers-0.peers:9000":                       "peers",
		"http://peers-0.peers.shop/v1":             "peers.shop",
		"ws://MY-CART/x":                           "my-cart",
		"http://sender.mail":                       "sender.mail",
		"http://172.30.0.5/":                       "172.30.0.5",
		"http://me:" + password + "@my-cart:8080":  "my-cart",
		password + ".peers:9000":                   "peers",
		`{"urls":["http://my-cart","repo:8081"]}`:  "my-cart,repo",
		"[my-cart:8080,repo:8081]":                 "my-cart,repo",
		"a=http://my-cart,b=git+http://repo":       "my-cart,repo",
		"http://$(HOST):8080":                      "my-cart",
		"http://169.254.170.23/v1/credentials":     "169.254.170.23",
		"http://[fd00:ec2::23]/v1/credentials":     "fd00:ec2::23",
		"my-cart":                                  "",
		"my-cart:1234":                             "",
		"cache:6379":                               "",
		"cache:7000":                               "",
		"redis://my-cart:8080":                     "",
		"jdbc:postgresql://repo:8081/db":           "",
		"mongodb://my-cart:8080,repo:8081/db":      "",
		"http://sender":                            "",
		"http://other.my-cart":                     "",
		"https://example.app":                      "",
		"http://10.96.7.7.example.com":             "",
		"http://my-cart.shop.svc.cluster.local:80": "",
		"http://my-cart.shop.svc.example.com":      "",
		"http://example.com/?next=my-cart:8080":    "",
		"# http://my-cart":                         "",
		"proxy_pass http://my-cart:8080;":          "",
	} {
		t.Run(text, func(t *testing.T) {
			got := ""
			for _, f := range run(t, serve(t, "", someServices(proxied(goodList, "HOST=my-cart", "X="+text))...)) {
				got += strings.TrimSuffix(strings.TrimPrefix(f.Fix, "add "), " to NO_PROXY and no_proxy")
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPlacesThatNameAService(t *testing.T) {
	const (
		named   = "warning service-proxied"
		volume  = `spec: {volumes: [{name: v, configMap: {name: app}}]}`
		address = `status: {podIP: 10.244.0.7}`
		podIP   = `env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]`
	)
	probe := func(script string) string { return "readinessProbe: {exec: {command: [sh, -c, '" + script + "']}}\n" }
	for _, test := range []struct{ name, list, pod, container, forbidden, want string }{
		{name: "envFrom", container: `envFrom: [{configMapRef: {name: app}}]`, want: named},
		{name: "envFrom, overridden", container: `{envFrom: [{configMapRef: {name: app}}], env: [{name: CART}]}`},
		{name: "a key", container: `env: [{name: X, valueFrom: {configMapKeyRef: {name: app, key: CART}}}]`, want: named},
		{name: "a Secret", container: `env: [{name: URL, valueFrom: {secretKeyRef: {name: app, key: CART}}}]`, want: named},
		{name: "a mount", pod: volume, container: `volumeMounts: [{name: v, mountPath: /app}]`, want: named},
		{name: "another file", pod: volume, container: `volumeMounts: [{name: v, mountPath: /app, subPath: other}]`},
		{name: "a volume that is not mounted", pod: volume},
		{
			name: "a forbidden mount", pod: volume, container: `volumeMounts: [{name: v, mountPath: /app}]`,
			forbidden: "shop/configmaps", want: "warning unknown",
		},
		{
			name: "only its own Services", container: `args: [repo:8081, sender.mail:80]`, forbidden: "v1/services",
			want: named + ", info unknown",
		},
		{name: "an address in a range", container: `args: ["http://10.96.7.8"]`, want: "info client-dependent"},
		{name: "a listening address", container: `args: ["--listen=$(HOSTNAME):80", "--peer=http://localhost:80"]`},
		{
			name: "a wait for a Service", container: `command: [sh, -c, "until curl my-cart:8080; do sleep 1; done"]`,
			want: "error service-proxied",
		},

		{name: "its own name", container: probe("curl -f http://$HOSTNAME:80/"), want: "error probe-proxied"},
		{name: "its own name, listed", list: ",web", container: probe("curl -f http://${HOSTNAME}:80/")},
		{name: "its own name by gRPC", container: probe("/bin/grpc_health_probe -addr=$(hostname):80"), want: "error probe-proxied"},
		{name: "its own address", pod: address, container: probe("wget -q http://$POD_IP:80") + podIP, want: "error probe-proxied"},
		{name: "its range", list: ",10.244.0.0/16", pod: address, container: probe("curl $(hostname -i):80")},
		{
			name: "its range, for wget", list: ",10.244.0.0/16", pod: address, container: probe("wget `hostname -i`:80"),
			want: "error probe-proxied",
		},
		{name: "loopback", container: probe("curl localhost:80"), want: "error probe-proxied"},
		{name: "loopback, for Go", container: probe("grpc_health_probe -addr=localhost:80")},
		{name: "a route of its own", container: probe(`curl --noproxy "*" http://$HOSTNAME`)},
		{name: "another protocol", container: probe("nc -z $HOSTNAME:80")},
		{name: "the kubelet's probe", container: `readinessProbe: {httpGet: {host: my-cart, port: 8080}}`},
		{name: "GNU's wget", list: ",localhost", container: probe("wget http://localhost")},
		{
			name: "BusyBox's", list: ",localhost", container: probe("wget http://localhost") + "image: busybox:1",
			want: "error probe-proxied",
		},
		{
			name: "Alpine's", list: ",localhost", container: probe("wget http://localhost") + "image: a:alpine",
			want: "warning probe-proxied",
		},
		{name: "BusyBox's, turned off", container: probe("wget -Y off http://localhost") + "image: busybox"},
		{name: "BusyBox's, for a full name", container: `command: [busybox, wget, "http://repo.shop.svc"]`, want: "error service-proxied"},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := []string{"CART=http://me:" + password + "@my-cart:8080", "other=text"}
			p := with(proxied(goodList+test.list), test.pod, test.container)
			config := serve(t, test.forbidden, someServices(p, object(configMap("app"), data...), object(secret("app"), data...))...)
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}
