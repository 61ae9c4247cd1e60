package operand_test

import (
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

func ExampleInject() {
	rules, err := proxy.Config{
		HTTPSProxy: "http://me:secret@proxy.test:3128",
		NoProxy:    "10.* <local>",
		APIServer:  "172.30.0.1:443",
	}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "driver"}}}}
	// Once this Secret exists, pass it as read from the cluster.
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "driver-proxy"}}

	injection, err := operand.Inject(template, companion, rules, operand.InjectOptions{Runtime: dialect.Go})
	if err != nil {
		log.Fatal(err)
	}
	// Apply injection.Secret, and then the workload.

	for _, v := range template.Spec.Containers[0].Env {
		switch v.Name {
		case "HTTPS_PROXY":
			fmt.Println(v.Name, "from Secret", v.ValueFrom.SecretKeyRef.Name)
		case "NO_PROXY":
			fmt.Println(v.Name, "has 10.0.0.0/8:", strings.Contains(v.Value, "10.0.0.0/8"))
		}
	}
	for _, omission := range injection.Omissions {
		fmt.Println("omitted", omission.Entry)
	}
	// Output:
	// HTTPS_PROXY from Secret driver-proxy
	// NO_PROXY has 10.0.0.0/8: true
	// omitted <local>
}

// With the relay, any client gets through any login and holds no password.
func ExampleInject_relay() {
	corporateCA := wayouttest.NewCA("Corporate CA").PEM
	rules, err := proxy.Config{HTTPSProxy: `http://CORP%5Cme:secret@proxy.test:3128`, TrustedCA: corporateCA}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app-proxy"}}

	options := operand.InjectOptions{Relay: &operand.RelayOptions{Image: "registry.corp.test/wayout:v1"}}
	injection, err := operand.Inject(template, companion, rules, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("sidecar", template.Spec.InitContainers[0].Name)
	for _, v := range template.Spec.Containers[0].Env {
		if v.Name == "HTTPS_PROXY" || v.Name == "NODE_EXTRA_CA_CERTS" {
			fmt.Println(v.Name, v.Value)
		}
	}
	fmt.Println(len(injection.Omissions), "omissions")
	// Output:
	// sidecar wayout-relay
	// HTTPS_PROXY http://127.0.0.1:28128
	// NODE_EXTRA_CA_CERTS /etc/wayout/ca/ca-bundle.crt
	// 0 omissions
}

// TakeOver replaces the variables that an operator used to set itself.
func ExampleInject_takeOver() {
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128", APIServer: "172.30.0.1:443"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "driver",
		Env:  []corev1.EnvVar{{Name: "HTTP_PROXY", Value: "http://old.test"}, {Name: "https_proxy", Value: "http://old.test"}},
	}}}}
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "driver-proxy"}}

	injection, err := operand.Inject(template, companion, rules, operand.InjectOptions{TakeOver: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, v := range template.Spec.Containers[0].Env {
		if strings.HasPrefix(v.Value, "http://") {
			fmt.Println(v.Name, v.Value)
		}
	}
	fmt.Println(len(injection.Omissions), "omissions")
	// Output:
	// https_proxy http://proxy.test:3128
	// HTTPS_PROXY http://proxy.test:3128
	// 0 omissions
}

// With no login and no CA there is no need for a companion Secret.
func ExampleInjectConfiguration() {
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	template := corev1ac.PodTemplateSpec().WithSpec(corev1ac.PodSpec().WithContainers(corev1ac.Container().WithName("driver")))
	if _, err := operand.InjectConfiguration(template, nil, rules, operand.InjectOptions{}); err != nil {
		log.Fatal(err)
	}
	for _, v := range template.Spec.Containers[0].Env {
		if *v.Name == "https_proxy" {
			fmt.Println(*v.Name, *v.Value)
		}
	}
	// Output: https_proxy http://proxy.test:3128
}
