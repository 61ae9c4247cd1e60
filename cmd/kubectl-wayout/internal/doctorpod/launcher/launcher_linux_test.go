package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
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
		if got := strings.ReplaceAll(view{containerfiles.View{Root: root}}.rewrite(text), root, "ROOT"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRewriteFindsMovedMounts(t *testing.T) {
	root := tree(t, map[string]string{"0/conf/a": "", "0/conf/ca.pem": "", "1/key": ""})
	v := view{containerfiles.View{Mounts: map[string]string{"/app": root + "/0/conf", "/app/ca.pem": root + "/1/key"}}}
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
		if got := (view{containerfiles.View{Root: root}}).rootFlags()[0]; got != "--system-ca-file="+want {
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
	v := view{containerfiles.View{Root: root}}
	if got, want := v.widenPath("/bin:/usr/bin", "/app/run"), "/bin:/usr/bin:/jvm/bin:/app"; got != want {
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

func TestDoctorIsToldWhatItCanAndCannotSee(t *testing.T) {
	proc := tree(t, map[string]string{"1/environ": "PATH=/bin\x00", "2/environ": "nginx: master\x00"})
	options := Options{Moved: map[string]string{"/ca.pem": "/moved/ca", "/data": "/data"}}
	specOnly := containerfiles.View{NoImage: true, Mounts: options.Moved}
	const all = "the variables and files of the container's image"
	for name, tt := range map[string]struct {
		pid        string
		err        error
		notChecked string
		files      containerfiles.View
	}{
		"running":     {"1", nil, "", containerfiles.View{Root: proc + "/1/root"}},
		"wiped":       {"2", nil, "the variables of the container's image", containerfiles.View{Root: proc + "/2/root"}},
		"unreadable":  {"3", nil, all, specOnly},
		"not running": {"1", errors.New("it is not running"), all, specOnly},
	} {
		cmd, notes := doctorCommand(t.Context(), options, nil, process{dir: proc + "/" + tt.pid}, tt.err)
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		notChecked := flags.String("not-checked", "", "")
		var files containerfiles.View
		files.AddFlags(flags)
		if err := flags.Parse(cmd.Args); err != nil {
			t.Fatal(err)
		}
		if *notChecked != tt.notChecked || (len(notes) == 0) != (tt.notChecked == "") {
			t.Errorf("%s: not checked: %q, with notes %q; want %q", name, *notChecked, notes, tt.notChecked)
		}
		if diff := cmp.Diff(tt.files, files); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
