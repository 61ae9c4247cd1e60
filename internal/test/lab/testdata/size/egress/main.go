// Egress is ../plain with wayout.
package main

import (
	"context"
	"log"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wayout/wayout/kube"
)

func main() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", "")
	if err != nil {
		log.Fatal(err)
	}
	egress, err := kube.NewEgress(ctx, config, kube.EgressOptions{})
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Print(egress.Start(ctx)) }()
	informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(egress.Config()), 0).Core().V1().Pods().Informer().RunWithContext(ctx)
}
