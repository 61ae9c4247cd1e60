package operand_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
)

func ExampleNewClient() {
	config, stop := startConfigMapServer()
	defer stop()

	client, err := operand.NewClient(config, operand.Owner{Program: "shop-charm", Instance: "shop"}, operand.ClientOptions{
		// Juju keeps a Service under the application's name.
		Reserved: func(r operand.Ref) bool { return r.Kind == "Service" && r.Name == "shop" },
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.Apply(context.Background(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "shop"}})
	fmt.Println(err)
	// Output: wayout: applying Service prod/shop: the name is reserved for another manager; use another name
}

func ExampleClient_Apply() {
	config, stop := startConfigMapServer()
	defer stop()
	ctx := context.Background()

	client, err := operand.NewClient(config, operand.Owner{Program: "op", Instance: "shop", Component: "web"}, operand.ClientOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, level := range []string{"info", "info", "debug"} {
		fmt.Println(client.Apply(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"},
			Data:       map[string]string{"level": level},
		}))
	}
	// Output:
	// created <nil>
	// unchanged <nil>
	// updated <nil>
}

func ExampleClient_Adopt() {
	config, stop := startConfigMapServer()
	defer stop()
	ctx := context.Background()
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"}}

	former := operand.Owner{Program: "op", Instance: "shop", Component: "web"}
	web, _ := operand.NewClient(config, former, operand.ClientOptions{})
	edge, _ := operand.NewClient(config, operand.Owner{Program: "op", Instance: "shop", Component: "edge"}, operand.ClientOptions{})
	fmt.Println(web.Apply(ctx, settings))

	_, err := edge.Apply(ctx, settings)
	var conflict *operand.ConflictError
	if errors.As(err, &conflict) {
		fmt.Println(conflict.Object, "belongs to", conflict.Other)
	}
	fmt.Println(edge.Adopt(ctx, settings, former))
	// Output:
	// created <nil>
	// ConfigMap prod/settings belongs to program="op" instance="shop" component="web"
	// adopted <nil>
}

func ExampleClient_Delete() {
	config, stop := startConfigMapServer()
	defer stop()
	ctx := context.Background()
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"}}

	client, _ := operand.NewClient(config, operand.Owner{Program: "op"}, operand.ClientOptions{})
	if _, err := client.Apply(ctx, settings); err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Delete(ctx, settings))
	fmt.Println(client.Delete(ctx, settings))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleClient_Prune() {
	config, stop := startConfigMapServer()
	defer stop()
	ctx := context.Background()
	old := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings-v1"}}
	current := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings-v2"}}

	client, _ := operand.NewClient(config, operand.Owner{Program: "op"}, operand.ClientOptions{})
	for _, settings := range []*corev1.ConfigMap{old, current} {
		if _, err := client.Apply(ctx, settings); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(client.Prune(ctx, "prod", []schema.GroupKind{{Kind: "ConfigMap"}}, current))
	// Output: [ConfigMap prod/settings-v1] <nil>
}

func ExampleClient_ApplyInto() {
	ctx := context.Background()
	client, _ := operandtest.NewClient(fake.NewClientset().Tracker(), operand.Owner{Program: "op"}, operand.ClientOptions{})
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"}}

	var stored corev1.ConfigMap
	outcome, err := client.ApplyInto(ctx, settings, &stored)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome, "at version", stored.ResourceVersion)
	// Output: created at version 1
}

func ExampleClient_DryRun() {
	ctx := context.Background()
	client, _ := operandtest.NewClient(fake.NewClientset().Tracker(), operand.Owner{Program: "op"}, operand.ClientOptions{})
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "settings"}}

	fmt.Println(client.DryRun().Apply(ctx, settings))
	fmt.Println(client.Apply(ctx, settings))
	fmt.Println(client.DryRun().Apply(ctx, settings))
	// Output:
	// created <nil>
	// created <nil>
	// unchanged <nil>
}

func ExampleAsObject() {
	ctx := context.Background()
	client, _ := operandtest.NewClient(fake.NewClientset().Tracker(), operand.Owner{Program: "op"}, operand.ClientOptions{})

	settings := corev1ac.ConfigMap("settings", "prod").WithData(map[string]string{"level": "info"})
	fmt.Println(client.Apply(ctx, operand.AsObject(settings)))
	fmt.Println(client.Delete(ctx, operand.AsObject(settings)))
	// Output:
	// created <nil>
	// true <nil>
}
