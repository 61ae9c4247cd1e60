//go:build lab

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/trusts"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/wayout/wayout/wayouttest"
)

// patience is how long the node may take over a change, on a busy machine.
const patience = 3 * time.Minute

func TestPodFollowsARotatedSecret(t *testing.T) {
	l := joinLab(t)
	ca := wayouttest.NewCA("shares")
	standIn, address := l.offerShares(ca)
	admin := l.keystoneAdmin()
	user, trust := l.newTrustee(admin, secret)
	logged := len(l.read("access.log"))

	l.deploy()
	l.put("secret", "generic", "proxy", "--from-literal=HTTPS_PROXY="+l.get("SQUID"))
	l.put("configmap", "cloud-ca", "--from-literal=ca.crt="+l.read("lab-ca.crt")+string(ca.PEM))
	l.put("configmap", "cloud-config", "--from-literal=cloud.conf=[Global]\nauth-url = "+l.get("KEYSTONE")+"\nregion = RegionOne\n")
	setPassword := func(password string) {
		l.put("secret", "generic", "cloud-credentials", fmt.Sprintf(
			"--from-literal=clouds.yaml=clouds: {openstack: {auth: {user_id: %q, password: %q, trust_id: %q}}}", user, password, trust))
	}
	setPassword(secret)
	l.inNamespace("rollout", "status", "--timeout="+patience.String(), "deployment/controller")
	pod := strings.TrimSpace(l.inNamespace("get", "pods", "-o", "name"))
	containers := func() string {
		return l.inNamespace("get", pod, "-o",
			"jsonpath={.status['initContainerStatuses','containerStatuses'][*]['name','containerID','restartCount']}")
	}
	create := func(name string) func() string {
		return func() string {
			return l.inNamespace("exec", pod, "-c", "provisioner", "--", "provisioner", "--csi-address=/csi/csi.sock", "--create="+name)
		}
	}
	logs := func(container string) func() string {
		return func() string { return l.inNamespace("logs", pod, "-c", container) }
	}
	// A change to the pod has the kubelet update its volumes now, and not within a minute or so.
	nudge := func() { l.inNamespace("annotate", "--overwrite", pod, "nudge="+rand.Text()) }

	l.await("added Global.password", logs("merge"))
	l.await("created", create("first"))
	before := containers()
	t.Log(before)

	setPassword("")
	l.await("stays as it was", func() string { nudge(); return logs("merge-watch")() })
	l.await("created", create("with a broken Secret"))

	const rotated = secret + ` "#;\: é`
	_, err := users.Update(t.Context(), admin, user, users.UpdateOpts{Password: rotated}).Extract()
	must(t, err)
	l.await("refused the password", create("first"))
	setPassword(rotated)
	l.await("created", func() string { nudge(); return create("after the rotation")() })

	var names []string
	for _, share := range standIn.list() {
		names = append(names, share.Name)
	}
	slices.Sort(names)
	if diff := cmp.Diff([]string{"after the rotation", "first", "with a broken Secret"}, names); diff != "" {
		t.Errorf("the shares (-want +got):\n%s", diff)
	}
	if after := containers(); after != before || strings.Count(after, "containerd://") != 4 {
		t.Errorf("the containers were %s, and are %s; want the same four", before, after)
	}
	all := l.inNamespace("logs", pod, "--all-containers", "--prefix")
	t.Log(all)
	if strings.Contains(all, secret) || strings.Contains(all, l.get("PROXY_PASSWORD")) {
		t.Error("the logs show a secret")
	}

	l.inNamespace("delete", "deployment/controller") // Squid logs a tunnel when it closes
	for _, target := range []string{"keystone.test:5000", address} {
		l.await("TCP_TUNNEL/200 CONNECT "+target, func() string { return l.read("access.log")[logged:] })
	}
}

// newTrustee makes a user whose only way into the project is a trust, and returns the ids of both.
func (l lab) newTrustee(admin *gophercloud.ServiceClient, password string) (userID, trustID string) {
	token := tokens.Get(l.Context(), admin, admin.Token())
	trustor, err := token.ExtractUser()
	must(l.T, err)
	project, err := token.ExtractProject()
	must(l.T, err)
	account := users.CreateOpts{Name: "csi-" + rand.Text(), Password: password, DomainID: "default"}
	user, err := users.Create(l.Context(), admin, account).Extract()
	must(l.T, err)
	l.Cleanup(func() { must(l.T, users.Delete(context.Background(), admin, user.ID).ExtractErr()) }) // with its trust
	trust, err := trusts.Create(l.Context(), admin, trusts.CreateOpts{
		TrustorUserID: trustor.ID, TrusteeUserID: user.ID, ProjectID: project.ID, Roles: []trusts.Role{{Name: "admin"}},
	}).Extract()
	must(l.T, err)
	return user.ID, trust.ID
}

// deploy builds the three images, and applies deploy/ with only their names changed.
func (l lab) deploy() {
	dir := l.TempDir()
	l.run("", "make", "-C", "../..", "image", "IMAGE=localhost/wayout:lab", "ARCHS="+runtime.GOARCH, "DIST="+dir)
	l.run("", "go", "build", "-ldflags=-s -w", "-o", dir+"/", ".", "./testdata/provisioner")
	l.script("image", "archive", filepath.Join(dir, "wayout-"+runtime.GOARCH+".tar"))
	l.script("image", "program", "wayout-csi-driver", filepath.Join(dir, "csi-driver"))
	l.script("image", "program", "csi-provisioner", filepath.Join(dir, "provisioner"))

	paths, err := filepath.Glob("deploy/*.yaml")
	must(l.T, err)
	var manifests []string
	for _, path := range paths {
		manifest, err := os.ReadFile(path)
		must(l.T, err)
		manifests = append(manifests, strings.NewReplacer("image: ", "image: localhost/", ":latest", ":lab").Replace(string(manifest)))
	}
	l.Cleanup(func() {
		if l.Failed() {
			l.Log(l.inNamespace("get", "pods,events"))
			l.Log(l.inNamespace("logs", "--selector=app=wayout-csi", "--all-containers", "--prefix", "--ignore-errors", "--tail=50"))
		}
		l.kubectl("", "delete", "--ignore-not-found", "--timeout="+patience.String(), "-f", "deploy")
	})
	l.kubectl(strings.Join(manifests, "---\n"), "apply", "--validate=strict", "--warnings-as-errors", "-f-")
	const enforced = `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`
	if level := l.kubectl("", "get", "namespace/wayout-csi", "-o", enforced); level != "restricted" {
		l.Errorf("the namespace enforces %q", level)
	}
}

// inNamespace runs kubectl in the driver's namespace.
func (l lab) inNamespace(args ...string) string {
	l.Helper()
	return l.kubectl("", append([]string{"-n", "wayout-csi"}, args...)...)
}

// put is "kubectl create" for an object that may exist.
func (l lab) put(args ...string) {
	l.Helper()
	object := l.inNamespace(slices.Concat([]string{"create"}, args, []string{"--dry-run=client", "-o", "json"})...)
	l.kubectl(object, "apply", "-f-")
}

// await calls get until its result holds want.
func (l lab) await(want string, get func() string) {
	l.Helper()
	deadline := time.Now().Add(patience)
	for got := get(); !strings.Contains(got, want); got = get() {
		if time.Now().After(deadline) {
			l.Fatalf("waited for %q, and last got:\n%s", want, got)
		}
		time.Sleep(500 * time.Millisecond)
	}
}
