package operand_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
)

func TestOnlyAnApplyThatWouldChangeNothingIsSkipped(t *testing.T) {
	type secret = corev1.Secret
	for name, tt := range map[string]struct {
		change func(desired, live *secret)
		writes int // by three applies after the change
	}{
		"nothing":         {func(_, _ *secret) {}, 0},
		"a new version":   {func(_, live *secret) { live.ResourceVersion = "9" }, 0},
		"a new value":     {func(desired, _ *secret) { desired.Data["a"] = []byte("new") }, 1},
		"a string value":  {func(desired, _ *secret) { desired.StringData = map[string]string{"a": "new"} }, 1},
		"a dropped key":   {func(desired, _ *secret) { delete(desired.Data, "b") }, 1},
		"a dropped label": {func(desired, _ *secret) { desired.Labels = nil }, 1},
		"an edited value": {func(_, live *secret) { live.Data["a"] = []byte("new") }, 1},
		"a removed key":   {func(_, live *secret) { delete(live.Data, "b") }, 1},
		"a removed label": {func(_, live *secret) { delete(live.Labels, "app") }, 1},
		"a restored copy": {func(_, live *secret) { live.UID = "another" }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var live *secret
			writes := 0
			client := clientOf(t, operand.Owner{Program: "op"}, "", withCoreKinds(), func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				if r.Method == http.MethodPatch {
					writes++
					live = new(secret)
					_ = json.NewDecoder(r.Body).Decode(live)
				}
				if live == nil {
					w.WriteHeader(http.StatusNotFound)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(live)
			})
			desired := &secret{ObjectMeta: objectNamed("n", "s"), Data: map[string][]byte{"a": []byte("old"), "b": []byte("old")}}
			desired.Labels = map[string]string{"app": "shop"}
			apply := func() {
				if _, err := client.Apply(t.Context(), desired); err != nil {
					t.Fatal(err)
				}
			}
			apply()
			mu.Lock()
			before := live.DeepCopy()
			tt.change(desired, live)
			if !reflect.DeepEqual(before, live) {
				live.ResourceVersion += "0"
			}
			writes = 0
			mu.Unlock()
			for range 3 {
				apply()
			}
			mu.Lock()
			defer mu.Unlock()
			if diff := cmp.Diff(tt.writes, writes); diff != "" {
				t.Errorf("writes (-want +got):\n%s", diff)
			}
		})
	}
}
