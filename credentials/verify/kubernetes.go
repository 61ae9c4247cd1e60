package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/redact"
)

// KubernetesOptions adjust [Kubernetes]. The zero value works.
type KubernetesOptions struct {
	// TokenFile holds a bearer token. Leave it empty if the client adds its
	// own credentials, as one from rest.HTTPClientFor does.
	TokenFile string
}

// Kubernetes asks the API server at a URL who it thinks we are. It needs no
// role, and Kubernetes 1.28 or later.
func Kubernetes(ctx context.Context, client *http.Client, server string, options KubernetesOptions) (Report, error) {
	var report Report
	base, err := url.Parse(server)
	if err != nil || base.Host == "" {
		return report, misconfigured("the API server's address is not a URL", "write it like https://host:6443")
	}
	report.Endpoint = check.Origin(base)
	req, err := http.NewRequest(http.MethodPost, base.JoinPath("apis/authentication.k8s.io/v1/selfsubjectreviews").String(),
		strings.NewReader(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`))
	if err != nil {
		return report, misconfigured("the API server's address is not a URL", "")
	}
	req.Header.Set("Content-Type", "application/json")
	var token string
	if options.TokenFile != "" {
		var e *Error
		token, e = readToken(options.TokenFile)
		if e != nil {
			return report, e
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	got, e := exchange(ctx, client, req, token)
	if e != nil {
		return report, e
	}

	var review struct {
		Status struct {
			UserInfo struct {
				Username string
				Groups   []string
			}
		}
	}
	_ = json.Unmarshal(got.Body, &review) // a refusal has another shape, and leaves the name empty
	user := review.Status.UserInfo
	code := fmt.Sprint(got.Status)
	switch {
	case got.Status == http.StatusUnauthorized:
		return report, failure(Rejected, report.Endpoint, code, "the API server does not accept the credentials",
			"a token may have expired, be for another audience or cluster, or belong to a deleted pod or service account")
	case got.Status == http.StatusForbidden, user.Username == "system:anonymous":
		return report, failure(Rejected, report.Endpoint, code, "the API server takes us for an anonymous user, or forbids asking",
			"check that credentials are sent; a proxy that intercepts TLS drops client certificates")
	case check.IsOutage(got.Status):
		return report, failure(Unreachable, report.Endpoint, code, report.Endpoint+" answered "+code,
			"the API server, or a gateway before it, is failing")
	case user.Username == "":
		return report, failure(Misconfigured, report.Endpoint, code, report.Endpoint+" answered "+code+" with no identity",
			"check that this is an API server, of version 1.28 or later")
	}
	report.Identity = redact.Line(redact.Values(user.Username, token), 300)
	report.add("groups", "%s", redact.Values(strings.Join(user.Groups, ", "), token))
	return report, nil
}
