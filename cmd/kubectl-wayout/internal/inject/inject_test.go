package inject

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

// Only the tests that need a password have one, since its key is slow to derive.
var (
	plain   = settings{Config: proxy.Config{HTTPSProxy: "http://proxy.test:3128"}}
	withCA  = settings{Config: proxy.Config{HTTPSProxy: "http://proxy.test:3128", TrustedCA: wayouttest.NewCA("proxy").PEM}}
	otherCA = settings{Config: proxy.Config{HTTPSProxy: "http://other.test", TrustedCA: wayouttest.NewCA("other").PEM}}
)

const podSpec = `{containers: [{name: main}]}`

func deployment(metadata string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {" + metadata + "}\nspec:\n  template:\n    spec: " + podSpec + "\n"
}

func job(metadata string) string {
	return strings.NewReplacer("apps/v1", "batch/v1", "Deployment", "Job").Replace(deployment(metadata))
}

// settings are what a plan is made of.
type settings struct {
	proxy.Config
	relay *engine.Relay
}

func (s settings) withRelay() settings { return settings{s.Config, &engine.Relay{Image: "wayout:1"}} }

func (s settings) plan(t testing.TB) *engine.Plan {
	t.Helper()
	rules, err := s.Compile()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := podinject.Plan(rules, s.relay)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func tryInject(t *testing.T, input string, config settings, options Options) (Result, error) {
	t.Helper()
	return Inject([]File{{Name: "app.yaml", Text: []byte(input)}}, config.plan(t), options)
}

// inject also checks that injecting the output changes nothing.
func inject(t *testing.T, input string, config settings, options Options) string {
	t.Helper()
	first, err := tryInject(t, input, config, options)
	if err != nil {
		t.Fatal(err)
	}
	second, err := tryInject(t, string(first.Text), config, options)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(first.Text), string(second.Text)); diff != "" {
		t.Errorf("a second injection changed the output: %.2000s", diff)
	}
	return string(first.Text)
}

// read reads a stream with kubectl's decoder.
func read(t *testing.T, stream string) []unstructured.Unstructured {
	t.Helper()
	var objects []unstructured.Unstructured
	decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(stream), 4096)
	for {
		var fields map[string]any
		err := decoder.Decode(&fields)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if err != nil {
			t.Fatalf("%v in\n%.3000s", err, stream)
		}
		if fields != nil {
			objects = append(objects, unstructured.Unstructured{Object: fields})
		}
	}
}

func TestKinds(t *testing.T) {
	const template = `{spec: ` + podSpec + `}`
	const spec = `spec: {template: ` + template + `}`
	for fields, want := range map[string]int{
		`apiVersion: v1, kind: Pod, spec: ` + podSpec:                                                     1,
		`apiVersion: v1, kind: PodTemplate, template: ` + template:                                        1,
		`apiVersion: v1, kind: ReplicationController, ` + spec:                                            1,
		`apiVersion: apps/v1, kind: Deployment, ` + spec:                                                  1,
		`apiVersion: apps/v1, kind: ReplicaSet, ` + spec:                                                  1,
		`apiVersion: apps/v1, kind: StatefulSet, ` + spec:                                                 1,
		`apiVersion: apps/v1, kind: DaemonSet, ` + spec:                                                   1,
		`apiVersion: batch/v1, kind: Job, ` + spec:                                                        1,
		`apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {` + spec + `}}`:                        1,
		`apiVersion: apps/v1, kind: DeploymentList, items: [{` + spec + `}, {` + spec + `}]`:              2,
		`apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: PodList, items: [` + template + `]}]`: 1,
		`apiVersion: v1, kind: List, items: []`:                                                           0,
		`apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, ` + spec:                                  0,
		`apiVersion: batch.volcano.sh/v1alpha1, kind: JobList, items: [{` + spec + `}]`:                   0,
		`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}`:                                      0,
	} {
		input := "{" + fields + "}\n"
		output := inject(t, input, plain, Options{})
		if got := strings.Count(output, "name: HTTPS_PROXY"); got != want || want == 0 && output != input {
			t.Errorf("%s has %d injected containers, want %d:\n%s", input, got, want, output)
		}
	}
}

func TestOtherTextKeepsItsBytes(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: " + podSpec + "\n"
	const other = "kind:   ConfigMap\ndata:\n    a: |\n       ---\n       b\n\n    c: .inf   # odd"
	for name, test := range map[string]struct{ before, after string }{
		"nothing":            {},
		"comments":           {"# top\n\n" + other + "\n# end\n--- # next\n\n  # Source: a.yaml\n", "\n# foot\n\n---\n" + other},
		"empty documents":    {"---\n---   \n# none\n---\n", "---\n---"},
		"end markers":        {other + "\n...\n%YAML 1.1\n---\n", "... # done\n" + other},
		"a mark left by cat": {other + "\n---\n\ufeff# second file\n", ""},
		"JSON":               {"{ \"kind\":\"A\\/\" }\n---\n", "---\n{\"kind\": \"B\"}"},
	} {
		for _, eol := range []string{"\n", "\r\n"} {
			before, after := strings.ReplaceAll(test.before, "\n", eol), strings.ReplaceAll(test.after, "\n", eol)
			if got := inject(t, before+after, plain, Options{}); got != before+after {
				t.Errorf("%s: with no workload, got %q", name, got)
			}
			want := before + strings.ReplaceAll(inject(t, pod, plain, Options{}), "\n", eol) + after
			got := inject(t, before+strings.ReplaceAll(pod, "\n", eol)+after, plain, Options{})
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s with %q: %s", name, eol, diff)
			}
		}
	}
}

// Taking an injection out again shows what it did to the rest of a document.
func TestChangedDocumentsKeepTheirText(t *testing.T) {
	for name, input := range map[string]string{
		"YAML": `# Source: a.yaml
kind: Pod # not sorted
apiVersion: v1
metadata:
  name: a
spec:
  hostNetwork: yes
  # The only container.
  containers:
  - name: main
    args: ["1e3", 'on', "0755"]
    command:
    - |
      echo a
        echo b
    env:
    # Its own.
    - name: JAVA_TOOL_OPTIONS
      value: -Xmx1g # enough
  volumes:
  - name: a
    secret: {defaultMode: 0755, future: 1e3, day: 2001-01-01}
`,
		"JSON": "{\n\t\"kind\": \"Pod\",\n\t\"apiVersion\": \"v1\",\n\t\"metadata\": {\n\t\t\"name\": \"a\"\n\t},\n" +
			"\t\"spec\": {\n\t\t\"containers\": [\n\t\t\t{\n\t\t\t\t\"name\": \"main\"\n\t\t\t}\n\t\t]\n\t}\n}\n",
		"JSON by lines": strings.Repeat(`{"kind":"Pod","apiVersion":"v1","metadata":{"name":"a"},"x":[9007199254740993,1.50,null,true,`+
			`"<😀>",{}],"spec":{"containers":[{"name":"main"}]}}`+"\n", 2),
	} {
		injected := inject(t, input, withCA, Options{})
		if objects := read(t, injected); objects[0].GetKind() != "Secret" || !strings.Contains(injected, "HTTPS_PROXY") {
			t.Errorf("%s is not injected", name)
		}
		got := strings.Replace(inject(t, injected, settings{}, Options{}), "---\n", "", 1)
		if diff := cmp.Diff(input, strings.Replace(got, `"-Xmx1g"`, "-Xmx1g", 1)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

// Each YAML must come out as its JSON form does.
func TestYAMLKeepsItsMeaning(t *testing.T) {
	const head = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
	for name, rest := range map[string]string{
		"shared env": "spec:\n  containers:\n  - {name: a, env: &env [{name: A, value: b}]}\n" +
			"  - {name: b, env: *env, envFrom: [{secretRef: {name: s}}]}\nother: *env\n",
		"shared variable": "spec:\n  containers:\n  - {name: a, env: [&java {name: JAVA_TOOL_OPTIONS, value: &v -Xmx1g}]}\n" +
			"  - {name: b, env: [*java], args: [*v]}\n",
		"merged container": "spec:\n  containers:\n  - &base\n    name: a\n    env: [{name: A}]\n  - <<: *base\n    name: b\n",
		"merges in a list": "x: &x {env: [{name: A}]}\nz: &z {env: [{name: B}]}\nspec:\n  containers:\n  - <<: [*x, *z]\n    name: a\n",
		"merge key last":   "x: &x {env: [{name: A}]}\nspec:\n  containers:\n  - name: a\n    env: [{name: B}]\n    <<: *x\n",
		"shared container": "spec:\n  containers:\n  - &c {name: a}\nother: *c\n",
		"repeated key":     "spec:\n  containers:\n  - name: a\n    env: [{name: A}]\n    env: [{name: B}]\n",
		"omitted values":   "spec:\n  volumes:\n  containers:\n  - {name: a, env: , x: }\n",
		"scalars": "spec: " + podSpec + "\nx: [yes, No, 0755, 0o7, 0x1F, 1_000, 1e3, '1e3', ~, 2001-01-01, 1:30, !!str 1, " +
			"!!binary aGk=]\nz:\n- 1:30\n- =\n- 2001-01-01 10:00:00\n- a\n  b\n\n  c\n",
		"folded":           "spec: " + podSpec + "\nx: >\n  a\n    b\n  c\n\n  d\nz: |2\n    \ta\n  b\n",
		"kept blank lines": "spec: " + podSpec + "\nx: |+\n  a\n\n\n# end\n",
		"no last newline":  "spec: " + podSpec + "\nx: |\n  a",
	} {
		t.Run(name, func(t *testing.T) {
			asJSON, err := read(t, head+rest)[0].MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			want := read(t, inject(t, string(asJSON), plain, Options{}))
			if diff := cmp.Diff(want, read(t, inject(t, head+rest, plain, Options{}))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFilesAreJoinedSoThatKubectlReadsThem(t *testing.T) {
	texts := []string{`{"kind": "A"}{"kind": "A"}`, "kind: A\n---\nkind: A # end", "---\nkind: A\n---\n{\"kind\": \"A\"}\n...\n"}
	for _, first := range texts {
		for _, second := range texts {
			result, err := Inject([]File{{Text: []byte(first)}, {}, {Text: []byte(second)}}, plain.plan(t), Options{})
			if err != nil || len(read(t, string(result.Text))) != 4 {
				t.Errorf("got %v and\n%s", err, result.Text)
			}
		}
	}
}

func TestNewSettingsReplaceTheOld(t *testing.T) {
	input := deployment("name: web")
	old := inject(t, input, withCA, Options{})
	for _, config := range []settings{plain, otherCA, withCA.withRelay()} {
		want := read(t, inject(t, input, config, Options{}))
		if diff := cmp.Diff(want, read(t, inject(t, old, config, Options{}))); diff != "" {
			t.Errorf("with %v: %.2000s", config, diff)
		}
	}
}

// A different key would restart every injected pod. Python's hashlib gave this one.
func TestKeyStaysAsReleased(t *testing.T) {
	key, err := deriveKey(map[string][]byte{"https_proxy": []byte("http://user:hunter2@proxy.test:3128")})
	if got := hex.EncodeToString(key); err != nil || got != "fb8a082230b334d167f5e810cc21ed0e2d1bcb39df1d5a2a097bdf287850a775" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [hunter2, hunter2]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	const first = "# top\n---\nkind: A\n---\n# second\n" // the next document starts on line 6
	for name, test := range map[string]struct{ input, want string }{
		"syntax":           {"kind: B\npassword: hunter2: x\n", "app.yaml: document 2, line 7: it is not valid JSON or YAML"},
		"cut JSON":         {"{\"kind\": \"B\",\n\"a\": [\"hunter2\"}\n", "document 2, line 7: it is not valid JSON or YAML"},
		"a tab":            {"kind: B\nmetadata:\n\tname: hunter2\n", "document 2, line 8: it is indented with a tab"},
		"a tab in JSON":    {"{\n\t\"a\": \"hunter2\"\n\t\"b\": 1\n}\n", "line 8: it is not valid JSON or YAML: did not find expected ','"},
		"a no-break space": {"a:\n  b: c\n\u00a0 d\n  e: hunter2\n", "line 8: it is indented with a no-break space"},
		"a merge conflict": {"a: b\n<<<<<<< HEAD\nc: hunter2\n", "line 7: it has the marker of a merge conflict"},
		"a chart's source": {"a: b\n{{- if .Values.hunter2 }}\nc: d\n", "line 7: it has an unfilled {{ template }}"},
		"a bare star":      {"a: b\nc: *hunter2\n", "line 7: it is not valid JSON or YAML: an alias has no anchor"},
		"an open quote":    {"a: b\nc: 'hunter2\n", "line 7: it is not valid JSON or YAML: found unexpected end"},
		"no object":        {"hunter2\n", "document 2, line 6: it is not a Kubernetes object"},
		"aliases":          {bomb, "YAML aliases expand it past the limit of 8 MiB"},
		"size":             {"a: " + strings.Repeat("b", 4<<20), "line 6: it is larger than the limit of 4 MiB"},
		"encoding":         {"a: \xff\n", "expected text in UTF-8"},
		"a template":       {"kind: Pod\nspec: {{ hunter2 }}\n", "an unfilled {{ template }}"},
		"no mapping":       {"apiVersion: apps/v1\nkind: Deployment\nspec: hunter2\n", "Deployment: its spec is not a mapping"},
		"an item": {
			"kind: List\nitems:\n- kind: A\n- kind: Pod\n  metadata: {name: a}\n",
			"line 9: Pod a: the pod template has no containers",
		},
		"a name in use": {
			"kind: Secret\nmetadata: {name: a-job-wayout}\n" + job("name: a"),
			"line 6: Secret a-job-wayout: the injected workloads need",
		},
		"CR in comments": {"kind: B\n# a\rkind: C\r", "end the lines with LF or CRLF"},
		"CR as line end": {"kind: B\r---\rkind: C\r", "end the lines with LF or CRLF"},
	} {
		result, err := tryInject(t, first+test.input, withCA, Options{})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") || result.Text != nil {
			t.Errorf("%s: got %v, want an error with %q", name, err, test.want)
		}
	}
}

func TestEarlierOutputLosesTheKeyRendering(t *testing.T) {
	want := inject(t, deployment("name: a"), withCA, Options{})
	earlier := strings.Replace(want, "\ndata:\n", "\ndata:\n  rendering: Y3VycmVudA==\n", 1)
	if earlier == want {
		t.Fatal("the output has no Secret")
	}
	if diff := cmp.Diff(read(t, want), read(t, inject(t, earlier, withCA, Options{}))); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func TestKeysAddedToTheSecretStay(t *testing.T) {
	fresh := deployment("name: a")
	earlier := inject(t, fresh, withCA, Options{})
	const note = "  # Not wayout's.\n  note: bWluZQ==\n"
	for field, added := range map[string]string{
		"data":       "\ndata:\n" + note + "  https_proxy: b2xk\n",
		"stringData": "\nstringData:\n" + note + "  https_proxy: old\ndata:\n",
	} {
		for name, config := range map[string]settings{
			"the same CA": withCA,
			"another CA":  otherCA,
			"no CA":       plain,
		} {
			t.Run(field+"/"+name, func(t *testing.T) {
				want := read(t, earlier)[0].Object
				want["data"] = map[string]any{}
				if config.TrustedCA != nil {
					want = read(t, inject(t, fresh, config, Options{}))[0].Object
				}
				if err := unstructured.SetNestedField(want, "bWluZQ==", field, "note"); err != nil {
					t.Fatal(err)
				}
				output := inject(t, strings.Replace(earlier, "\ndata:\n", added, 1), config, Options{})
				if diff := cmp.Diff(want, read(t, output)[0].Object); diff != "" || !strings.Contains(output, note) {
					t.Errorf("the note or its comment is lost, or (-want +got):\n%.2000s", diff)
				}
			})
		}
	}
}

func TestAListMayLoseOnlySoManyItems(t *testing.T) {
	withCopies := func(n int) string {
		const ours = "{name: JAVA_TOOL_OPTIONS, value: -Dwayout.begin a -Dwayout.end},"
		return strings.Replace(deployment("name: a"), "name: main", "name: main, env: ["+strings.Repeat(ours, n)+"{name: OWN}]", 1)
	}
	output := inject(t, withCopies(1000), settings{}, Options{})
	if strings.Contains(output, "JAVA") || !strings.Contains(output, "OWN") {
		t.Errorf("got %.2000s", output)
	}
	const want = "its list /spec/containers/0/env has more than 1000 injected items to remove"
	if _, err := tryInject(t, withCopies(1001), settings{}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
