package kube_test

import (
	"context"
	"fmt"
	"log"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func ExampleWatcher() {
	api := serveObjects(map[string]string{"cluster": `"status": {"httpsProxy": "http://proxy.corp.test:3128"}`}) // a stand-in
	defer api.Close()
	config, router := &rest.Config{Host: api.URL}, routerFor(proxy.Config{})

	watcher, err := kube.NewWatcher(config, router, kube.WatcherOptions{
		OnChange: func(rules *proxy.Rules) { fmt.Println(rules) },
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := watcher.Sync(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Then manager.Add(watcher), or go watcher.Start(ctx).

	// Output: {"httpsProxy":"http://proxy.corp.test:3128","source":"proxies cluster"}
}

func ExampleReadRules() {
	api := serveObjects(map[string]string{"cluster": `"status": {"httpsProxy": "http://proxy.corp.test:3128"}`}) // a stand-in
	defer api.Close()
	config := &rest.Config{Host: api.URL}

	fmt.Println(kube.ReadRules(context.Background(), config, kube.WatcherOptions{}))

	missing := types.NamespacedName{Namespace: "ops", Name: "proxy"}
	_, err := kube.ReadRules(context.Background(), config, kube.WatcherOptions{Secret: missing})
	fmt.Println(apierrors.IsNotFound(err))
	// Output:
	// {"httpsProxy":"http://proxy.corp.test:3128","source":"proxies cluster"} <nil>
	// true
}

func ExampleSecretSource() {
	api := serveObjects(map[string]string{ // a stand-in
		"azure": `"data": {"azure_client_id": "aWQ=", "azure_client_secret": "aHVudGVyMg=="}`,
	})
	defer api.Close()

	source, err := kube.SecretSource(&rest.Config{Host: api.URL}, types.NamespacedName{Namespace: "storage", Name: "azure"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), []byte("{}"), source))
	// Output: from the Secret storage/azure: added aadClientId, added aadClientSecret <nil>
}
