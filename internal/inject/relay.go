package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
)

// Relay is operand.RelayOptions, which describes all but the last fields.
type Relay struct {
	Image, LoginSecret string
	Direct             []string
	Resources          *corev1.ResourceRequirements
	RunAsUser          int64

	// Kerberos holds sidecar.Krb5ConfKey and sidecar.KeytabKey, for the companion.
	Kerberos map[string][]byte

	// Ranges go direct too. They may change at any time, so only the relay's own list has them.
	Ranges []string
}

const (
	relayAddress = "http://127.0.0.1:" // and the port

	relaySettingsVolume = "wayout-settings"
	relayLoginVolume    = "wayout-login"
	relayStateVolume    = "wayout-state"
	relayClusterVolume  = "wayout-cluster"
)

// RelaySettings returns the value of sidecar.SettingsKey for rules, which may have no proxy.
func RelaySettings(rules *proxy.Rules, ranges ...string) []byte {
	direct := append(entryTexts(rules), ranges...)
	if api := podAPIServer(rules); api != nil {
		direct = append(direct, api.Host)
	}
	settings := sidecar.Settings{Format: sidecar.Format, NoProxy: strings.Join(direct, ",")}
	for scheme, field := range map[string]*string{"http": &settings.HTTPProxy, "https": &settings.HTTPSProxy} {
		if via := proxyFor(rules, scheme); via != nil {
			*field = via.String()
		}
	}
	data, _ := json.Marshal(settings) // it has only text and a number
	return data
}

// addRelay plans the relay that follows route, and returns the route of its clients.
// Their list has only what never changes, so that a new one needs no restart.
func (p *Plan) addRelay(route *proxy.Rules) (*proxy.Rules, error) {
	relay := p.options.Relay
	switch {
	case relay.Image == "":
		return nil, errors.New("the relay needs an Image")
	case route.Config().Strict, proxyFor(route, "http") == nil && proxyFor(route, "https") == nil:
		p.port = 0
		return route, nil
	}
	maps.Copy(p.data, relay.Kerberos)
	p.data[sidecar.SettingsKey] = RelaySettings(route, relay.Ranges...)

	cluster := &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Optional:             new(true), DefaultMode: new(corev1.ConfigMapVolumeSourceDefaultMode),
	}
	p.inits = append(p.inits, corev1.Container{
		Name:          sidecar.Name,
		Image:         relay.Image,
		Args:          []string{sidecar.Command},
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		// The kubelet starts the next container once this ends. A probe would take a second more,
		// and one by TCP would need a port that other pods can reach.
		Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{sidecar.Program, sidecar.Command, sidecar.WaitFlag}},
		}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          restricted(relay.RunAsUser),
	})
	p.addRelayVolume(secretVolume(relaySettingsVolume, ""), sidecar.SettingsDir)
	if relay.LoginSecret != "" {
		p.addRelayVolume(secretVolume(relayLoginVolume, relay.LoginSecret), sidecar.LoginDir)
	}
	p.addRelayVolume(memoryVolume(relayStateVolume), sidecar.StateDir)
	p.addRelayVolume(corev1.Volume{Name: relayClusterVolume, VolumeSource: corev1.VolumeSource{ConfigMap: cluster}}, sidecar.ClusterDir)

	address := fmt.Sprint(relayAddress, p.port)
	return proxy.Config{
		HTTPProxy: address, HTTPSProxy: address, APIServer: route.Config().APIServer,
		NoProxy: strings.Join(slices.Concat(alwaysDirect, relay.Direct), ","),
	}.Compile()
}

// addRelayVolume plans a volume, and its mount in the relay.
func (p *Plan) addRelayVolume(volume corev1.Volume, path string) {
	p.volumes = append(p.volumes, volume)
	mount := corev1.VolumeMount{Name: volume.Name, MountPath: path, ReadOnly: volume.EmptyDir == nil}
	p.inits[0].VolumeMounts = append(p.inits[0].VolumeMounts, mount)
}

// For returns the plan that a template gets. That has variables alone if the pod opts
// out of the relay, runs on Windows, or has the node's loopback, where any process could use the login.
func (p *Plan) For(template *corev1.PodTemplateSpec) (*Plan, error) {
	pod := &template.Spec
	onWindows := pod.OS != nil && pod.OS.Name == corev1.Windows || pod.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
	if !p.HasRelay() || pod.HostNetwork || onWindows || template.Labels[RelayLabel] == RelayDisabled {
		return p.Alone()
	}
	declared := map[int]bool{}
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			for _, port := range list[i].Ports {
				declared[int(port.ContainerPort)] = true
			}
		}
	}
	port := sidecar.DefaultPort
	for declared[port] {
		port++
	}
	if port == p.port {
		return p, nil
	}
	return newPlan(p.rules, p.options, port)
}

// IsRelay reports whether c is the relay.
func IsRelay(c corev1.Container) bool {
	return c.Name == sidecar.Name && slices.ContainsFunc(c.Env, hasName(sidecar.PodVariable))
}

// fitRelay completes the planned relay for a pod. old is the pod's relay, or nil.
func (e *editor) fitRelay(relay *corev1.Container, pod *corev1.PodSpec, old *corev1.Container) {
	text, _ := json.Marshal(sidecar.Pod{Format: sidecar.Format, Port: e.port, Trust: e.trustDirs}) // it has only text and numbers
	relay.Env = []corev1.EnvVar{{Name: sidecar.PodVariable, Value: escapeForKubelet(string(text))}}
	options := e.options.Relay
	relay.Resources = *cmp.Or(options.Resources, relayResources(pod)).DeepCopy()
	if old == nil {
		return
	}
	// The rest is the API server's defaults, or what the platform and other webhooks gave it.
	planned := *relay
	*relay = *old
	relay.Image, relay.Args, relay.RestartPolicy, relay.Lifecycle = planned.Image, planned.Args, planned.RestartPolicy, planned.Lifecycle
	relay.Env = splice(old.Env, planned.Env, hasName(sidecar.PodVariable), func(v corev1.EnvVar) string { return v.Name })
	relay.VolumeMounts = splice(old.VolumeMounts, planned.VolumeMounts, func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(m.Name, "wayout-") || strings.HasPrefix(m.MountPath, ownRootsDir)
	}, func(m corev1.VolumeMount) string { return m.MountPath })
	if !e.options.Foreign {
		relay.SecurityContext, relay.Resources = planned.SecurityContext, planned.Resources
	}
}
