// Command quickstart shows a Kubernetes client and a cloud client failing
// behind a proxy, and then working with wayout. It starts its own servers on
// loopback, and ignores the environment.
//
// With --kubeconfig it lists the namespaces of a real cluster, by the route
// that the real environment gives.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "list the namespaces of the cluster in this `file`")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	var err error
	if *kubeconfig == "" {
		err = demo(ctx, os.Stdout)
	} else {
		err = realCluster(ctx, *kubeconfig)
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func realCluster(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return err
	}
	for _, finding := range router.Load().Findings() {
		fmt.Println("finding:", finding)
	}
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil && config.Proxy == nil {
		fmt.Println(server.Host, router.Load().Route(server))
	}
	config, err = kube.Configure(config, router, kube.Options{Component: "quickstart"})
	if err != nil {
		return err
	}
	names, err := namespaces(ctx, config)
	for _, name := range names {
		fmt.Println(name)
	}
	return err
}

func namespaces(ctx context.Context, config *rest.Config) ([]string, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}
