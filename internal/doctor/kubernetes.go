package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/pemcerts"
	"github.com/wayout/wayout/internal/textfile"
)

func (s *setup) kubernetesChecks() []check {
	const name = "kubernetes"
	server, token := s.router.Load().Config().APIServer, filepath.Join(s.ServiceAccountDir, "token")
	if server == "" {
		return nil
	}
	if _, err := os.Stat(token); errors.Is(err, fs.ErrNotExist) {
		return []check{decided(name, Result{Status: Skipped, Summary: "no service account token is mounted at " + token})}
	}
	path := filepath.Join(s.ServiceAccountDir, "ca.crt")
	bundle, err := textfile.Read(path, 16<<20)
	own := new(tls.Config)
	if err == nil {
		own.RootCAs, err = pemcerts.Pool(bundle)
	}
	if err != nil {
		return []check{decided(name, failed(verify.Misconfigured, "the cluster's CA: "+err.Error(), "check "+path))}
	}
	return []check{s.verifyCheck(name, own, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		return verify.Kubernetes(ctx, client, "https://"+server, verify.KubernetesOptions{TokenFile: token})
	})}
}
