package lab

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// bareTemplate leaves out each field that SetPodDefaults knows, and sets a few
// that it must keep.
const bareTemplate = `
spec:
  serviceAccountName: driver
  initContainers:
  - {name: bare, image: tools}
  - {name: port, image: "registry.test:5000/tools"}
  - {name: latest, image: "tools:latest"}
  - {name: digest, image: "tools@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  - {name: both, image: "tools:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  - {name: chosen, image: tools, imagePullPolicy: Never}
  containers:
  - name: driver
    image: "registry.test:5000/driver:1"
    ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]
    resources: {limits: {cpu: "0.5"}}
    env:
    - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    startupProbe: {grpc: {port: 80}}
    livenessProbe: {httpGet: {port: 80}, periodSeconds: 7}
    readinessProbe: {exec: {command: ["true"]}}
    lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {httpGet: {port: 80}}}
  volumes:
  - {name: bare}
  - {name: secret, secret: {secretName: a}}
  - {name: config, configMap: {name: a}}
  - {name: chosen, configMap: {name: a, defaultMode: 0}}
  - {name: host, hostPath: {path: /a}}
  - {name: claim, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
  - {name: downward, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
  - name: projected
    projected:
      sources:
      - serviceAccountToken: {path: token}
      - downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}
`

func TestSetPodDefaultsAgreesWithTheAPIServer(t *testing.T) {
	l := Join(t)
	ns := l.ownNamespace()
	var template corev1.PodTemplateSpec
	l.Check(yaml.UnmarshalStrict([]byte(bareTemplate), &template))
	config := proxy.Config{HTTPSProxy: l.Get("SQUID"), TrustedCA: []byte(l.Read("lab-ca.crt"))}
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "companion"}}
	l.inject(&template, companion, config, operand.InjectOptions{CA: operand.CAEverywhere, Merge: injectedMerge()})

	stored, err := l.Admin().CoreV1().PodTemplates(ns).Create(t.Context(), &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "bare"}, Template: template}, metav1.CreateOptions{})
	l.Check(err)
	operand.SetPodDefaults(&template)
	if diff := cmp.Diff(stored.Template, template); diff != "" {
		t.Errorf("(-server +ours): %s", diff)
	}
}
