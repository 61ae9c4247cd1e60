package inject

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A Service is one that pods may call by a short name.
type Service struct {
	Namespace, Name string
	Headless        bool // its pods have names under its own
}

// ServiceOf returns what injection reads of a Service.
func ServiceOf(s *corev1.Service) Service {
	return Service{Namespace: s.Namespace, Name: s.Name, Headless: s.Spec.ClusterIP == corev1.ClusterIPNone}
}

// CompareServices orders by namespace, and then by name.
func CompareServices(a, b Service) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}

// CutServices divides Services in the order of [CompareServices] around those of one namespace.
func CutServices(sorted []Service, namespace string) (before, within, after []Service) {
	start := sort.Search(len(sorted), func(i int) bool { return sorted[i].Namespace >= namespace })
	end := sort.Search(len(sorted), func(i int) bool { return sorted[i].Namespace > namespace })
	return sorted[:start], sorted[start:end], sorted[end:]
}

// nearestServices yields each Service of the pod's namespace once, and then if asked those of the
// others. A cluster may have far more than fit in a list, so those are not copied if they are in order.
func (s Surroundings) nearestServices(others bool) iter.Seq[Service] {
	all := s.Services
	if !slices.IsSortedFunc(all, CompareServices) {
		all = slices.Clone(all)
		slices.SortFunc(all, CompareServices)
	}
	_, unplaced, placed := CutServices(all, "")
	before, near, after := CutServices(placed, s.Namespace)
	if len(near) == 0 {
		near = unplaced
	} else if len(unplaced) > 0 {
		near = slices.Concat(unplaced, near)
		slices.SortStableFunc(near, func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
	}
	if !others {
		before, after = nil, nil
	}
	return func(yield func(Service) bool) {
		var last Service
		for _, part := range [][]Service{near, before, after} {
			for _, service := range part {
				service.Namespace = cmp.Or(service.Namespace, s.Namespace)
				if service != last && !yield(service) {
					return
				}
				last = service
			}
		}
	}
}
