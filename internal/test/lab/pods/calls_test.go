package pods

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/test/lab"
)

// This user of Squid is these tests' own, so that they can change its password and count its failed logins.
const (
	shopUser     = "shop"
	shopPassword = "first-secret"
	newPassword  = "second-secret"
)

func interceptingProxy(password string) string {
	return "http://" + shopUser + ":" + password + "@proxy.test:3130"
}

// everyCall is the step of TestInstalledWebhook in which real clients make real calls.
func (in installation) everyCall(oldNamespace string) {
	t := in.TB.(*testing.T)
	in.StartDomain()
	in.SetSquidPassword(shopUser, shopPassword)
	// The lab's pod range is in no object, until it is described as kubeadm would. Variables alone need that.
	in.Kubectl("", "-n", "kube-system", "create", "configmap", "kube-proxy", "--from-literal=config.conf=clusterCIDR: 10.244.0.0/24")
	hidePodRange := func() { in.Kubectl("", "-n", "kube-system", "delete", "--ignore-not-found", "configmap", "kube-proxy") }
	t.Cleanup(hidePodRange)
	settings := in.Kubectl("", "-n", systemNamespace, "get", "secret/wayout-proxy", "-o=jsonpath={.data}")
	t.Cleanup(func() {
		in.Kubectl("", "-n", systemNamespace, "patch", "secret/wayout-proxy", "--type=json",
			"-p", `[{"op": "replace", "path": "/data", "value": `+settings+`}]`)
	})

	s := newShop(in.Lab, in.MakeNamespace("shop"))
	in.useProxy(in.ns, interceptingProxy(shopPassword), "bump-ca.crt", "")
	in.Kubectl("", "label", "namespace", s.ns.Name, "wayout.dev/inject=enabled")
	s.awaitWebhook("web")

	t.Run("behind a password and interception", func(t *testing.T) {
		s := s.in(t)
		pod := s.deploy("basic", s.clients())
		s.together(map[string]func(shop){
			"the table":                       func(s shop) { s.expectCalls(pod, s.targets, nil) },
			"other clients":                   func(s shop) { s.callWithOtherClients(pod) },
			"a Service made later":            func(s shop) { s.callLateService(pod) },
			"the relay serves its pod alone":  func(s shop) { s.expectPrivateRelay(pod) },
			"no application has the password": func(s shop) { s.expectNoPassword(pod, shopPassword) },
			"a pod's start and its end":       shop.startAndStop,
			"a Job under a ResourceQuota":     shop.finishJob,
			"a container's own CAs":           shop.keepOwnCAs,
			"with the cluster's DNS down":     shop.callWithoutDNS,
			"variables alone":                 shop.callByVariables,
			"a pod from before the upgrade":   func(s shop) { s.keepOldPod(oldNamespace) },
		})
		s.expectSmallRelay(pod)
		s.expectCleanAudit("app in (basic,own-cas,no-dns)")
	})
	t.Run("a new password", func(t *testing.T) { in.changePassword(s.in(t)) })
	// Their CA is about to go, and they would follow each change and log in.
	s.ns.Kubectl("", "delete", "deployments", "--all", "--wait=false")
	hidePodRange()

	t.Run("behind NTLM", func(t *testing.T) {
		s := s.in(t)
		in.useProxy(s.ns, ntlmProxy(s.Lab), "lab-ca.crt", "")
		pod := s.deploy("ntlm", s.clients())
		s.expectCalls(pod, s.targets, nil)
		s.expectNoPassword(pod, s.Get("NTLM_PASSWORD"))
		s.expectCleanAudit("app=ntlm")
	})
	t.Run("behind Kerberos", func(t *testing.T) {
		s := s.in(t)
		in.useProxy(s.ns, s.Get("SQUID_KERBEROS"), "lab-ca.crt",
			"--from-file=krb5.conf="+s.Get("KRB5_CONFIG")+" --from-file=krb5.keytab="+s.Get("KRB5_KEYTAB"))
		pod := s.deploy("kerberos", s.clients())
		s.expectCalls(pod, s.targets, nil)
		s.expectSmallRelay(pod)
		s.expectCleanAudit("app=kerberos")

		// This pod has outlived its proxy, and its way to log in.
		log := s.Tail("domain-access.log")
		earlier := s.ns.AwaitDeployment("ntlm")[0]
		s.await("a running pod to move to Kerberos", func() bool {
			earlier.Touch()
			_, err := earlier.Exec("curl", "-fsS", "http://outside.test/moved")
			return err == nil && strings.Contains(log(), " 3131 TCP_MISS/200 GET http://outside.test/moved")
		})
	})
}

// useProxy gives the cluster its settings as an administrator would, and waits until a namespace has them.
func (in installation) useProxy(ns lab.Namespace, via, ca, more string) {
	in.Helper()
	in.run(`kubectl -n wayout-system create secret generic wayout-proxy --from-file=ca-bundle.crt=` + in.Path(ca) + ` \
  --from-literal=httpProxy='` + via + `' --from-literal=httpsProxy='` + via + `' \
  --from-literal=noProxy="$(kubectl wayout no-proxy)" ` + more + ` --dry-run=client -o yaml | kubectl replace -f -`)
	in.await("the namespace's Secret to follow", func() bool {
		secret, err := in.client.CoreV1().Secrets(ns.Name).Get(in.Context(), "wayout-injected", metav1.GetOptions{})
		in.Check(err)
		settings, err := sidecar.Decode[sidecar.Settings](secret.Data[sidecar.SettingsKey])
		return err == nil && settings.HTTPSProxy == via
	})
}

// awaitWebhook waits until a new pod in the namespace would get the relay, and this name in its list.
func (s shop) awaitWebhook(name string) {
	s.Helper()
	s.await("the webhook to know the namespace", func() bool {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		pod, err := s.Admin().CoreV1().Pods(s.ns.Name).Create(s.Context(), gatedPod(s.ns.Name, nil), dryRun)
		if err != nil || len(pod.Spec.InitContainers) == 0 {
			return false
		}
		return slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool {
			return v.Name == "no_proxy" && slices.Contains(strings.Split(v.Value, ","), name)
		})
	})
}

const grpcCalls = "shop grpc web:9090 web-0.peers:9090"

func (s shop) callWithOtherClients(pod lab.Pod) {
	s.expect(pod, "go", grpcCalls)
	// BusyBox's wget reads no list, so that all its calls meet the relay.
	for _, url := range s.targets {
		if strings.HasPrefix(url, "http:") {
			s.expect(pod, "go", "timeout 10 wget -qO- "+url)
		}
	}
	// For a Session, requests prefers REQUESTS_CA_BUNDLE to what the program sets.
	s.expect(pod, "main", `python3 -c 'import requests
session = requests.Session()
session.verify = "`+clusterCA+`"
session.get("https://kubernetes.default.svc/readyz").raise_for_status()'`)
}

func (s shop) callLateService(pod lab.Pod) {
	s.ns.Kubectl(webService("late", ""), "create", "-f-")
	s.awaitService("late")
	s.expectCalls(pod, map[string]string{
		"late": "http://late:8080/repo.git", "late.shop": "http://late.shop:8080/repo.git", "headless": "http://web-0.peers:8080/repo.git",
	}, nil)
	s.expect(pod, "go", "shop grpc late:9090")
}

func (s shop) expectPrivateRelay(pod lab.Pod) {
	if got := s.expect(pod, "go", "timeout 10 wget -qO- http://web:8080/peer"); got != pod.Status.PodIP {
		s.Errorf("through the relay, the target saw %q and not the pod's %s", got, pod.Status.PodIP)
	}
	relay := fmt.Sprint("http://", pod.Status.PodIP, ":", sidecar.DefaultPort)
	out, err := s.web.Exec("env", "http_proxy="+relay, "shop", "get", outsideHTTP)
	if err == nil || !strings.Contains(out, "connection refused") {
		s.Errorf("another pod that uses %s got %v: %s", relay, err, out)
	}
}

func (s shop) expectNoPassword(pod lab.Pod, password string) {
	s.Helper()
	spec, err := json.Marshal(pod.Pod)
	s.Check(err)
	seen := map[string]string{"the pod's object": string(spec), "the relay's log": pod.Logs(sidecar.Name)}
	for _, c := range pod.Spec.Containers {
		script := "env"
		for _, mount := range c.VolumeMounts {
			script += "; grep -Rl " + password + " " + mount.MountPath + " && echo " + password + " || true"
		}
		seen["the container "+c.Name] = s.expect(pod, c.Name, script)
	}
	for where, text := range seen {
		if strings.Contains(text, password) {
			s.Errorf("%s has the password:\n%s", where, text)
		}
	}
}

// startAndStop runs a pod that calls out before it starts and after it is told to stop. It
// serves on the relay's usual port, and is ready only once it reaches itself by its own name.
func (s shop) startAndStop() {
	template := s.template(shopImage(s.Lab), `spec: {terminationGracePeriodSeconds: 60}`, fmt.Sprintf(`
ports: [{containerPort: %d}]
command:
- sh
- -ec
- |
  trap 'sleep 2; exec shop get https://outside.test/goodbye/$HOSTNAME' TERM
  httpd -p %[1]d -h /etc
  sleep 1000 & wait
readinessProbe:
  periodSeconds: 1
  timeoutSeconds: 20
  exec:
    command: [sh, -ec, 'for host in $HOSTNAME localhost; do url=http://$host:%[1]d/hostname; shop get $url; wget -qO- $url; done']`,
		sidecar.DefaultPort))
	first := s.template(shopImage(s.Lab), "", `{name: first, command: [shop, get, "`+outsideHTTPS+`", "`+s.targets["web"]+`"]}`)
	template.Spec.InitContainers = first.Spec.Containers
	pod := s.ns.Start(template) // which fails if any container does

	log := s.Tail("access.log")
	s.ns.Kubectl("", "delete", "pod", pod.Name, "--timeout=50s")
	if !strings.Contains(log(), "/200 GET https://outside.test/goodbye/"+pod.Name) {
		s.Error("the application's last call did not get out")
	}
}

// optIn makes another namespace, which the webhook serves.
func (s shop) optIn() shop {
	s.Helper()
	s.ns = s.Namespace()
	s.Kubectl("", "label", "namespace", s.ns.Name, "wayout.dev/inject=enabled")
	s.awaitWebhook(".svc")
	return s
}

func (s shop) finishJob() {
	s = s.optIn()
	s.ns.Kubectl("", "create", "quota", "all", "--hard=requests.cpu=500m,limits.cpu=1,requests.memory=256Mi,limits.memory=256Mi")
	s.ns.Kubectl("", "wait", "quota/all", "--for=jsonpath={.status.used}", "--timeout=1m")
	template := s.template(shopImage(s.Lab), `spec: {restartPolicy: Never}`, `
command: [shop, get, "`+outsideHTTPS+`", "`+s.targets["web.shop"]+`"]
resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 500m, memory: 128Mi}}`)
	s.create(batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: metav1.ObjectMeta{Name: "once"},
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template},
	})
	s.ns.Kubectl("", "wait", "job/once", "--for=condition=Complete", "--timeout=2m")
}

// keepOwnCAs mounts a bundle over the system's, and calls a server of that CA by a name in the hosts file.
func (s shop) keepOwnCAs() {
	s.ns.Kubectl("", "create", "configmap", "own", "--from-file=ca.crt="+s.Path("lab-ca.crt"))
	template := s.clients()
	template.Spec.HostAliases = []corev1.HostAlias{{IP: s.web.Status.PodIP, Hostnames: []string{"keystone.test"}}}
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: "own", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "own"}},
	}})
	mount := corev1.VolumeMount{Name: "own", MountPath: "/etc/ssl/certs/ca-certificates.crt", SubPath: "ca.crt"}
	for i := range template.Spec.Containers {
		c := &template.Spec.Containers[i]
		c.VolumeMounts = append(c.VolumeMounts, mount)
	}
	s.expectCalls(s.deploy("own-cas", template), map[string]string{"https": outsideHTTPS, "own": "https://keystone.test:8443/repo.git"},
		map[string][]string{"own": {"node-fetch", "node-http"}}) // Node never reads the system's bundle
}

// callWithoutDNS gives a pod a name server that never answers.
func (s shop) callWithoutDNS() {
	const address = "192.0.2.2" // the node's, beside that of CoreDNS
	silent, err := net.ListenPacket("udp", address+":53")
	s.Check(err)
	defer silent.Close()
	template := s.template(shopImage(s.Lab), `
spec:
  hostAliases: [{ip: `+s.Get("PROXY_IP")+`, hostnames: [proxy.test]}]
  dnsPolicy: None
  dnsConfig:
    nameservers: [`+address+`]
    searches: [shop.svc.cluster.local, svc.cluster.local, cluster.local]
    options: [{name: ndots, value: "5"}]`, "")
	s.expect(s.deploy("no-dns", template), "main", "shop get "+outsideHTTPS+" "+outsideHTTP)
}

// callByVariables compares a pod that has no relay with one that is not injected at all.
func (s shop) callByVariables() {
	targets := maps.Clone(s.targets)
	targets["headless"] = "http://web-0.peers:8080/repo.git"
	java := []string{"java-urlconnection", "java-httpclient"}
	noCIDR := []string{"wget", "httpx", "urllib", "node-fetch", "node-http"}
	s.together(map[string]func(shop){
		"before": func(s shop) {
			template := s.clients()
			template.Labels["wayout.dev/inject"] = "disabled"
			inside := maps.Clone(targets)
			maps.DeleteFunc(inside, func(_, url string) bool { return url == outsideHTTPS || url == outsideHTTP })
			s.expectCalls(s.ns.Start(template), inside, nil)
		},
		"after": func(s shop) {
			template := s.clients()
			template.Labels["wayout.dev/relay"] = "disabled"
			pod := s.ns.Start(template)
			if len(pod.Spec.InitContainers) > 0 {
				s.Fatal("the pod has the relay")
			}
			s.expectCalls(pod, targets, map[string][]string{
				"https":     java,                       // it cannot be given the login
				"http":      append(java, "node-fetch"), // fetch sends CONNECT, and an intercepting proxy then expects TLS
				"ClusterIP": noCIDR,
				"pod's IP":  noCIDR,
			})
			s.expect(pod, "go", grpcCalls)
		},
		"from another namespace": func(s shop) {
			s.optIn().ns.Run(s.template(shopImage(s.Lab), `metadata: {labels: {wayout.dev/relay: disabled}}`,
				`command: [shop, get, "`+s.targets["web.shop"]+`", "`+outsideHTTPS+`"]`))
		},
	})
}

// changePassword changes it at the proxy first, as happens, while the pods go on calling.
func (in installation) changePassword(s shop) {
	pods := slices.Concat(s.ns.AwaitDeployment("basic"), s.ns.AwaitDeployment("own-cas"))
	containers := func() (all []map[string]string) {
		for _, pod := range pods {
			_, ids := pod.Containers()
			all = append(all, ids)
		}
		return all
	}
	before, log := containers(), s.Tail("access.log")
	s.SetSquidPassword(shopUser, newPassword)
	for _, pod := range pods {
		burst := "for i in $(seq 20); do curl -fs -o /dev/null " + outsideHTTPS + " && echo worked & done; wait"
		if out := s.expect(pod, "main", burst); out != "" {
			s.Errorf("the old password still works:\n%s", out)
		}
	}

	in.useProxy(s.ns, interceptingProxy(newPassword), "bump-ca.crt", "")
	for _, pod := range pods {
		s.await(pod.Name+" to recover", func() bool {
			pod.Touch()
			_, err := pod.ExecIn("go", "shop", "get", outsideHTTPS, outsideHTTP)
			return err == nil
		})
	}
	if diff := cmp.Diff(before, containers()); diff != "" {
		s.Errorf("a container was restarted: %s", diff)
	}
	failures := 0
	for line := range strings.Lines(log()) {
		if strings.Contains(line, "/407 ") && strings.HasSuffix(line, " "+shopUser+"\n") {
			failures++
		}
	}
	s.Logf("%d pods failed %d logins", len(pods), failures)
	if failures == 0 || failures > 5*len(pods) {
		s.Error("want at least one, and at most five for each pod")
	}
	s.expectCleanAudit("app=basic")
}
