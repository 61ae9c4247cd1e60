package verify

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/redact"
)

// A passwordClient sends requests to a server that counts failed logins, and that
// may echo what it is sent.
type passwordClient struct {
	client   *http.Client
	endpoint string
	secrets  []string
}

// send makes a request exactly once: a GET if body is nil, else a POST.
func (d *passwordClient) send(ctx context.Context, u *url.URL, header http.Header, body []byte) (check.Answer, *Error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return check.Answer{}, d.fail(Misconfigured, "", "the config's address does not make a valid request", "correct it")
	}
	req.Header = header
	req.GetBody = nil // net/http cannot replay what it cannot rewind
	client := d.client
	if client != nil && client.Jar != nil {
		withoutJar := *client
		withoutJar.Jar = nil // or our logout could end the caller's own login
		client = &withoutJar
	}
	return exchange(ctx, client, req, d.secrets...)
}

// clean hides the secrets in text from the server or the config.
func (d *passwordClient) clean(text string) string { return redact.Values(text, d.secrets...) }

// quote hides the secrets in text, and shortens it to one line that is safe to print.
func (d *passwordClient) quote(text string) string { return redact.Line(d.clean(text), 300) }

func (d *passwordClient) fail(kind Kind, code, problem, fix string) *Error {
	return failure(kind, d.endpoint, code, problem, fix)
}

// unexpectedAnswer describes an answer that the expected API would not give.
func (d *passwordClient) unexpectedAnswer(a check.Answer, api, fix string) *Error {
	problem := fmt.Sprintf("%s answered %d %s", d.endpoint, a.Status, http.StatusText(a.Status))
	if check.IsOutage(a.Status) || a.Status == http.StatusRequestTimeout {
		return d.fail(Unreachable, fmt.Sprint(a.Status), problem, "the server, or a gateway before it, is failing or busy; try again later")
	}
	if to, err := url.Parse(d.clean(a.Header.Get("Location"))); err == nil && to.Host != "" {
		problem += ", pointing to " + d.quote(to.Scheme+"://"+to.Host)
	}
	return d.fail(Misconfigured, fmt.Sprint(a.Status), problem+", and not as "+api+" would", fix)
}

// paddedPasswordHint returns the start of a fix if the password has white space around
// it, an accident that nobody can see in the config. Otherwise it is empty.
func paddedPasswordHint(password string) string {
	if strings.TrimSpace(password) == password {
		return ""
	}
	return "the secret begins or ends with a space or a line break, which may be a mistake; "
}

// cutSecretHint returns the start of a fix, given the description of a secret that a
// comment may have cut short. It is empty if the description is.
func cutSecretHint(description string) string {
	if description == "" {
		return ""
	}
	return description + "; otherwise "
}
