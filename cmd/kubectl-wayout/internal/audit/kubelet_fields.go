package audit

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// This file has the values that the kubelet takes from the pod and from Services.

// The engine puts a pod's own name and addresses in its list. These take their places, so that the
// replicas of a workload are judged once, and a pod can be judged before it has an address.
const (
	standInName  = "this-pod.invalid"
	standInPodIP = "192.0.2.251"
)

var standIns = map[string]string{
	"metadata.name": standInName, "spec.nodeName": standInName, "status.podIP": standInPodIP, "status.hostIP": "192.0.2.252",
}

// metadataKey matches a path to one label or annotation.
var metadataKey = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)

// fieldValue returns the value of a fieldRef, for the variable with this name.
func fieldValue(pod *corev1.Pod, name, path string) (*value, error) {
	if match := metadataKey.FindStringSubmatch(path); match != nil {
		if match[1] == "labels" {
			return literal(pod.Labels[match[2]]), nil
		}
		return literal(pod.Annotations[match[2]]), nil
	}
	var hostIPs, podIPs []string
	for _, address := range pod.Status.HostIPs {
		hostIPs = append(hostIPs, address.IP)
	}
	for _, address := range pod.Status.PodIPs {
		podIPs = append(podIPs, address.IP)
	}
	text := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP":           pod.Status.HostIP,
		"status.hostIPs":          strings.Join(hostIPs, ","),
		"status.podIP":            pod.Status.PodIP,
		"status.podIPs":           strings.Join(podIPs, ","),
	}[path]
	if text == "" {
		return nil, hiddenError{name, "is the pod's " + path + ", which is not set yet"}
	}
	return literal(text), nil
}

// serviceVariableName matches every name that a Service may give to a variable.
var serviceVariableName = regexp.MustCompile(`^[A-Z0-9_]+_(SERVICE_HOST|SERVICE_PORT(_.+)?|PORT(_\d+_.+)?)$`)

// serviceVariable returns one of the variables that describe the API server's
// Service and, unless the pod turns that off, those of its own namespace.
func (e *environment) serviceVariable(name string) (*value, error) {
	if !serviceVariableName.MatchString(name) {
		return nil, nil
	}
	if strings.HasPrefix(name, "KUBERNETES_") {
		service, err := e.apiService()
		if err != nil {
			return nil, fmt.Errorf("reading Service default/kubernetes: %w", err)
		}
		if text, ok := serviceVariables(service)[name]; ok {
			return literal(text), nil
		}
	}
	if !e.hasServiceLinks() {
		return nil, nil
	}
	services, err := e.namespace.services()
	for _, service := range services.byName {
		if !strings.HasPrefix(name, variableName(service.Name)) {
			continue
		}
		if text, ok := serviceVariables(service)[name]; ok {
			return literal(text), nil
		}
	}
	return nil, err
}

func (e *environment) hasServiceLinks() bool { return ptr.Deref(e.pod.Spec.EnableServiceLinks, true) }

// apiService returns the Service that in-cluster clients take for the API
// server's. One of that name in the pod's own namespace wins.
func (e *environment) apiService() (*corev1.Service, error) {
	if e.hasServiceLinks() && e.namespace.namesake() != nil {
		return e.namespace.namesake(), nil
	}
	return e.namespace.apiService()
}

// serviceVariables returns a Service's variables. A headless one has none.
func serviceVariables(service *corev1.Service) map[string]string {
	host, prefix := service.Spec.ClusterIP, variableName(service.Name)
	if host == "" || host == corev1.ClusterIPNone {
		return nil
	}
	variables := map[string]string{prefix + "_SERVICE_HOST": host}
	for i, port := range service.Spec.Ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		link := protocol + "://" + net.JoinHostPort(host, number)
		if i == 0 {
			variables[prefix+"_SERVICE_PORT"] = number
			variables[prefix+"_PORT"] = link
		}
		if port.Name != "" {
			variables[prefix+"_SERVICE_PORT_"+variableName(port.Name)] = number
		}
		name := prefix + "_PORT_" + number + "_" + variableName(protocol)
		variables[name] = link
		variables[name+"_PROTO"] = protocol
		variables[name+"_PORT"] = number
		variables[name+"_ADDR"] = host
	}
	return variables
}

func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
