package recipes

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	gittransport "github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/server"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gitServer serves a repository whose one file is README, by git's smart HTTP protocol.
func gitServer(t *testing.T, readme string) http.Handler {
	storage, files := memory.NewStorage(), memfs.New()
	repository, err := git.Init(storage, files)
	must(t, err)
	must(t, util.WriteFile(files, "README", []byte(readme), 0o644))
	tree, err := repository.Worktree()
	must(t, err)
	_, err = tree.Add("README")
	must(t, err)
	_, err = tree.Commit("first", &git.CommitOptions{Author: &object.Signature{Name: "a", Email: "a@git.test"}})
	must(t, err)

	endpoint := &gittransport.Endpoint{Protocol: "file", Path: "/repo.git"}
	serve := func(w http.ResponseWriter, r *http.Request) error {
		session, err := server.NewServer(server.MapLoader{endpoint.String(): storage}).NewUploadPackSession(endpoint, nil)
		if err != nil {
			return err
		}
		if r.Method == http.MethodGet {
			refs, err := session.AdvertisedReferencesContext(r.Context())
			if err != nil {
				return err
			}
			refs.Prefix = [][]byte{[]byte("# service=git-upload-pack"), pktline.Flush}
			return refs.Encode(w)
		}
		request := packp.NewUploadPackRequest()
		if err := request.Decode(r.Body); err != nil {
			return err
		}
		pack, err := session.UploadPack(r.Context(), request)
		if err != nil {
			return err
		}
		return pack.Encode(w)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			t.Error(err)
		}
	})
}

func TestGitFollowsTheRulesAndTheCAs(t *testing.T) {
	// The same name leads to another repository, with another CA, behind each proxy.
	first := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	defer first.Close()
	second := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	defer second.Close()
	first.Serve("git.test", gitServer(t, "behind the first"))
	second.Serve("git.test", gitServer(t, "behind the second"))
	const secure, plain = "https://git.test/repo.git", "http://git.test/repo.git"

	router := proxy.NewRouter(nil)
	routed, err := transport.New(router, transport.Options{})
	must(t, err)
	defer routed.CloseIdleConnections()
	Git(routed)

	for _, step := range []struct {
		name     string
		settings proxy.Config
		clone    git.CloneOptions
		want     string // the README, or a part of the error
	}{
		{
			"a proxy and its CA", proxy.Config{HTTPSProxy: first.URL(), TrustedCA: first.CA.PEM},
			git.CloneOptions{URL: secure}, "behind the first",
		},
		{
			"a new proxy", proxy.Config{HTTPSProxy: second.URL(), TrustedCA: first.CA.PEM},
			git.CloneOptions{URL: secure}, "unknown authority",
		},
		{
			"and its CA", proxy.Config{HTTPSProxy: second.URL(), TrustedCA: second.CA.PEM},
			git.CloneOptions{URL: secure}, "behind the second",
		},
		{"the CA is withdrawn", proxy.Config{HTTPSProxy: second.URL()}, git.CloneOptions{URL: secure}, "unknown authority"},
		{
			"the clone's own CA", proxy.Config{HTTPSProxy: first.URL()},
			git.CloneOptions{URL: secure, CABundle: first.CA.PEM}, "behind the first",
		},
		{
			"which replaces ours", proxy.Config{HTTPSProxy: first.URL(), TrustedCA: first.CA.PEM},
			git.CloneOptions{URL: secure, CABundle: second.CA.PEM}, "unknown authority",
		},
		{"plain HTTP", proxy.Config{HTTPProxy: second.URL()}, git.CloneOptions{URL: plain}, "behind the second"},
	} {
		rules, err := step.settings.Compile()
		must(t, err)
		router.Store(rules)

		files := memfs.New()
		var got []byte
		_, err = git.CloneContext(t.Context(), memory.NewStorage(), files, &step.clone)
		if err == nil {
			got, err = util.ReadFile(files, "README")
		}
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), step.want) {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
	}
	must(t, first.Check("git.test"))
	must(t, second.Check("git.test"))
}
