package kube

import (
	"net/http"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// withoutSecretCompression asks for a single Secret as it is. The API server would compress one
// past 128 KiB, such as a companion with trust files. Certificates shrink little, and to unpack
// them costs more than all the rest of a reconcile.
func withoutSecretCompression(req *http.Request) *http.Request {
	_, path, _ := strings.Cut(req.URL.Path, "/api/v1/namespaces/")
	_, path, _ = strings.Cut(path, "/")
	if !strings.HasPrefix(path, "secrets/") || req.Header.Get("Accept-Encoding") != "" {
		return req
	}
	req = utilnet.CloneRequest(req)
	req.Header.Set("Accept-Encoding", "identity")
	return req
}
