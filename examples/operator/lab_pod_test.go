//go:build lab

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// programImage builds a package, and gives the node an image with it as the entry point.
func (l lab) programImage(name, dir, pkg string) string {
	binary := filepath.Join(l.TempDir(), name)
	l.run("", "go", "build", "-C", dir, "-ldflags=-s -w", "-o", binary, pkg)
	l.run("", labScript, "image", "program", name, binary)
	return "localhost/" + name + ":lab"
}

// wayoutImage gives the node the image that make image builds.
func (l lab) wayoutImage() string {
	const name = "localhost/wayout:lab"
	dist := l.TempDir()
	l.run("", "make", "-C", "../..", "image", "IMAGE="+name, "ARCHS="+runtime.GOARCH, "DIST="+dist)
	l.run("", labScript, "image", "archive", filepath.Join(dist, "wayout-"+runtime.GOARCH+".tar"))
	return name
}

// applyEdited creates a manifest's objects until the test ends, after replacing old, new pairs in it.
func (l lab) applyEdited(file string, replacements ...string) {
	text, err := os.ReadFile(file)
	l.check(err)
	edited := filepath.Join(l.TempDir(), filepath.Base(file))
	l.check(os.WriteFile(edited, []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600))
	l.apply(edited)
}

// awaitDriverLogin waits until the driver has rolled out and its new pod has logged in to Keystone.
func (l lab) awaitDriverLogin(oldPods ...string) (pod string) {
	l.Helper()
	l.kubectl("rollout", "status", "--timeout=2m", deployment)
	var log string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		for pod := range strings.FieldsSeq(l.kubectl("get", "pods", "-l", "app="+driverName, "-o", "name")) {
			if slices.Contains(oldPods, pod) {
				continue
			}
			if l.get(pod, "{.status.phase}") != "Running" {
				continue
			}
			log = l.kubectl("logs", pod, "-c", "driver")
			if strings.Contains(log, "using new credentials") {
				return pod
			}
		}
	}
	l.Fatalf("no new pod of the driver logged in:\n%s", log)
	return ""
}

// expectLogins checks that a port of Squid has read a login of each of the operator and
// the driver. It can log the path only because it intercepts.
func (l lab) expectLogins(port string, start int) {
	l.Helper()
	login := regexp.MustCompile(` ` + port + ` \S+/201 POST https://keystone\.test:5000/v3/auth/tokens`)
	if log := l.read("access.log")[start:]; len(login.FindAllString(log, -1)) < 2 {
		l.Errorf("port %s saw fewer than two logins:\n%s", port, log)
	}
}

var ntlmTunnel = regexp.MustCompile(` 3132 \S+/200 CONNECT keystone\.test:5000 .*alice`)

func TestPodOperator(t *testing.T) {
	l := joinLab(t)
	l.run("", labScript, "domain")
	l.offerShares()
	l.apply("deploy/crd.yaml")
	l.apply("deploy/networks.yaml")
	l.applyEdited("deploy/operator.yaml",
		"share-operator:latest", l.programImage(program, ".", "."),
		"wayout-csi-driver:latest", l.programImage("csi-driver", "../csi-driver", "."),
		"csi-provisioner:latest", l.programImage("prober", ".", "./testdata/prober"),
		"wayout:latest", l.wayoutImage())
	l.applyEdited("../csi-driver/deploy/rbac.yaml", "wayout-csi", program)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(l.kubectl("get", "pods,events"), "\n", l.kubectl("logs", "deployment/"+program))
		}
	})
	l.kubectl("rollout", "status", "--timeout=2m", "deployment/"+program)
	l.askForShares()

	t.Log("the operator's pod has no variables, and so no way to the cloud")
	l.await("deployment/"+program, "{.spec.template.spec.containers[0].env}", "")
	l.awaitState("True", "True", "", "False")

	t.Log("it learns an intercepting proxy from the cluster, and it and its operand reach Keystone")
	start := len(l.read("access.log"))
	l.becomeOpenShift("bump-ca.crt")
	l.setProxy(l.env["SQUID_BUMP"])
	l.awaitState("True", "", "True", "False")
	first := l.awaitDriverLogin()
	l.expectLogins("3130", start)

	t.Log("the resource's own Secret moves both behind NTLM, and its CA restarts the driver")
	start = len(l.read("domain-access.log"))
	l.kubectl("create", "secret", "generic", "cloud-proxy", "--from-literal=address=http://proxy.test:3132",
		`--from-literal=username=LAB\alice`, "--from-literal=password=ntlm-secret", "--from-file=ca.crt="+l.path("lab-ca.crt"))
	l.setProxy("") // which leaves them no other way out
	l.awaitRelay(companion, "")
	l.rollsOnce(func() {
		l.kubectl("patch", shareDriver, "--type=merge", "-p", `{"spec": {"proxySecret": "cloud-proxy"}}`)
	})
	l.awaitState("True", "", "True", "False")
	second := l.awaitDriverLogin(first)

	t.Log("after a rejected password, even a new pod logs in")
	l.setPassword("not-the-password")
	l.await(shareDriver, condition("SharesReady", "reason"), "Rejected")
	l.kubectl("delete", "--wait=false", second)
	l.awaitDriverLogin(first, second)
	l.awaitValue("a tunnel of the NTLM port", "true", func() string { // it is logged once the old pod has closed it
		return strconv.FormatBool(ntlmTunnel.MatchString(l.read("domain-access.log")[start:]))
	})

	restarts := l.kubectl("get", "pods", "-l", "app="+program, "-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount}")
	if restarts != "0" {
		t.Errorf("the operator restarted %s times", restarts)
	}
}
