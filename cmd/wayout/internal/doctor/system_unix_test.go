//go:build unix

package doctor

import (
	"context"
	"net/http"
	"os"
	"testing"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/simnet"
)

func TestAConfigsCAFileIsThatOfTheOtherContainer(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(root+"/corp.pem", simnet.NewCA("Corp").PEM, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/corp.pem", root+"/link.pem"); err != nil {
		t.Fatal(err)
	}
	running := containerfiles.View{Root: root}
	stopped := containerfiles.View{NoImage: true, Mounts: map[string]string{"/app": root}}
	for name, tt := range map[string]struct {
		files containerfiles.View
		path  string
		want  diagnosis.Status
	}{
		"in the image":             {running, "/link.pem", diagnosis.OK},
		"under a located home":     {running, root + "/link.pem", diagnosis.OK},
		"not in the image":         {running, "/none.pem", diagnosis.Failed},
		"in a moved mount":         {stopped, "/app/corp.pem", diagnosis.OK},
		"missing from a mount":     {stopped, "/app/none.pem", diagnosis.Failed},
		"in an image out of sight": {stopped, "/corp.pem", diagnosis.Skipped},
		"missing here":             {containerfiles.View{}, "/corp.pem", diagnosis.Failed},
	} {
		s := &setup{Options: Options{System: System{Files: tt.files}, ServiceAccountDir: t.TempDir()}}
		s.plan(t.Context())
		login := func(context.Context, *http.Client) (verify.Report, error) { return verify.Report{}, nil }
		got := s.checkWithTLS("cloud", cloudconfig.TLS{CAs: []cloudconfig.PEM{{Path: tt.path}}}, login).run(t.Context())
		if got.Status != tt.want {
			t.Errorf("%s: got %s (%s), want %s", name, got.Status, got.Summary, tt.want)
		}
	}
}
