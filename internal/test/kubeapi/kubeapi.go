// Package kubeapi is a stand-in for an API server that only reads. It has no
// pages and no watches; the lab tests those.
package kubeapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A Server is an [http.Handler] with some objects.
type Server struct {
	objects   []unstructured.Unstructured
	forbidden []string
}

// New returns a server with the objects of a manifest. It refuses each request
// whose path holds one of the forbidden texts.
func New(manifest string, forbidden ...string) (*Server, error) {
	s := &Server{forbidden: forbidden}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return s, nil
		}
		if err != nil {
			return nil, err
		}
		if object.Object != nil {
			s.objects = append(s.objects, object)
		}
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	inPath := func(text string) bool { return strings.Contains(r.URL.Path, text) }
	if r.Method != http.MethodGet || slices.ContainsFunc(s.forbidden, inPath) {
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	}
	answer := s.answer(r)
	if answer == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

// answer returns the object, list or discovery document at a path, or nil.
func (s *Server) answer(r *http.Request) any {
	selector, _ := labels.Parse(r.FormValue("labelSelector"))
	var served []metav1.APIResource
	var items []any
	for _, object := range s.objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		root := "/apis/" + object.GetAPIVersion()
		if resource.Group == "" {
			root = "/api/v1"
		}
		list := path.Join(root, resource.Resource)
		inNamespace := list
		if object.GetNamespace() != "" {
			inNamespace = path.Join(root, "namespaces", object.GetNamespace(), resource.Resource)
		}
		switch r.URL.Path {
		case root:
			served = append(served, metav1.APIResource{Name: resource.Resource, Kind: object.GetKind(), Namespaced: inNamespace != list})
		case path.Join(inNamespace, object.GetName()):
			return object.Object
		case list, inNamespace:
			if selector.Matches(labels.Set(object.GetLabels())) {
				items = append(items, object.Object)
			}
		}
	}
	switch {
	case served != nil:
		return metav1.APIResourceList{APIResources: served}
	case strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList"):
		return map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "items": items}
	case items != nil:
		first := items[0].(map[string]any)
		return map[string]any{"apiVersion": first["apiVersion"], "kind": first["kind"].(string) + "List", "items": items}
	case slices.Contains([]string{"pods", "services"}, path.Base(r.URL.Path)):
		return struct{}{} // an empty list
	}
	return nil
}
