package kube_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func ExampleNewEgress() {
	api := serveObjects(map[string]string{"proxy": `"data": {"httpsProxy": "http://proxy.corp.test:3128"}`}) // a stand-in
	defer api.Close()
	ctx, config := context.Background(), &rest.Config{Host: api.URL}

	egress, err := kube.NewEgress(ctx, config, kube.EgressOptions{
		Watch: kube.WatcherOptions{ConfigMap: types.NamespacedName{Namespace: "ops", Name: "proxy"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Make clients from egress.Config() and egress.HTTPClient().
	// Then manager.Add(egress), or go egress.Start(ctx).
	fmt.Println(egress.Router().Load().Config().HTTPSProxy)
	// Output: http://proxy.corp.test:3128
}

func ExampleRequeue() {
	api := serveObjects(nil) // a stand-in
	defer api.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	config := &rest.Config{Host: api.URL}
	egress, err := kube.NewEgress(ctx, config, kube.EgressOptions{})
	if err != nil {
		log.Fatal(err)
	}

	source := kube.Requeue(egress, func(context.Context) ([]string, error) { return []string{"storage/driver"}, nil })
	// This stands for a change before the controller starts.
	egress.Router().Store(routerFor(proxy.Config{HTTPSProxy: "proxy.corp.test:3128"}).Load())

	// With controller-runtime, pass source to WatchesRawSource in place of these lines.
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer queue.ShutDown()
	if err := source.Start(ctx, queue); err != nil {
		log.Fatal(err)
	}
	key, _ := queue.Get()
	fmt.Println(key)
	// Output: storage/driver
}
