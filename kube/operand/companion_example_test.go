package operand_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func ExampleClient_Inject() {
	ctx := context.Background()
	server := httptest.NewServer(new(deploymentServer))
	defer server.Close()
	config := &rest.Config{Host: server.URL, QPS: -1}
	rules, err := proxy.Config{HTTPSProxy: "http://app:hunter2@proxy.corp.test:3128", NoProxy: ".svc"}.Compile()
	if err != nil {
		log.Fatal(err)
	}

	relay, err := operand.RelayFor(ctx, config, "registry.corp.test/wayout:v1")
	if err != nil {
		log.Fatal(err)
	}

	owned, err := operand.NewClient(config, operand.Owner{Program: "my-operator"}, operand.ClientOptions{})
	if err != nil {
		log.Fatal(err)
	}

	var revisions []string
	for range 2 {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "driver"}}
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "driver"}}
		companion := metav1.ObjectMeta{Namespace: "storage", Name: "driver-proxy"}
		if _, _, err := owned.Inject(ctx, &deployment.Spec.Template, companion, rules, operand.InjectOptions{Relay: relay}); err != nil {
			log.Fatal(err)
		}
		if _, err := owned.Apply(ctx, deployment); err != nil {
			log.Fatal(err)
		}
		fmt.Println("the pod starts with", deployment.Spec.Template.Spec.InitContainers[0].Name)
		revisions = append(revisions, deployment.Spec.Template.Annotations["wayout.dev/revision"])
	}
	fmt.Println("the second reconcile restarts the pods:", revisions[0] != revisions[1])
	// Output:
	// created /api/v1/namespaces/storage/secrets/driver-proxy
	// created /apis/apps/v1/namespaces/storage/deployments/driver
	// the pod starts with wayout-relay
	// the pod starts with wayout-relay
	// the second reconcile restarts the pods: false
}

// A deploymentServer stands in for an API server that has Secrets and
// Deployments. It keeps each object as it was sent, and prints each creation.
type deploymentServer struct {
	objects sync.Map // from a URL's path to JSON
}

var deploymentDiscovery = map[string]string{
	"/version":      `{"gitVersion": "v1.34.3"}`,
	"/api":          `{"versions": ["v1"]}`,
	"/api/v1":       `{"groupVersion": "v1", "resources": [{"name": "secrets", "kind": "Secret", "namespaced": true}]}`,
	"/apis":         `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
	"/apis/apps/v1": `{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`,
}

func (s *deploymentServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if document, ok := deploymentDiscovery[r.URL.Path]; ok {
		fmt.Fprint(w, document)
		return
	}
	if r.Method == http.MethodPatch {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if _, existed := s.objects.Swap(r.URL.Path, string(body)); !existed {
			fmt.Println("created", r.URL.Path)
		}
	}
	object, ok := s.objects.Load(r.URL.Path)
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	fmt.Fprint(w, object)
}
