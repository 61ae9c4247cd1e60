package verify

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/redact"
)

// A passwordDialogue is a run of requests to a server that counts failed
// logins, and that may echo what it is sent.
type passwordDialogue struct {
	client   *http.Client
	endpoint string
	secrets  []string
}

// send makes a request exactly once: a GET if body is nil, else a POST.
func (d *passwordDialogue) send(ctx context.Context, u *url.URL, header http.Header, body []byte) (answer, *Error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, d.fail(Misconfigured, "", "the config's address does not make a valid request", "correct it")
	}
	req.Header = header
	req.GetBody = nil // net/http cannot replay what it cannot rewind
	client := d.client
	if client != nil && client.Jar != nil {
		jarless := *client
		jarless.Jar = nil // or our logout could end the caller's own login
		client = &jarless
	}
	a, e := exchange(ctx, client, req, d.secrets...)
	if e != nil && e.Err != nil && d.safe(e.Err.Error()) != e.Err.Error() {
		e.Err = nil // net/http quotes a malformed answer
	}
	return a, e
}

// safe hides the secrets in text from the server or the config.
func (d *passwordDialogue) safe(text string) string { return redact.Values(text, d.secrets...) }

// quote is safe for text of any length.
func (d *passwordDialogue) quote(text string) string { return redact.Line(d.safe(text), 300) }

func (d *passwordDialogue) fail(kind Kind, code, problem, fix string) *Error {
	return failure(kind, d.endpoint, code, problem, fix)
}

// foreignAnswer describes an answer that the expected API would not give.
func (d *passwordDialogue) foreignAnswer(a answer, api, fix string) *Error {
	problem := fmt.Sprintf("%s answered %d %s", d.endpoint, a.status, http.StatusText(a.status))
	if a.status >= 500 || a.status == http.StatusTooManyRequests || a.status == http.StatusRequestTimeout {
		return d.fail(Unreachable, fmt.Sprint(a.status), problem, "the server, or a gateway before it, is failing or busy; try again later")
	}
	if to, err := url.Parse(d.safe(a.header.Get("Location"))); err == nil && to.Host != "" {
		problem += ", pointing to " + d.quote(to.Scheme+"://"+to.Host)
	}
	return d.fail(Misconfigured, fmt.Sprint(a.status), problem+", and not as "+api+" would", fix)
}

// paddedPasswordHint names a common accident that nobody can see in the config.
func paddedPasswordHint(password string) string {
	if len(bytes.TrimSpace([]byte(password))) == len(password) {
		return ""
	}
	return "the secret begins or ends with a space or a line break, which may be a mistake; "
}
