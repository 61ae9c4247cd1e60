package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// These are the paths of the objects that the tests put in a cluster.
const (
	secretPath    = "/api/v1/namespaces/wayout-system/secrets/wayout-proxy"
	proxyPath     = "/apis/config.openshift.io/v1/proxies/cluster"
	bundlePath    = "/api/v1/namespaces/openshift-config-managed/configmaps/trusted-ca-bundle"
	networkPath   = "/apis/config.openshift.io/v1/networks/cluster"
	servicePath   = "/api/v1/namespaces/default/services/kubernetes"
	endpointsPath = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
	cidrsPath     = "/apis/networking.k8s.io/v1/servicecidrs"
	poolsPath     = "/apis/crd.projectcalico.org/v1/ippools"
	nodesPath     = "/api/v1/nodes"
	systemPath    = "/api/v1/namespaces/kube-system/configmaps/"
)

// forbidden, in place of an object, makes the server refuse to show it.
const forbidden = "forbidden"

// objects maps each path to the YAML of an object, without its kind.
type objects map[string]string

// plainCluster returns a cluster with no proxy, and then more.
func plainCluster(more objects) objects {
	all := objects{
		servicePath:   `spec: {clusterIPs: [10.96.0.1]}`,
		cidrsPath:     `items: [{metadata: {name: kubernetes}, spec: {cidrs: [10.96.0.0/16]}}]`,
		endpointsPath: `endpoints: [{addresses: [10.0.0.1]}]`,
		nodesPath: `items: [{metadata: {name: a}, spec: {podCIDRs: [10.42.0.0/24]}, ` +
			`status: {addresses: [{type: InternalIP, address: 10.0.0.2}]}}]`,
	}
	maps.Copy(all, more)
	return all
}

// secret returns a Secret with the given keys and values.
func secret(pairs ...string) string {
	data := map[string][]byte{}
	for pair := range slices.Chunk(pairs, 2) {
		data[pair[0]] = []byte(pair[1])
	}
	text, _ := json.Marshal(data)
	return "data: " + string(text)
}

// A fakeAPI is a stand-in for an API server.
type fakeAPI struct {
	config *rest.Config

	mu      sync.Mutex
	objects objects
	edits   map[string]chan struct{} // each is closed when its path changes
}

func serve(t *testing.T, initial objects) *fakeAPI {
	api := &fakeAPI{objects: initial, edits: map[string]chan struct{}{}}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	api.config = &rest.Config{Host: server.URL}
	return api
}

// set replaces an object or, given "", removes it.
func (api *fakeAPI) set(path, object string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.objects[path] = object
	if edit, ok := api.edits[path]; ok {
		close(edit)
		delete(api.edits, path)
	}
}

// get returns an object, and a channel that is closed when it changes.
func (api *fakeAPI) get(path string) (string, <-chan struct{}) {
	api.mu.Lock()
	defer api.mu.Unlock()
	if api.edits[path] == nil {
		api.edits[path] = make(chan struct{})
	}
	return api.objects[path], api.edits[path]
}

func (api *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.FormValue("watch") != "" {
		api.watch(w, r)
		return
	}
	switch object, _ := api.get(r.URL.Path); object {
	case "":
		http.NotFound(w, r)
	case forbidden:
		http.Error(w, "not for you", http.StatusForbidden)
	default:
		kind := "Object"
		switch {
		case strings.HasPrefix(object, "items:"):
			kind = "ObjectList"
		case strings.HasPrefix(object, "resources:"):
			kind = "APIResourceList"
		default:
			object += "\nmetadata: {name: " + r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:] + "}"
		}
		text, err := yaml.YAMLToJSON([]byte("apiVersion: v1\nkind: " + kind + "\n" + object))
		if err != nil {
			panic(err)
		}
		fmt.Fprintf(w, "%s", text)
	}
}

// watch sends an event at each change of the selected object.
func (api *fakeAPI) watch(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path + strings.Replace(r.FormValue("fieldSelector"), "metadata.name=", "/", 1)
	_, edit := api.get(path)
	for {
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case <-edit:
			_, edit = api.get(path)
			fmt.Fprintln(w, `{"type": "MODIFIED", "object": {"apiVersion": "v1", "kind": "Object"}}`)
		}
	}
}
