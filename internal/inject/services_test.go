package inject

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNearestServicesComeFirstAndOnce(t *testing.T) {
	var given []Service
	for _, pair := range [][2]string{{"z", "a"}, {"shop", "web"}, {"", "web"}, {"a", "z"}, {"", "db"}, {"shop", "api"}, {"z", "a"}} {
		given = append(given, Service{Namespace: pair[0], Name: pair[1]})
	}
	for _, test := range []struct {
		namespace string
		others    bool
		want      []string
	}{
		{"shop", true, []string{"shop/api", "shop/db", "shop/web", "a/z", "z/a"}},
		{"shop", false, []string{"shop/api", "shop/db", "shop/web"}},
		{"empty", false, []string{"empty/db", "empty/web"}},
		{"", true, []string{"/db", "/web", "a/z", "shop/api", "shop/web", "z/a"}},
	} {
		for _, services := range [][]Service{given, slices.SortedFunc(slices.Values(given), CompareServices)} {
			before := slices.Clone(services)
			var got []string
			for s := range (Surroundings{Namespace: test.namespace, Services: services}).nearestServices(test.others) {
				got = append(got, s.Namespace+"/"+s.Name)
			}
			if diff := cmp.Diff(test.want, got) + cmp.Diff(before, services); diff != "" {
				t.Errorf("%+v (-want +got):\n%s", test, diff)
			}
		}
	}
}
