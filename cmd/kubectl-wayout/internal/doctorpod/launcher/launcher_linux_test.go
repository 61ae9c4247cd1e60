package launcher

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// tree makes a directory of files. A content of "-> TARGET" makes a link.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		name = filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(name), 0o700)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestRewriteLeadsToTheTargetsFiles(t *testing.T) {
	onlyOurs := t.TempDir()
	root := tree(t, map[string]string{
		"app/ca.pem": "", "proxy": "", "app/absolute": "-> /app/ca.pem", "app/relative": "-> ../../../app/absolute",
		"certs": "-> /app", "loop": "-> /loop",
	})
	for text, want := range map[string]string{
		"/app/ca.pem":                        "ROOT/app/ca.pem",
		"/certs/relative":                    "ROOT/app/ca.pem",
		"/certs:relative:/no-such-path":      "ROOT/app:relative:/no-such-path",
		"-Xmx1g -Dtrust.store=/app/absolute": "-Xmx1g -Dtrust.store=ROOT/app/ca.pem",
		"--ca-file=/app/ca.pem":              "--ca-file=ROOT/app/ca.pem",
		onlyOurs:                             "ROOT" + onlyOurs,
		"/loop":                              "/loop",
		"http://proxy:3128":                  "http://proxy:3128",
		"https://example.com/?file=/proxy":   "https://example.com/?file=/proxy",
	} {
		if got := strings.ReplaceAll(view{root: root}.rewrite(text), root, "ROOT"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRewriteFindsMovedMounts(t *testing.T) {
	root := tree(t, map[string]string{"0/conf/a": "", "0/conf/ca.pem": "", "1/key": ""})
	v := view{moved: map[string]string{"/app": root + "/0/conf", "/app/ca.pem": root + "/1/key"}}
	for text, want := range map[string]string{
		"/app/a":      root + "/0/conf/a",
		"/app/ca.pem": root + "/1/key",
		"/appa":       "/appa",
		"/app/b":      "/app/b",
	} {
		if got := v.rewrite(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRootFlagsNameTheTargetsBundleOrNone(t *testing.T) {
	redHat := tree(t, map[string]string{"etc/pki/tls/certs/ca-bundle.crt": "-> /etc/pki/all.pem", "etc/pki/all.pem": ""})
	for root, want := range map[string]string{redHat: redHat + "/etc/pki/all.pem", t.TempDir(): os.DevNull} {
		if got := (view{root: root}).rootFlags()[0]; got != "--system-ca-file="+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWidenPathFindsAClientBehindLinks(t *testing.T) {
	root := tree(t, map[string]string{
		"usr/bin/java":          "-> /etc/alternatives/java",
		"etc/alternatives/java": "-> /jvm/bin/java",
		"jvm/bin/java":          "",
	})
	if got, want := (view{root: root}).widenPath("/bin:/usr/bin", "/app/run"), "/bin:/usr/bin:/jvm/bin:/app"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFindProcessTakesTheContainersFirst(t *testing.T) {
	const mount = "1 2 0:3 /pods/uid/containers/app/1a2b /dev/termination-log rw"
	proc := tree(t, map[string]string{
		"1/mountinfo": "1 2 0:3 /pods/uid/containers/app-two/1a2b /dev/termination-log rw", "10/mountinfo": mount, "9/mountinfo": mount,
		"9/status": "Name:\tapp\nUid:\t1\t2\t3\t4\nGid:\t5\t6\t7\t8\n",
	})
	got, err := findProcess(proc, "uid", "app")
	if want := (process{proc + "/9", 2, 6}); got != want || err != nil {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	if got, err := findProcess(proc, "another", "app"); err == nil {
		t.Errorf("got %v of another pod", got)
	}
}

func TestChooseEnviron(t *testing.T) {
	spec := []string{"PATH=/bin", "https_proxy=new"}
	for _, tt := range []struct {
		running, want []string
		note          string
	}{
		{[]string{"PATH=/app", "https_proxy=new"}, []string{"PATH=/app", "https_proxy=new"}, ""},
		{[]string{"PATH=/bin", "https_proxy=old"}, []string{"PATH=/bin", "https_proxy=old"}, "another https_proxy"},
		{nil, spec, "written over"},
	} {
		got, notes := chooseEnviron(spec, tt.running)
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if (len(notes) == 0) != (tt.note == "") || !strings.Contains(strings.Join(notes, ""), tt.note) {
			t.Errorf("got notes %q, want %q", notes, tt.note)
		}
	}
}
