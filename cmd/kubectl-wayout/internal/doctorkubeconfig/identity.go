package doctorkubeconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/jwt"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/kube"
)

const renewFix = "log in to the cluster again, or get a new kubeconfig; check this machine's clock too"

// describeLogin names the kinds of credentials that a config has.
func describeLogin(config *rest.Config) string {
	var kinds []string
	if len(config.CertData) > 0 {
		kinds = append(kinds, "a client certificate")
	}
	switch {
	case config.BearerToken != "" || config.BearerTokenFile != "":
		kinds = append(kinds, "a token")
	case config.Username != "":
		kinds = append(kinds, "a password")
	case config.ExecProvider != nil:
		kinds = append(kinds, fmt.Sprintf("the exec plugin %q", config.ExecProvider.Command))
	case config.AuthProvider != nil:
		kinds = append(kinds, fmt.Sprintf("the auth provider %q", config.AuthProvider.Name))
	case len(kinds) == 0:
		return "missing"
	}
	return strings.Join(kinds, " and ")
}

// needsCertificate reports whether a client certificate is a config's only login.
func needsCertificate(config *rest.Config) bool {
	return len(config.CertData) > 0 && config.BearerToken+config.BearerTokenFile+config.Username == "" && config.AuthProvider == nil
}

// checkIdentity asks the API server who we are, if its certificate was verified.
func (c checker) checkIdentity(ctx context.Context, seen diagnosis.Handshake, verified bool) diagnosis.Result {
	// Where a certificate is asked for, the signs may mislead, and the server has the last word.
	loss, dropped := c.server.DropsCertificate(seen)
	if dropped && (!seen.Asked || !verified) {
		return loss
	}
	if !verified {
		return diagnosis.Skip("no credentials were sent, because the connection is not verified", "")
	}

	// client-go gives an exec plugin no deadline, so the review may have to be left behind.
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	sent := new(sentRequest)
	done := make(chan diagnosis.Result, 1)
	go func() { done <- c.review(ctx, seen, sent) }()
	select {
	case r := <-done:
		if dropped && r.Status != diagnosis.OK && r.Code != expiredCode {
			return loss
		}
		return r
	case <-ctx.Done():
	}
	if plugin := c.config.ExecProvider; plugin != nil && sent.authorization.Load() == nil {
		return pluginFailure(fmt.Sprintf("the exec plugin %q did not finish within %s", plugin.Command, c.Timeout),
			"if it waits for you to log in, allow more time with -- --timeout; otherwise check its own route with \"wayout doctor URL\"")
	}
	return <-done
}

// A sentRequest is a round tripper that sees a request once it has its credentials.
type sentRequest struct {
	next          http.RoundTripper
	authorization atomic.Pointer[string] // nil until a request is sent
}

func (s *sentRequest) RoundTrip(req *http.Request) (*http.Response, error) {
	header := req.Header.Get("Authorization")
	s.authorization.Store(&header)
	return s.next.RoundTrip(req)
}

// review sends a SelfSubjectReview, with the client that the plugin's other commands use.
func (c checker) review(ctx context.Context, seen diagnosis.Handshake, sent *sentRequest) diagnosis.Result {
	var client *http.Client
	config, err := kube.Configure(c.config, c.router, kube.Options{Transport: c.route})
	if err == nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			sent.next = next
			return sent
		})
		client, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		return unusable(err, "correct the kubeconfig's user")
	}
	defer client.CloseIdleConnections()
	report, err := verify.Kubernetes(ctx, client, c.server.URL.String(), verify.KubernetesOptions{})
	authorization := sent.authorization.Load()
	if authorization == nil {
		return c.noCredentials()
	}
	_, token, _ := strings.Cut(*authorization, " ")

	c.secrets.Hide(token)
	r := diagnosis.FromVerifier(report, err)
	r.Facts = report.Facts
	if e, ok := errors.AsType[*verify.Error](err); ok {
		return c.explainFailure(r, e.Err, seen, token)
	}
	return r
}

func pluginFailure(summary, fix string) diagnosis.Result {
	return diagnosis.Fail(verify.Misconfigured, pluginCode, summary, fix)
}

// noCredentials explains why client-go sent nothing. Its own error is left out,
// because that may quote the token that a plugin printed.
func (c checker) noCredentials() diagnosis.Result {
	plugin := c.config.ExecProvider
	if plugin == nil {
		return diagnosis.Fail(verify.Misconfigured, kubeconfigCode, describeLogin(c.config)+" gave no credentials", renewFix)
	}
	if _, err := exec.LookPath(plugin.Command); err != nil {
		return pluginFailure(fmt.Sprintf("the exec plugin cannot be run: %v", err),
			strings.TrimSpace("install it, or correct its path. "+redact.Line(plugin.InstallHint, 500)))
	}
	return pluginFailure(
		fmt.Sprintf("the exec plugin %q failed, or printed no ExecCredential of version %s", plugin.Command, plugin.APIVersion),
		"run it by hand; it may need a new login, or the proxy and its CA to reach its own service")
}

// explainFailure refines r, the result of a failed review. cause is the HTTP client's error, if any, and token may be empty.
func (c checker) explainFailure(r diagnosis.Result, cause error, seen diagnosis.Handshake, token string) diagnosis.Result {
	switch {
	case cause != nil:
		return diagnosis.FromNetworkError(cause)
	case r.Code == "404" && seen.Status != http.StatusNotFound:
		return diagnosis.Skip("the server cannot say who we are, which takes Kubernetes 1.28", "")
	case r.Cause != verify.Rejected:
		return r
	}
	certs, _ := cert.ParseCertsPEM(c.config.CertData) // There may be none.
	claims, _ := jwt.Read(token)                      // Any other token has no expiry.
	switch expiry := claims.Expiry; {
	case !expiry.IsZero() && time.Now().After(expiry):
		r.Code, r.Summary, r.Fix = expiredCode, "the token expired at "+diagnosis.FormatTime(expiry), renewFix
	case len(certs) > 0 && time.Now().After(certs[0].NotAfter):
		r.Code, r.Summary, r.Fix = expiredCode, "the client certificate expired at "+diagnosis.FormatTime(certs[0].NotAfter), renewFix
	case token == "" && c.config.ExecProvider != nil && seen.Intercepted() != "":
		r.Code = diagnosis.CertificateDroppedCode
		r.Summary = "the exec plugin gives a client certificate, but what ends TLS " + seen.Intercepted()
		r.Fix = c.server.AvoidInterception()
	case token == "" && len(certs) == 0 && c.config.ExecProvider == nil:
		r.Summary, r.Fix = "the kubeconfig has no credentials for this context", "give the context a user, or choose one with --user"
	case r.Code == "403" && c.config.Impersonate.UserName != "":
		r.Summary = fmt.Sprintf("we may not act as %q", c.config.Impersonate.UserName)
		r.Fix = "leave out --as, or ask for the right to impersonate"
	case r.Code == "401":
		r.Fix = "they may be revoked, or for another cluster: " + renewFix
	}
	return r
}
