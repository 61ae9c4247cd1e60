//go:build lab

package main

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	shareDriver = "sharedriver/" + shareDriverName
	deployment  = "deployment/" + driverName
	companion   = "secret/" + driverName + "-injected"
	managed     = "openshift-config-managed"

	driver     = ".spec.template.spec.containers[0]"
	httpsProxy = driver + `.env[?(@.name=="HTTPS_PROXY")]`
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
	l.kubectl("create", "configmap", "cloud-config", fmt.Sprintf(
		"--from-literal=cloud.conf=[Global]\nauth-url = %s\nregion = RegionOne\ntenant-name = %s\ndomain-name = Default\n",
		l.env["KEYSTONE"], l.env["KEYSTONE_PROJECT"]))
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

// reconcile returns once the operator has gone through the whole of an apply
// since the call. An apply may write nothing, so the sign that one has ended is
// that the next has begun.
func (l lab) reconcile() {
	l.Helper()
	l.beginApply()
	l.beginApply()
}

// beginApply wakes the operator, and returns once the audit log shows that it has
// read its Deployment.
func (l lab) beginApply() {
	l.Helper()
	start := len(l.read("audit.log"))
	l.kubectl("annotate", "--overwrite", "configmap/cloud-config", "poke="+time.Now().String())
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for line := range strings.Lines(l.read("audit.log")[start:]) {
			if strings.Contains(line, "/deployments/"+driverName+`"`) && strings.Contains(line, " owner/") &&
				strings.Contains(line, "ResponseComplete") {
				return
			}
		}
	}
	l.Fatal("the operator applied nothing")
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
	l.askForShares()
	log := l.startOperator()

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

	t.Log("the driver has the proxy by reference, the CA and the merge")
	const reference = "{" + httpsProxy + ".value}{" + httpsProxy + ".valueFrom.secretKeyRef['name', 'key']}"
	const byReference = driverName + "-injected https_proxy"
	l.await(deployment, reference, byReference)
	l.await(companion, "{.data.https_proxy}", base64.StdEncoding.EncodeToString([]byte(l.env["SQUID"])))
	l.await(deployment, "{.spec.template.spec.initContainers[*].name} {"+driver+".volumeMounts[*].name}",
		"wayout-merge wayout-ca wayout-merged socket")

	t.Log("a second reconcile writes nothing")
	versions := func() string {
		return l.kubectl("get", deployment, companion, shareDriver, "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()
	if l.reconcile(); versions() != before {
		t.Errorf("the resourceVersions went from %s to %s", before, versions())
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

	t.Log("each new proxy rolls the pods once")
	l.rollsOnce(func() { l.setProxy(l.env["SQUID_TLS"]) }) // only the Secret and the revision differ
	l.rollsOnce(func() { l.setProxy(l.env["TINYPROXY"]) })
	l.await(deployment, reference, l.env["TINYPROXY"])
	l.await(companion, "{.data.https_proxy}", "")
	l.rollsOnce(func() { l.setProxy(l.env["SQUID"]) })
	l.await(deployment, reference, byReference)

	t.Log("a wrong password is Degraded, until it is corrected")
	const wrongPassword = "not-the-password"
	l.rollsOnce(func() { l.setPassword(wrongPassword) })
	l.awaitState("True", "", "False", "True")
	l.await(shareDriver, condition("Degraded", "reason"), "SharesRejected")
	public := l.kubectl("get", deployment, shareDriver, "-o", "yaml") + l.get(companion, "{.metadata}")
	l.setPassword(l.env["KEYSTONE_PASSWORD"])
	l.awaitState("True", "", "True", "False")

	t.Log("with the proxy off, the variables go, and what has worked is Degraded")
	l.rollsOnce(func() { l.setProxy("") })
	l.await(deployment, "{"+driver+".env[*].name}", "SSL_CERT_DIR NODE_EXTRA_CA_CERTS")
	l.await(companion, "{.data.https_proxy}", "")
	l.awaitState("True", "", "False", "True")

	for _, secret := range []string{l.env["PROXY_PASSWORD"], l.env["KEYSTONE_PASSWORD"], wrongPassword} {
		if strings.Contains(public+log(), secret) {
			t.Errorf("%q is in the log or in an object that is not a Secret", secret)
		}
	}
}
