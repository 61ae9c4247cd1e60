package inject

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	engine "github.com/wayout/wayout/internal/inject"
)

func withContainer(workload, fields string) string {
	return strings.Replace(workload, "name: main", "name: main, "+fields, 1)
}

func onHost(workload string) string {
	return strings.Replace(workload, "{containers:", "{hostNetwork: true, containers:", 1)
}

func withLabel(workload, label string) string {
	return strings.Replace(workload, "  template:\n", "  template:\n    metadata: {labels: {"+label+"}}\n", 1)
}

func withUnreadSource(workload string) string {
	return withContainer(workload, "envFrom: [{secretRef: {name: elsewhere}}]")
}

func templateOf(t *testing.T, stream, name string) (template corev1.PodTemplateSpec) {
	t.Helper()
	for _, o := range read(t, stream) {
		if fields, found, _ := unstructured.NestedMap(o.Object, "spec", "template"); found && o.GetName() == name {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template); err != nil {
				t.Fatal(err)
			}
			return template
		}
	}
	t.Fatalf("there is no workload %s", name)
	return template
}

func variable(c corev1.Container, name string) (value string) {
	for _, v := range c.Env {
		if v.Name == name {
			value = v.Value
		}
	}
	return value
}

// secretData returns the decoded data of each Secret, by its name.
func secretData(t *testing.T, stream string) map[string]map[string]string {
	t.Helper()
	secrets := map[string]map[string]string{}
	for _, o := range read(t, stream) {
		if o.GetKind() != "Secret" {
			continue
		}
		data, _, _ := unstructured.NestedStringMap(o.Object, "data")
		for key, value := range data {
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				t.Fatal(err)
			}
			data[key] = string(decoded)
		}
		secrets[o.GetName()] = data
	}
	return secrets
}

// outline names a stream's objects, and marks those of the relay.
func outline(t *testing.T, stream string) (lines []string) {
	t.Helper()
	for _, o := range read(t, stream) {
		line := describe(o.GetKind(), o.GetNamespace(), o.GetName())
		_, hasSettings, _ := unstructured.NestedString(o.Object, "data", "relay.json")
		inits, _, _ := unstructured.NestedSlice(o.Object, "spec", "template", "spec", "initContainers")
		if hasSettings || len(inits) > 0 {
			line += " +relay"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestCompanions(t *testing.T) {
	const optedOut = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {wayout.dev/relay: disabled}}\n"
	long := strings.Repeat("a", 253)
	for name, test := range map[string]struct {
		input   string
		relay   bool
		options Options
		want    []string
	}{
		"one for a namespace, named after a workload that lasts": {
			input: job("name: a-7, namespace: shop") + deployment("name: web, namespace: shop") + deployment("name: api, namespace: shop"),
			want:  []string{"Secret shop/api-deployment-wayout", "Job shop/a-7", "Deployment shop/web", "Deployment shop/api"},
		},
		"several namespaces": {
			input: deployment("name: a") + deployment("name: b, namespace: shop"),
			want:  []string{"Secret a-deployment-wayout", "Deployment a", "Secret shop/b-deployment-wayout", "Deployment shop/b"},
		},
		"a given namespace and name": {
			input:   deployment("name: a") + deployment("name: b, namespace: shop"),
			options: Options{Namespace: "shop", SecretName: "proxy"},
			want:    []string{"Secret shop/proxy", "Deployment a", "Deployment shop/b"},
		},
		"hooks": {
			input: job("name: a, annotations: {helm.sh/hook: pre-upgrade}") +
				job("name: b, annotations: {argocd.argoproj.io/hook: PreSync}") +
				job("generateName: c-, annotations: {helm.sh/hook: test}"),
			options: Options{SecretName: "proxy"},
			want:    []string{"Secret proxy-hooks", "Job a", "Secret proxy-argo", "Job b", "Secret proxy", "Job"},
		},
		"opted out": {
			input: withLabel(deployment("name: a"), "wayout.dev/inject: disabled") + deployment("name: b"),
			want:  []string{"Deployment a", "Secret b-deployment-wayout", "Deployment b"},
		},
		"a long name": {
			input: job("name: " + long),
			want:  []string{"Secret " + long[:MaxSecretName-27] + "32859a3ab65ac529-job-wayout", "Job " + long},
		},
		"both forms": {
			input:   onHost(deployment("name: a")) + deployment("name: b") + withLabel(deployment("name: c"), "wayout.dev/relay: disabled"),
			relay:   true,
			options: Options{SecretName: "proxy"},
			want:    []string{"Secret proxy-vars", "Deployment a", "Secret proxy +relay", "Deployment b +relay", "Deployment c"},
		},
		"a Namespace opts out, later in the stream": {
			input:   deployment("name: a, namespace: shop") + deployment("name: b, namespace: other") + optedOut,
			relay:   true,
			options: Options{SecretName: "proxy"},
			want: []string{
				"Secret shop/proxy", "Deployment shop/a", "Secret other/proxy +relay", "Deployment other/b +relay", "Namespace shop",
			},
		},
		"the only Namespace opts out": {
			input: optedOut + deployment("name: a"),
			relay: true,
			want:  []string{"Namespace shop", "Secret a-deployment-wayout", "Deployment a"},
		},
		"the cluster's namespace opts out": {
			input:   deployment("name: a"),
			relay:   true,
			options: Options{Namespace: "shop", NoRelay: []string{"shop"}},
			want:    []string{"Secret a-deployment-wayout", "Deployment a"},
		},
		"defaults in both forms": {
			input:   withUnreadSource(deployment("name: a")) + withUnreadSource(onHost(deployment("name: b"))),
			relay:   true,
			options: Options{SecretName: "proxy"},
			want: []string{
				"Secret proxy +relay", "Secret proxy-relay-ca-env", "Deployment a +relay",
				"Secret proxy-vars", "Secret proxy-vars-ca-env", "Deployment b",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := withCA
			if test.relay {
				config = config.withRelay()
			}
			if diff := cmp.Diff(test.want, outline(t, inject(t, test.input, config, test.options))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEachFormHasItsOwnKeys(t *testing.T) {
	config := withCA.withRelay()
	config.relay.Kerberos = map[string][]byte{"krb5.conf": []byte("conf"), "krb5.keytab": []byte("keys")}
	got := map[string][]string{}
	for name, data := range secretData(t, inject(t, deployment("name: a")+onHost(deployment("name: b")), config, Options{})) {
		got[name] = slices.Sorted(maps.Keys(data))
	}
	want := map[string][]string{
		"a-deployment-wayout": {"ca-bundle.crt", "hmac-key", "krb5.conf", "krb5.keytab", "relay.json"},
		"b-deployment-wayout": {"ca-bundle.crt", "hmac-key", "roots.p12", "roots.pem", "wgetrc"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWithTheRelayANewPasswordChangesOnlyTheSecret(t *testing.T) {
	input := withUnreadSource(deployment("name: a"))
	var templates []corev1.PodTemplateSpec
	for _, password := range []string{"hunter2", "hunter3"} {
		config := withCA.withRelay()
		config.HTTPSProxy = "http://user:" + password + "@proxy.test:3128"
		output := inject(t, input, config, Options{})
		var holders []string
		for name, data := range secretData(t, output) {
			for key, value := range data {
				if strings.Contains(value, password) {
					holders = append(holders, name+"/"+key)
				}
			}
		}
		if diff := cmp.Diff([]string{"a-deployment-wayout/relay.json"}, holders); diff != "" || strings.Contains(output, password) {
			t.Errorf("the password is in plain text, or: %s", diff)
		}
		templates = append(templates, templateOf(t, output, "a"))
	}
	if diff := cmp.Diff(templates[0], templates[1]); diff != "" {
		t.Error(diff)
	}
}

func TestSwitchingFormsLeavesNothingBehind(t *testing.T) {
	input := withUnreadSource(deployment("name: a")) + withContainer(deployment("name: b"), "env: [{name: NO_PROXY, value: own.test}]") +
		withUnreadSource(job("name: c, annotations: {argocd.argoproj.io/hook: PreSync}"))
	input = strings.ReplaceAll(input, "  template:\n", "  template:\n    metadata: {labels: {app: a}}\n")
	forms := map[string]settings{"nothing": {}, "plain": plain, "a CA": withCA, "the relay": plain.withRelay(), "both": withCA.withRelay()}
	byName := func(stream string) map[string]map[string]any {
		objects := map[string]map[string]any{}
		for _, o := range read(t, stream) {
			objects[o.GetName()] = o.Object
		}
		return objects
	}
	outputs := map[string]string{}
	for name, config := range forms {
		outputs[name] = inject(t, input, config, Options{})
	}
	for from, earlier := range outputs {
		for to, config := range forms {
			result, err := tryInject(t, earlier, config, Options{})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(byName(outputs[to]), byName(string(result.Text))); diff != "" {
				t.Errorf("from %s to %s: %.3000s", from, to, diff)
			}
		}
	}
}

func TestAnEarlierSecretKeepsItsName(t *testing.T) {
	both := deployment("name: a") + onHost(deployment("name: b"))
	optOut := func(stream string) string {
		last := strings.LastIndex(stream, "    metadata:\n")
		return stream[:last] + strings.Replace(stream[last:], "metadata:\n", "metadata:\n      labels: {wayout.dev/inject: disabled}\n", 1)
	}
	for name, test := range map[string]struct {
		input string
		want  []string
	}{
		"a given one": {
			inject(t, deployment("name: a"), withCA, Options{SecretName: "proxy"}),
			[]string{"Secret proxy +relay", "Deployment a +relay"},
		},
		"for the pods whose form stays": {
			inject(t, both, withCA, Options{}),
			[]string{"Secret a-deployment-wayout", "Secret a-deployment-wayout-relay +relay", "Deployment a +relay", "Deployment b"},
		},
		"for a pod that has opted out since": {
			optOut(inject(t, deployment("name: a")+deployment("name: b"), withCA, Options{})),
			[]string{"Secret a-deployment-wayout", "Secret a-deployment-wayout-relay +relay", "Deployment a +relay", "Deployment b"},
		},
	} {
		if diff := cmp.Diff(test.want, outline(t, inject(t, test.input, withCA.withRelay(), Options{}))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSecretsComeBeforeTheirWorkloads(t *testing.T) {
	const helmPolicy, argoPolicy = "before-hook-creation,hook-succeeded", "BeforeHookCreation,HookSucceeded"
	for _, test := range []struct {
		workloads []string // their annotations
		want      map[string]string
	}{
		{[]string{argoWave + ": '2'"}, nil},
		{[]string{argoWave + ": '-2'", argoWave + ": -3, other: null", ""}, annotations{argoWave: "-3"}},
		{[]string{argoHook + ": Sync, " + argoWave + ": '-1'"}, annotations{argoWave: "-1"}},
		{[]string{argoHook + ": PostSync, " + argoWave + ": '-1'", helmHook + ": post-install, " + helmWeight + ": '-1'"}, nil},
		{[]string{argoHook + ": PreSync"}, annotations{argoHook: "PreSync", argoDeletion: argoPolicy}},
		{
			[]string{argoHook + ": 'PreSync, PostSync', " + helmWeight + ": '-4'", argoHook + ": SyncFail", argoHook + ": PostDelete"},
			annotations{argoHook: "PostDelete,PostSync,PreSync,SyncFail", argoDeletion: argoPolicy, argoWave: "-4"},
		},
		{
			[]string{helmHook + ": 'pre-upgrade, post-install', " + helmWeight + ": '-5'", helmHook + ": pre-install"},
			annotations{helmHook: "post-install,pre-install,pre-upgrade", helmWeight: "-6", helmDeletion: helmPolicy},
		},
		{
			[]string{helmHook + ": pre-install, " + argoWave + ": '-7'"},
			annotations{helmHook: "pre-install", helmWeight: "-1", helmDeletion: helmPolicy, argoWave: "-7"},
		},
		{
			[]string{helmHook + ": pre-install, " + argoHook + ": Sync", helmHook + ": post-delete"},
			annotations{
				helmHook: "post-delete,pre-install", helmWeight: "-1", helmDeletion: helmPolicy,
				argoHook: "PostDelete,Sync", argoDeletion: argoPolicy,
			},
		},
	} {
		var input string
		for i, notes := range test.workloads {
			input += withUnreadSource(job(fmt.Sprintf("name: job%d, annotations: {%s}", i, notes)))
		}
		var got []map[string]string
		for _, o := range read(t, inject(t, input, plain.withRelay(), Options{})) {
			if o.GetKind() == engine.Secret {
				got = append(got, o.GetAnnotations())
			}
		}
		if diff := cmp.Diff([]map[string]string{test.want, test.want}, got); diff != "" { // the companion and the defaults
			t.Errorf("%q: %s", test.workloads, diff)
		}
	}
}

func TestAnEarlierSecretIsOrderedToo(t *testing.T) {
	hook := job("name: a, annotations: {" + argoHook + ": PreSync}")
	want := inject(t, hook, withCA, Options{})
	earlier := inject(t, job("name: a"), withCA, Options{})
	earlier = strings.Replace(earlier, "{name: a}", "{name: a, annotations: {"+argoHook+": PreSync}}", 1)
	if diff := cmp.Diff(read(t, want), read(t, inject(t, earlier, withCA, Options{}))); diff != "" {
		t.Errorf("%.2000s", diff)
	}
}

func TestAnEarlierReleasesOutputIsTakenOver(t *testing.T) {
	for _, config := range []settings{plain, withCA.withRelay()} {
		var outputs [][]unstructured.Unstructured
		for _, name := range []string{"testdata/app.yaml", "testdata/app-619eda9.yaml"} {
			input, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			outputs = append(outputs, read(t, inject(t, string(input), config, Options{})))
		}
		if diff := cmp.Diff(outputs[0], outputs[1]); diff != "" {
			t.Errorf("%.3000s", diff)
		}
	}
}
