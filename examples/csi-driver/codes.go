package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/transport"
)

// withCodes lets handlers return plain errors. The text is kept, as it ends up
// in the claim's events. Requests are not logged, as they can hold secrets.
func withCodes(log *slog.Logger) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		reply, err := handler(ctx, req)
		if err == nil {
			return reply, nil
		}
		code, message := codeOf(err), status.Convert(err).Message()
		log.Warn("call failed", "method", info.FullMethod, "code", code, "error", message)
		return nil, status.Error(code, message)
	}
}

// codeOf gives Unavailable for what may pass by itself, and FailedPrecondition
// for what someone has to change.
func codeOf(err error) codes.Code {
	// wayout: the route comes first, since a verify.Error may wrap it and says less.
	if route, ok := errors.AsType[*transport.Error](err); ok {
		if route.Stage == transport.StageRoute || route.Stage == transport.StageProxyAuth ||
			route.Status == http.StatusForbidden || errors.As(err, new(*tls.CertificateVerificationError)) {
			return codes.FailedPrecondition
		}
		return codes.Unavailable
	}
	// wayout: the kind says what has to change.
	if check, ok := errors.AsType[*verify.Error](err); ok {
		switch check.Kind {
		case verify.Unreachable:
			return codes.Unavailable
		case verify.Rejected:
			return codes.Unauthenticated
		}
		return codes.FailedPrecondition
	}
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		if code, ok := answerCodes[answer.Actual]; ok {
			return code
		}
	}
	if s, ok := status.FromError(err); ok {
		return s.Code()
	}
	// The outcome is unknown, and this code has the provisioner ask again
	// instead of forgetting a share that may exist.
	return codes.Unavailable
}

var answerCodes = map[int]codes.Code{
	http.StatusBadRequest:            codes.InvalidArgument,
	http.StatusUnauthorized:          codes.Unauthenticated,
	http.StatusForbidden:             codes.PermissionDenied,
	http.StatusNotFound:              codes.NotFound,
	http.StatusConflict:              codes.FailedPrecondition,
	http.StatusRequestEntityTooLarge: codes.ResourceExhausted, // over quota
}
