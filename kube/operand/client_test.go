package operand_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/kube/operand"
)

// configMapServer is enough of an API server for the examples: it keeps whole
// ConfigMaps and their versions. The lab tests what depends on a real one.
type configMapServer struct {
	sync.Mutex
	objects map[string]corev1.ConfigMap
	version int
}

func startConfigMapServer() (config *rest.Config, stop func()) {
	server := httptest.NewServer(&configMapServer{objects: map[string]corev1.ConfigMap{}, version: 1})
	return &rest.Config{Host: server.URL, QPS: -1}, server.Close
}

func (s *configMapServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	w.Header().Set("Content-Type", "application/json")
	reply := json.NewEncoder(w).Encode
	stored, found := s.objects[r.URL.Path]
	switch path := r.URL.Path; {
	case path == "/api":
		_ = reply(metav1.APIVersions{Versions: []string{"v1"}})
	case path == "/api/v1":
		_ = reply(metav1.APIResourceList{
			GroupVersion: "v1",
			APIResources: []metav1.APIResource{{Name: "configmaps", Kind: "ConfigMap", Namespaced: true}},
		})
	case path == "/apis":
		_ = reply(metav1.APIGroupList{})
	case strings.HasSuffix(path, "/configmaps"):
		list := corev1.ConfigMapList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
		for _, object := range s.objects {
			list.Items = append(list.Items, object)
		}
		_ = reply(list)
	case r.Method == http.MethodPatch:
		var sent corev1.ConfigMap
		_ = json.NewDecoder(r.Body).Decode(&sent)
		if sent.String() != stored.String() {
			s.version++
			sent.ResourceVersion = strconv.Itoa(s.version)
		}
		s.objects[path] = sent
		_ = reply(sent)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(s.objects, path)
		fallthrough
	default:
		_ = reply(stored)
	}
}

func clientOf(t *testing.T, owner operand.Owner, agent string, options operand.ClientOptions, serve http.HandlerFunc) *operand.Client {
	t.Helper()
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	client, err := operand.NewClient(&rest.Config{Host: server.URL, UserAgent: agent, QPS: -1}, owner, options)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func withCoreKinds() operand.ClientOptions {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	return operand.ClientOptions{Mapper: mapper}
}

func objectNamed(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func TestReservedNamesSendNothing(t *testing.T) {
	options := operand.ClientOptions{Reserved: func(r operand.Ref) bool { return r.Kind == "Service" && r.Name == "app" }}
	client := clientOf(t, operand.Owner{Program: "op"}, "", options, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("sent %s", r.URL)
	})
	for _, object := range []runtime.Object{
		&corev1.Service{ObjectMeta: objectNamed("shop", "app")},
		&corev1.Service{ObjectMeta: objectNamed("default", "kubernetes")},
		&corev1.ConfigMap{ObjectMeta: objectNamed("shop", "kube-root-ca.crt")},
		&corev1.Namespace{ObjectMeta: objectNamed("stray", "kube-system")},
	} {
		_, applyErr := client.Apply(t.Context(), object)
		_, adoptErr := client.Adopt(t.Context(), object, operand.Owner{})
		_, deleteErr := client.Delete(t.Context(), object)
		for _, err := range []error{applyErr, adoptErr, deleteErr} {
			if !errors.Is(err, operand.ErrReserved) {
				t.Errorf("%T: got %v", object, err)
			}
		}
	}
}

func TestApplyRefusesBadObjects(t *testing.T) {
	client := clientOf(t, operand.Owner{Program: "op"}, "", withCoreKinds(), func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("sent %s", r.URL)
	})
	loose := func(text string) runtime.Object {
		object := new(unstructured.Unstructured)
		if err := json.Unmarshal([]byte(text), &object.Object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"n","name":"s"`
	for _, tt := range []struct {
		object runtime.Object
		want   string
	}{
		{nil, "is nil"},
		{(*corev1.Secret)(nil), "is nil"},
		{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "s-"}}, "has no name"},
		{&corev1.Secret{ObjectMeta: objectNamed("", "s")}, "needs a namespace"},
		{&corev1.Pod{ObjectMeta: objectNamed("n", "s")}, "no matches for kind"},
		{loose(`{"metadata":{"name":"s"}}`), "set its apiVersion and kind"},
		{loose(secret + `,"labels":{"a":1}}}`), "labels must be a map of strings"},
		{loose(secret + `},"stringData":{"pin":8642}}`), "must be maps of strings"},
		{loose(secret + `},"data":{"pin":"8642!"}}`), `"pin" is not base64`},
	} {
		if _, err := client.Apply(t.Context(), tt.object); err == nil || !strings.Contains(err.Error(), tt.want) ||
			strings.Contains(err.Error(), "8642") {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func TestUserAgentNamesTheOwner(t *testing.T) {
	for _, tt := range []struct {
		owner          operand.Owner
		existing, want string
	}{
		{operand.Owner{Program: "op"}, "", `op/\S+ \(\S+\)`},
		{
			operand.Owner{Program: "op", Instance: "a", Component: "b"},
			"op/v3 (linux/arm64) component/old",
			`op/v3 \(linux/arm64\) component/b instance/a`,
		},
		{operand.Owner{Program: "my op\n", Component: strings.Repeat("x", 999)}, "other/v3", `my-op-/\S+ \(\S+\) component/x{63}`},
	} {
		agents := make(chan string, 1)
		client := clientOf(t, tt.owner, tt.existing, withCoreKinds(), func(w http.ResponseWriter, r *http.Request) {
			agents <- r.UserAgent()
			w.WriteHeader(http.StatusNotFound)
		})
		if _, err := client.Delete(t.Context(), &corev1.Secret{ObjectMeta: objectNamed("n", "s")}); err != nil {
			t.Fatal(err)
		}
		if got := <-agents; !regexp.MustCompile(`^` + tt.want + ` owner/[0-9a-f]{40}$`).MatchString(got) {
			t.Errorf("got %q, want %s", got, tt.want)
		}
	}
}

func TestSecretValuesStayOutOfErrorsAndMetadata(t *testing.T) {
	bodies := make(chan []byte, 1)
	client := clientOf(t, operand.Owner{Program: "op"}, "", withCoreKinds(), func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":422,"reason":"Invalid",
			"message":"hunter is weak",
			"details":{"causes":[{"reason":"FieldValueInvalid","field":"data[password]","message":"hunter is weak"}]}}`)
	})
	metadata := map[string]bool{}
	for _, password := range []string{"hunter2", "hunter345"} {
		secret := &corev1.Secret{ObjectMeta: objectNamed("n", "s"), StringData: map[string]string{"password": password}}
		secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: password}
		_, err := client.Apply(t.Context(), secret)
		var status *apierrors.StatusError
		if !errors.As(err, &status) || !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "data[password]") ||
			strings.Contains(err.Error()+status.ErrStatus.String(), "hunter") {
			t.Errorf("got %v", err)
		}
		var sent struct{ Metadata json.RawMessage }
		if err := json.Unmarshal(<-bodies, &sent); err != nil {
			t.Fatal(err)
		}
		metadata[string(sent.Metadata)] = true
	}
	if len(metadata) != 1 {
		t.Errorf("the metadata depends on the password: %v", metadata)
	}
}

// client-go has DropManagedFields from v0.38, which "make newest" tests.
func TestOwnershipSurvivesDropManagedFields(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, id, _ := strings.Cut(r.UserAgent(), " owner/")
		// With its annotations wiped, only the field manager shows whose it is.
		object := corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: objectNamed("n", "c")}
		object.Labels = map[string]string{"wayout.dev/owner-id": id}
		object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "wayout-owner-" + id}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object)
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	drop := reflect.ValueOf(config).Elem().FieldByName("DropManagedFields")
	if drop.IsValid() {
		drop.SetBool(true)
		featurestesting.SetFeatureDuringTest(t, "ManagedFieldsOptOutClient", true)
	}
	client, err := operand.NewClient(config, operand.Owner{Program: "op"}, withCoreKinds())
	if err != nil {
		t.Fatal(err)
	}
	if deleted, err := client.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: objectNamed("n", "c")}); !deleted {
		t.Error(err)
	}
	if drop.IsValid() && !drop.Bool() {
		t.Error("the caller's config changed")
	}
}

func TestAConflictNamesBothOwners(t *testing.T) {
	api, settings := fake.NewClientset(), &corev1.ConfigMap{ObjectMeta: objectNamed("prod", "settings")}
	if _, err := fakeClient(t, api, "one").Apply(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	_, err := fakeClient(t, api, "two").Apply(t.Context(), settings)
	want := fmt.Sprintf("wayout: ConfigMap prod/settings belongs to %s, so %s left it alone; use another name, or adopt it",
		operand.Owner{Program: "one"}, operand.Owner{Program: "two"})
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}
