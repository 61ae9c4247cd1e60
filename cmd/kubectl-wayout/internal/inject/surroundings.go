package inject

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	engine "github.com/wayout/wayout/internal/inject"
)

// This file tells a workload what the rest of the stream, and the cluster, mean for it.

// prepare finds a workload's earlier Secrets, and the form of plan that it gets.
func (in *inventory) prepare(w *workload, plan *engine.Plan) error {
	for _, name := range w.secrets {
		if secret := in.sources[objectName{engine.Secret, w.namespace, name}]; secret != nil && isOurs(secret) {
			w.earlier = append(w.earlier, secret)
		}
	}
	switch why, alone := w.pod.LeftAlone(); {
	case alone && len(why) == 0:
		in.pass(w.String(), "the pods have the label "+cluster.InjectLabel+"="+cluster.Disabled)
		return nil
	case alone:
		in.pass(w.String(), why[0].Why)
		return nil
	}

	template := corev1.PodTemplateSpec{Spec: w.pod.Spec}
	if metadata := w.pod.Metadata; metadata != nil {
		template.Labels = metadata.Labels
	}
	fitted, err := plan.For(&template)
	switch {
	case err != nil:
		return err
	case !fitted.HasRelay() || in.refusesRelay(w.namespace):
		w.plan, err = plan.Alone()
		return err
	}
	w.plan = plan // and not fitted, which is a new one for each pod that needs another port
	return nil
}

// refusesRelay reports whether a namespace opts out of the relay. One that is not
// known does if it can only be one of those that the stream makes.
func (in *inventory) refusesRelay(namespace string) bool {
	if namespace == "" {
		return len(in.noRelay) > 0 && !slices.Contains(slices.Collect(maps.Values(in.noRelay)), false)
	}
	if refuses, inStream := in.noRelay[namespace]; inStream {
		return refuses
	}
	return slices.Contains(in.options.NoRelay, namespace)
}

// knownServices are those of the stream and the cluster, sorted once for all workloads.
type knownServices struct {
	placed []engine.Service

	// A pod whose namespace is not known may turn out to be beside any Service. A relay finds the cluster's by itself.
	forRelay, forVariables []engine.Service
}

func (in *inventory) knownServices() knownServices {
	all := slices.Concat(in.services, in.options.Services)
	with := func(maybeNear []engine.Service) []engine.Service {
		services := slices.Clone(all)
		for _, s := range maybeNear {
			s.Namespace = ""
			services = append(services, s)
		}
		slices.SortFunc(services, engine.CompareServices)
		return slices.Compact(services)
	}
	return knownServices{placed: with(nil), forRelay: with(in.services), forVariables: with(all)}
}

func (in *inventory) surroundings(w *workload, known knownServices) engine.Surroundings {
	services := known.placed
	if w.namespace == "" && w.plan.HasRelay() {
		services = known.forRelay
	} else if w.namespace == "" {
		services = known.forVariables
	}
	return engine.Surroundings{Namespace: w.namespace, Services: services, Read: in.reader(w.namespace)}
}

// reader returns the reader of envFrom in a namespace. A source that is not in
// the stream is unknown even if it is optional, since the cluster may have it.
func (in *inventory) reader(namespace string) engine.KeyReader {
	return func(source engine.Source) ([]string, bool) {
		o := in.sources[objectName{source.Kind, namespace, source.Name}]
		if o == nil {
			return nil, false
		}
		if o.filled == nil {
			o.filled = filledKeys(o)
		}
		return o.filled, true
	}
}

// filledKeys returns the keys of a ConfigMap or a Secret whose values are not blank.
func filledKeys(o *object) []string {
	values := o.texts("data")
	if o.kind == engine.Secret {
		for key, value := range values {
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
				values[key] = string(decoded)
			}
		}
		maps.Copy(values, o.texts("stringData"))
	}
	keys := []string{}
	for key, value := range values {
		if strings.TrimSpace(value) != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
