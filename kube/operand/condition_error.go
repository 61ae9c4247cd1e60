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

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/transport"
)

func serviceAbsent(err error) bool {
	var chooser interface{ Absent() bool }
	return errors.As(err, &chooser) && chooser.Absent()
}

// saysUnreachable reports whether an error in the chain says that the endpoint
// never answered.
func saysUnreachable(err error) bool {
	var classed interface{ Unreachable() bool }
	return errors.As(err, &classed) && classed.Unreachable()
}

// endpointUnreachable reports whether the endpoint gave no answer at all. A
// proxy's refusal is not the endpoint's answer.
func endpointUnreachable(err error) bool {
	switch failedStage(err) {
	case "":
		return errors.Is(err, context.DeadlineExceeded)
	case transport.StageTargetTLS:
		return !answeredInTLS(err)
	}
	return true
}

func answeredInTLS(err error) bool {
	var op *net.OpError
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) ||
		errors.As(err, &op) && op.Op == "remote error"
}

// failedStage also places the errors of clients that do not use transport. It
// is empty for an error that is not the network's.
func failedStage(err error) transport.Stage {
	var (
		routed  *transport.Error
		op      *net.OpError
		request *url.Error
	)
	switch {
	case errors.As(err, &routed):
		return routed.Stage
	case errors.As(err, new(*net.DNSError)):
		return transport.StageResolve
	case errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect"):
		return transport.StageDial
	case answeredInTLS(err):
		return transport.StageTargetTLS
	case op != nil, saysUnreachable(err), errors.As(err, &request) && request.Timeout():
		return transport.StageRequest
	}
	return ""
}

func failureReason(err error) string {
	var chooser interface{ Reason() string }
	if errors.As(err, &chooser) {
		if reason := camelCaseReason(chooser.Reason()); reason != "" {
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

var (
	quotedURLInError = regexp.MustCompile(`"[A-Za-z][A-Za-z0-9+.-]*://(?:[^"\\]|\\.)*"`)
	queryInError     = regexp.MustCompile(`(://[^\s?#]*)[?#]\S*`)
	localEndInError  = regexp.MustCompile(`\S+:\d+->`)

	// What differs between two tries that fail in the same way: one of a
	// name's addresses, a resolver's, a time, and request and stream numbers.
	varyingInError = regexp.MustCompile(`\b(tcp[46]?|udp[46]?|on) (\[[^\]]+\]|\d+(\.\d+){3})` +
		`|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|[0-9A-Fa-f][0-9A-Fa-f-]{15,}|(?i:stream ?ID[ =]\d+)`)
)

// failureMessage is the error's text, less what a URL may give away.
func failureMessage(err error) string {
	text := err.Error()
	var routed *transport.Error
	if errors.As(err, &routed) && !strings.Contains(text, routed.Error()) {
		text += ": " + routed.Error()
	}
	var request *url.Error
	if errors.As(err, &request) { // its URL may be too broken for the pattern
		text = strings.ReplaceAll(text, strconv.Quote(request.URL), quotedOrigin(strconv.Quote(request.URL)))
	}
	text = quotedURLInError.ReplaceAllStringFunc(text, quotedOrigin)
	text = queryInError.ReplaceAllString(redact.Userinfo(text), "$1")
	text = localEndInError.ReplaceAllString(text, "")
	return cmp.Or(redact.Line(text, conditionMessageMax/2), "no reason was given")
}

// quotedOrigin drops the path too, where some services put a token.
func quotedOrigin(quoted string) string {
	raw, _ := strconv.Unquote(quoted)
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return strconv.Quote(redact.Hidden)
	}
	return strconv.Quote(u.Scheme + "://" + u.Host)
}

// sameFailureText lets a stored message stand. Each status write wakes the
// operator, which would try, fail and write again without a pause.
func sameFailureText(a, b string) bool {
	return a == b || varyingInError.ReplaceAllString(a, "") == varyingInError.ReplaceAllString(b, "")
}
