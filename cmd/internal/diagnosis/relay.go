package diagnosis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/transport"
)

// A RelayError says that the proxy is a relay of wayout's, such as "wayout serve",
// and that the failure is its own. Its status alone would blame the target.
type RelayError struct {
	Stage string // where the relay failed
}

func (e RelayError) Error() string {
	return fmt.Sprintf("the proxy is wayout's relay, which failed at %q", redact.Line(e.Stage, 20))
}

// DetectRelay is an [http.Transport.OnProxyConnectResponse] that gives a [RelayError].
// A relay that only passes on the real proxy's refusal of a tunnel, or asks for its own
// password, is like any proxy.
func DetectRelay(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
	stage := answer.Header.Get("Wayout-Stage")
	if stage == "" || stage == string(transport.StageConnect) || answer.StatusCode == http.StatusProxyAuthRequired {
		return nil
	}
	return RelayError{stage}
}

// Hint returns an error's hint, for a user whose proxy may be a relay.
func Hint(e *transport.Error) string {
	if errors.As(e.Err, new(RelayError)) {
		return `the relay's output names the cause; for the service, that is "journalctl --user -u wayout"`
	}
	if via, err := url.Parse(e.Proxy); err == nil && e.Stage == transport.StageDial && via.Scheme == "http" && via.User == nil {
		if addr, err := netip.ParseAddr(via.Hostname()); err == nil && addr.IsLoopback() || via.Hostname() == "localhost" {
			return e.Hint + `, or start "wayout serve" if that is its address`
		}
	}
	return e.Hint
}
