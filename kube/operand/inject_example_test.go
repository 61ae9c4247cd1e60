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

	injection, err := operand.Inject(template, companion, rules, operand.InjectOptions{})
	if err != nil {
		log.Fatal(err)
	}
	// Apply injection.Secret, and then the workload.

	for _, v := range template.Spec.Containers[0].Env {
		if v.ValueFrom != nil {
			fmt.Println(v.Name, "from Secret", v.ValueFrom.SecretKeyRef.Name)
		} else {
			fmt.Println(v.Name, v.Value)
		}
	}
	for _, omission := range injection.Omissions {
		fmt.Println("omitted", omission.Entry)
	}
	// Output:
	// https_proxy from Secret driver-proxy
	// HTTPS_PROXY from Secret driver-proxy
	// no_proxy 10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
	// NO_PROXY 10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
	// omitted <local>
}

// Behind a proxy that intercepts TLS, CAEverywhere serves an image whatever it runs.
func ExampleInject_everywhere() {
	corporateCA := wayouttest.NewCA("Corporate CA").PEM
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128", APIServer: "172.30.0.1:443", TrustedCA: corporateCA}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "app",
		Env:  []corev1.EnvVar{{Name: "JAVA_TOOL_OPTIONS", Value: "-Xmx1g"}},
	}}}}
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app-proxy"}}

	injection, err := operand.Inject(template, companion, rules, operand.InjectOptions{CA: operand.CAEverywhere})
	if err != nil {
		log.Fatal(err)
	}
	for _, v := range template.Spec.Containers[0].Env {
		if v.Name == "SSL_CERT_FILE" || v.Name == "JAVA_TOOL_OPTIONS" {
			fmt.Println(v.Name, strings.ReplaceAll(v.Value, " ", "\n  "))
		}
	}
	fmt.Println(len(injection.Omissions), "omissions")
	// Output:
	// SSL_CERT_FILE /etc/wayout/ca/roots.pem
	// JAVA_TOOL_OPTIONS -Dwayout.begin
	//   -Dhttps.proxyHost=proxy.test
	//   -Dhttps.proxyPort=3128
	//   -Dhttp.nonProxyHosts=127.*|172.30.0.1|[::1]|localhost|localhost.
	//   -Djavax.net.ssl.trustStore=/etc/wayout/ca/roots.p12
	//   -Djavax.net.ssl.trustStoreType=PKCS12
	//   -Dwayout.end
	//   -Xmx1g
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
		fmt.Println(v.Name, v.Value)
	}
	fmt.Println(len(injection.Omissions), "omissions")
	// Output:
	// https_proxy http://proxy.test:3128
	// HTTPS_PROXY http://proxy.test:3128
	// no_proxy 127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
	// NO_PROXY 127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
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
	variable := template.Spec.Containers[0].Env[0]
	fmt.Println(*variable.Name, *variable.Value)
	// Output: https_proxy http://proxy.test:3128
}
