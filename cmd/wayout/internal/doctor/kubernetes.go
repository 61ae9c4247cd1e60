package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
)

// kubernetesChecks returns the check of the service account, if this is a pod.
func (s *setup) kubernetesChecks() []check {
	const name = "kubernetes"
	server := s.router.Load().Config().APIServer
	token := filepath.Join(s.ServiceAccountDir, "token")
	if server == "" {
		return nil
	}
	if _, err := os.Stat(token); errors.Is(err, fs.ErrNotExist) {
		return []check{decided(name, diagnosis.Skip("no service account token is mounted at "+token, ""))}
	}
	path := filepath.Join(s.ServiceAccountDir, "ca.crt")
	own, err := trustingOnly(path)
	if err != nil {
		return []check{misconfigured(name, "the cluster's CA: "+err.Error(), "check "+path)}
	}
	return []check{s.verifyCheck(name, own, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		return verify.Kubernetes(ctx, client, "https://"+server, verify.KubernetesOptions{TokenFile: token})
	})}
}
