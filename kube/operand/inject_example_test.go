package operand_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func ExampleInject() {
	rules, err := proxy.Config{HTTPSProxy: "http://me:secret@proxy.test:3128", NoProxy: "10.* <local>", APIServer: "172.30.0.1:443"}.Compile()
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
