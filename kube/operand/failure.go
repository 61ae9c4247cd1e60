package operand

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/transport"
)

// serviceAbsent reports whether an error in the chain says that the service is
// not offered.
func serviceAbsent(err error) bool {
	var classed interface{ Absent() bool }
	return errors.As(err, &classed) && classed.Absent()
}

// endpointUnreachable reports whether the endpoint gave no answer at all. A
// proxy's refusal is not the endpoint's answer.
func endpointUnreachable(err error) bool {
	switch failedStage(err) {
	case "":
		return errors.Is(err, context.DeadlineExceeded)
	case transport.StageRoute: // the settings are wrong, and nothing was sent
		return false
	case transport.StageTargetTLS:
		return !answeredInTLS(err)
	}
	return true
}

// answeredInTLS reports whether the peer sent something in the TLS handshake: a
// bad certificate, bytes that are not TLS, or an alert. crypto/tls marks an
// alert only by the Op of a net.OpError.
func answeredInTLS(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) ||
		isOp && op.Op == "remote error"
}

// failedStage returns the step at which a request failed, even for a client
// that does not use package transport. It is empty for an error that is not the
// network's.
func failedStage(err error) transport.Stage {
	var routed *transport.Error
	var op *net.OpError
	var request *url.Error
	var classed interface{ Unreachable() bool }
	switch {
	case errors.As(err, &routed):
		return routed.Stage
	case errors.As(err, new(*net.DNSError)):
		return transport.StageResolve
	case errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect"):
		return transport.StageDial
	case answeredInTLS(err):
		return transport.StageTargetTLS
	case op != nil, errors.As(err, &classed) && classed.Unreachable(), errors.As(err, &request) && request.Timeout():
		return transport.StageRequest
	}
	return ""
}

// failureReason returns a condition's reason: the error's own, or one for its
// kind.
func failureReason(err error) string {
	var classed interface{ Reason() string }
	if errors.As(err, &classed) {
		if reason := camelCaseReason(classed.Reason()); reason != "" {
			return reason
		}
	}
	switch stage := failedStage(err); {
	case serviceAbsent(err):
		return "ServiceAbsent"
	case stage != "":
		return camelCaseReason(strings.Replace(string(stage), "tls", "TLS", 1)) + "Failed"
	case errors.Is(err, context.DeadlineExceeded):
		return "TimedOut"
	case errors.As(err, new(*ConflictError)):
		return "OwnershipConflict"
	}
	return "Failed"
}

var reasonWord = regexp.MustCompile(`[A-Za-z0-9]+`)

// camelCaseReason makes any text a valid reason, or empty. One bad reason
// would have the API server refuse the whole status.
func camelCaseReason(text string) string {
	var b strings.Builder
	for _, word := range reasonWord.FindAllString(text, -1) {
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	reason := strings.TrimLeft(b.String(), "0123456789")
	return reason[:min(len(reason), 128)]
}

// These patterns tidy a message for people. No status or reason depends on them.
var (
	quotedURLInError = regexp.MustCompile(`"[A-Za-z][A-Za-z0-9+.-]*://(?:[^"\\]|\\.)*"`)
	queryInError     = regexp.MustCompile(`(://[^\s?#]*)[?#]\S*`)
	localEndInError  = regexp.MustCompile(`\S+:\d+->`)

	// This matches what differs between two tries that fail in the same way: one of
	// a name's addresses, a resolver's, a time, request and stream numbers, and whether
	// a rejected password was sent again.
	varyingInError = regexp.MustCompile(`\b(tcp[46]?|udp[46]?|on) (\[[^\]]+\]|\d+(\.\d+){3})` +
		`|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|[0-9A-Fa-f][0-9A-Fa-f-]{15,}|(?i:stream ?ID[ =]\d+)|` +
		regexp.QuoteMeta(proxylogin.HeldBackNote))
)

// failureMessage returns a condition's message: the error's text and route,
// less what a URL may give away.
func failureMessage(err error) string {
	text := err.Error()
	if routed, ok := errors.AsType[*transport.Error](err); ok && !strings.Contains(text, routed.Message()) { // a wrapper hid the route
		text += ": " + routed.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok { // its URL may be too broken for the pattern
		text = strings.ReplaceAll(text, strconv.Quote(request.URL), quotedOrigin(strconv.Quote(request.URL)))
	}
	text = quotedURLInError.ReplaceAllStringFunc(text, quotedOrigin)
	text = queryInError.ReplaceAllString(redact.Userinfo(text), "$1")
	text = localEndInError.ReplaceAllString(text, "")
	return cmp.Or(redact.Line(text, conditionMessageMax/2), "no reason was given")
}

// quotedOrigin cuts a quoted URL down to its scheme and host. The path goes
// too, since some services put a token there.
func quotedOrigin(quoted string) string {
	raw, _ := strconv.Unquote(quoted)
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return strconv.Quote(redact.Hidden)
	}
	return strconv.Quote(u.Scheme + "://" + u.Host)
}

// sameFailureText reports whether two messages differ only in what varies from
// try to try, so that the stored one can stand. Each status write wakes the
// operator, which would try, fail and write again without a pause.
func sameFailureText(a, b string) bool {
	return a == b || varyingInError.ReplaceAllString(a, "") == varyingInError.ReplaceAllString(b, "")
}
