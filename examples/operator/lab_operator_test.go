//go:build lab

package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	shareDriver = "sharedriver/" + sharesName
	deployment  = "deployment/" + driverName
	companion   = "secret/" + driverName + "-injected"
	account     = "secret/" + sharesName + "-account"
	managed     = "openshift-config-managed"
)

func condition(kind, field string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%q)].%s}`, kind, field)
}

func (l lab) awaitState(available, disabled, ready, degraded string) {
	l.Helper()
	var paths []string
	for _, kind := range []string{"Available", "SharesDisabled", "SharesReady", "Degraded"} {
		paths = append(paths, condition(kind, "status"))
	}
	l.await(shareDriver, strings.Join(paths, ","), strings.Join([]string{available, disabled, ready, degraded}, ","))
}

// askForShares gives the operator its ShareDriver, with the lab's Keystone as the cloud.
func (l lab) askForShares() {
	l.kubectl("wait", "--for=condition=Established", "crd/sharedrivers.example.wayout.dev")
	for _, name := range []string{"cloud-config", "cloud-config-copy"} {
		l.kubectl("create", "configmap", name, fmt.Sprintf(
			"--from-literal=cloud.conf=[Global]\nauth-url = %s\nregion = RegionOne\ntenant-name = %s\ndomain-name = Default\n",
			l.env["KEYSTONE"], l.env["KEYSTONE_PROJECT"]))
	}
	l.kubectl("create", "secret", "generic", "cloud-credentials",
		"--from-literal=OS_USERNAME="+l.env["KEYSTONE_USER"], "--from-literal=OS_PASSWORD="+l.env["KEYSTONE_PASSWORD"])
	l.apply("deploy/sharedriver.yaml")
}

// becomeOpenShift adds OpenShift's Proxy/cluster, its CA bundle and the operator's roles for both.
func (l lab) becomeOpenShift(caFile string) {
	if l.get("namespace/"+managed, "{.metadata.name}") == "" {
		l.kubectl("create", "namespace", managed)
		l.Cleanup(func() { l.removeNamespace(managed) })
	}
	l.apply("deploy/openshift.yaml")
	l.kubectl("create", "-n", managed, "configmap", "trusted-ca-bundle", "--from-file=ca-bundle.crt="+l.path(caFile))
	l.Cleanup(func() { l.kubectl("delete", "-n", managed, "configmap", "trusted-ca-bundle") })
	l.apply("../../internal/test/lab/testdata/proxy-crd.yaml")
	l.kubectl("wait", "--for=condition=Established", "crd/proxies.config.openshift.io")
	l.pipe(`{"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "metadata": {"name": "cluster"}}`, "create", "-f-")
}

func (l lab) setProxy(url string) {
	status := fmt.Sprintf(`{"status": {"httpsProxy": %q, "noProxy": ".svc"}}`, url)
	l.kubectl("patch", "proxy/cluster", "--subresource=status", "--type=merge", "-p", status)
}

func (l lab) setPassword(password string) {
	l.kubectl("patch", "secret/cloud-credentials", "-p", fmt.Sprintf(`{"stringData": {"OS_PASSWORD": %q}}`, password))
}

// reconcile returns once the operator has gone through a whole pass since the call. It
// writes the status last, and a new generation is the one sign of an idle pass.
func (l lab) reconcile() {
	l.Helper()
	for _, name := range []string{"cloud-config-copy", "cloud-config"} {
		generation := l.kubectl("patch", shareDriver, "--type=merge", "-p", `{"spec": {"configMap": "`+name+`"}}`,
			"-o", "jsonpath={.metadata.generation}")
		l.await(shareDriver, condition("Available", "observedGeneration"), generation)
	}
}

// requestsSince lists the operator's requests in its namespace, apart from watches and statuses, after an offset in the audit log.
func (l lab) requestsSince(start int) (requests []string) {
	for line := range strings.Lines(l.read("audit.log")[start:]) {
		var event struct {
			Verb, RequestURI string
			User             struct{ Username string }
		}
		_ = json.Unmarshal([]byte(line), &event) // the first and last lines may be cut
		if strings.HasSuffix(event.User.Username, ":"+program) && strings.Contains(event.RequestURI, "/namespaces/"+program+"/") &&
			event.Verb != "watch" && !strings.HasSuffix(event.RequestURI, "/status") {
			requests = append(requests, event.Verb+" "+event.RequestURI)
		}
	}
	return requests
}

// awaitRelay waits until a driver's relay is told to use a proxy, or none.
func (l lab) awaitRelay(companion, proxy string) {
	l.Helper()
	l.awaitValue(companion+"'s proxy", proxy, func() string {
		text, err := base64.StdEncoding.DecodeString(l.get(companion, `{.data.relay\.json}`))
		l.check(err)
		var settings struct{ HTTPSProxy string }
		_ = json.Unmarshal(text, &settings) // there is no Secret at first
		return settings.HTTPSProxy
	})
}

// rollsOnce checks that a change gives the Deployment one new generation, and that all is then at rest.
func (l lab) rollsOnce(change func()) {
	l.Helper()
	generation, err := strconv.Atoi(l.get(deployment, "{.metadata.generation}"))
	l.check(err)
	change()
	next := strconv.Itoa(generation + 1)
	l.await(deployment, "{.metadata.generation}", next)
	l.reconcile()
	l.await(deployment, "{.metadata.generation}", next)
}

func TestLabOperator(t *testing.T) {
	l := joinLab(t)
	l.offerShares()
	l.Cleanup(func() { l.removeNamespace(program) })
	l.apply("deploy/crd.yaml")
	l.apply("deploy/operator.yaml")
	l.apply("deploy/networks.yaml")
	l.askForShares()
	binary := l.buildOperator()
	log, stop := l.startOperator(binary)

	t.Log("with no proxy, on a cluster that is not OpenShift, shares are Disabled")
	l.awaitState("True", "True", "", "False")
	message := l.get(shareDriver, condition("SharesDisabled", "message"))
	if !strings.Contains(message, "keystone.test:5000") || !strings.Contains(message, "direct") {
		t.Errorf("the message lacks the route: %s", message)
	}
	l.await(deployment, "{.metadata.name}", "")

	t.Log("the cluster's proxy makes them Available")
	l.becomeOpenShift("lab-ca.crt")
	l.setProxy(l.env["SQUID"])
	l.awaitState("True", "", "True", "False")

	t.Log("the driver has the relay and the merge")
	l.awaitRelay(companion, l.env["SQUID"])
	l.await(deployment, "{.spec.template.spec.initContainers[*].name}", "wayout-relay wayout-merge")

	t.Log("an idle reconcile sends no request")
	l.reconcile()
	start := len(l.read("audit.log"))
	if l.reconcile(); len(l.requestsSince(start)) > 0 {
		t.Errorf("it sent %q", l.requestsSince(start))
	}

	t.Log("a deleted or edited Deployment is put back")
	spec := l.get(deployment, "{.spec}")
	for _, damage := range [][]string{
		{"delete", deployment},
		{"set", "image", deployment, "driver=other"},
		{"set", "env", deployment, "-c", "driver", "HTTPS_PROXY=http://other.test", "NO_PROXY-", "EXTRA=1"},
		{"set", "env", deployment, "-c", "driver", "HTTPS_PROXY=http://other.test", "--field-manager=Mozilla"}, // a web console
		{"set", "env", deployment, "-c", "driver", "EXTRA=1", "--field-manager=oc"},
		{"scale", deployment, "--replicas=0"},
	} {
		l.kubectl(damage...)
		l.await(deployment, "{.spec}", spec)
	}

	t.Log("a second ShareDriver takes a proxy of its own")
	const other, otherCompanion = "sharedriver/other", "secret/other-driver-injected"
	l.kubectl("create", "secret", "generic", "other-proxy", "--from-literal=address="+l.env["TINYPROXY"])
	l.pipe(`{"apiVersion": "example.wayout.dev/v1", "kind": "ShareDriver", "metadata": {"name": "other"},
		"spec": {"configMap": "cloud-config", "credentialsSecret": "cloud-credentials", "proxySecret": "other-proxy"}}`, "create", "-f-")
	l.await(other, condition("SharesReady", "status"), "True")
	l.awaitRelay(otherCompanion, l.env["TINYPROXY"])

	t.Log("its Secret moves it alone, and a wrong login fails beside the cluster's right one")
	const wrongPassword = "not-the-password"
	start = len(l.read("audit.log"))
	l.kubectl("patch", "secret/other-proxy", "-p",
		`{"stringData": {"address": "http://proxy.test:3128", "username": "lab", "password": "`+wrongPassword+`"}}`)
	l.await(other, condition("SharesReady", "reason"), "Unreachable")
	public := l.kubectl("get", other, "-o", "yaml")
	requests := l.requestsSince(start)
	if len(requests) == 0 || slices.ContainsFunc(requests, func(request string) bool { return !strings.Contains(request, "/other-") }) {
		t.Errorf("the operator sent %q", requests)
	}
	l.awaitState("True", "", "True", "False")
	l.kubectl("patch", "secret/other-proxy", "-p", `{"stringData": {"password": "`+l.env["PROXY_PASSWORD"]+`"}}`)
	l.await(other, condition("SharesReady", "status"), "True")

	t.Log("the cluster's proxy moves only the first, and restarts no pod")
	l.setProxy(l.env["TINYPROXY"])
	l.awaitRelay(companion, l.env["TINYPROXY"])
	l.awaitRelay(otherCompanion, l.env["SQUID"])
	l.await(deployment, "{.spec}", spec)
	l.kubectl("delete", other)

	t.Log("a rejected password is Degraded, and the driver keeps the last good one")
	goodAccount := l.get(account, "{.data}")
	l.setPassword(wrongPassword)
	l.awaitState("True", "", "False", "True")
	l.await(deployment, "{.spec}", spec)

	t.Log("so it is for a new operator, which has to restore the driver")
	stop()
	public += log()
	l.kubectl("delete", deployment)
	log, _ = l.startOperator(binary)
	l.await(deployment, "{.spec}", spec)
	l.reconcile()
	l.await(account, "{.data}", goodAccount)
	l.await(shareDriver, condition("Degraded", "reason"), "SharesRejected")
	public += l.kubectl("get", deployment, shareDriver, "-o", "yaml") + l.get(companion, "{.metadata}") + l.get(account, "{.metadata}")

	t.Log("new credentials that work roll the pods once")
	l.rollsOnce(func() {
		l.kubectl("patch", "secret/cloud-credentials", "-p",
			`{"stringData": {"OS_USER_DOMAIN_NAME": "Default", "OS_PASSWORD": "`+l.env["KEYSTONE_PASSWORD"]+`"}}`)
	})
	l.awaitState("True", "", "True", "False")

	t.Log("with the proxy off, what has worked is Degraded, and not taken for rejected")
	l.setProxy("")
	l.awaitRelay(companion, "")
	l.await(shareDriver, condition("Degraded", "reason"), "SharesUnreachable")

	for _, secret := range []string{l.env["PROXY_PASSWORD"], l.env["KEYSTONE_PASSWORD"], wrongPassword} {
		if strings.Contains(public+log(), secret) {
			t.Errorf("%q is in the log or in an object that is not a Secret", secret)
		}
	}
}
