package operandtest_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
)

func ExampleNewClient() {
	ctx := context.Background()
	settings := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"},
		Data:       map[string]string{"level": "info"},
	}

	api := fake.NewClientset()
	client, err := operandtest.NewClient(api.Tracker(), operand.Owner{Program: "op"}, operand.ClientOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Apply(ctx, settings))

	stored, err := api.CoreV1().ConfigMaps("prod").Get(ctx, "settings", metav1.GetOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Data)
	// Output:
	// created <nil>
	// map[level:info]
}
