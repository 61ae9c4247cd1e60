package inject

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A namespace's ResourceQuota and LimitRange are not at hand, but the pod's own containers
// must pass them. So the relay states just what the smallest of those states, asks for
// no more, and has no wider ratio. That also keeps the pod's class of service.

// A relayNeed is what the relay wants of a resource, in units of step thousandths.
type relayNeed struct {
	name   corev1.ResourceName
	format resource.Format
	step   int64

	request float64 // where there is no limit
	minimum float64 // the request that usual LimitRanges accept
	least   float64 // the limit that it needs, to start in good time
	most    float64 // the limit that it has no use beyond
}

var relayNeeds = []relayNeed{
	{name: corev1.ResourceCPU, format: resource.DecimalSI, step: 1, request: 10, minimum: 100, least: 100, most: 1000},
	{name: corev1.ResourceMemory, format: resource.BinarySI, step: 1000 << 20, request: 32, minimum: 128, least: 64, most: 256},
}

func (n relayNeed) units(q resource.Quantity) float64 {
	return q.AsApproximateFloat64() * 1000 / float64(n.step)
}

func (n relayNeed) add(list *corev1.ResourceList, units float64) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	const noise = 1e-6 // of the float
	(*list)[n.name] = *resource.NewMilliQuantity(int64(math.Ceil(units-noise))*n.step, n.format)
}

// smallest returns the request and the limit of the container that asks for least. Zero is unstated.
func (n relayNeed) smallest(containers []corev1.Container) (request, limit float64) {
	for i := range containers {
		has := &containers[i].Resources
		asks := n.units(has.Requests[n.name])
		if asks <= 0 {
			asks = n.units(has.Limits[n.name])
		}
		if asks > 0 && (request == 0 || asks < request) {
			request, limit = asks, n.units(has.Limits[n.name])
		}
	}
	return request, limit
}

// relayResources returns the relay's requests and limits in a pod.
func relayResources(pod *corev1.PodSpec) *corev1.ResourceRequirements {
	resources := new(corev1.ResourceRequirements)
	if pod.Resources != nil { // the pod's cover it, and a container's may not exceed those
		return resources
	}
	for _, n := range relayNeeds {
		switch request, limit := n.smallest(pod.Containers); {
		case request == 0: // a LimitRange gives its defaults
		case limit < request:
			n.add(&resources.Requests, min(request, n.request))
		default:
			ratio := limit / request
			request = min(request, n.minimum)
			limit = max(min(math.Floor(request*ratio), n.most), n.least)
			n.add(&resources.Requests, min(max(request, limit/ratio), limit))
			n.add(&resources.Limits, limit)
		}
	}
	return resources
}
