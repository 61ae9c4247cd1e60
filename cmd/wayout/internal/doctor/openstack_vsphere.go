package doctor

import (
	"context"
	"strings"

	"github.com/wayout/wayout/credentials/verify"
)

func unusableTLSFile(err error) Result {
	return failed(verify.Misconfigured, err.Error(), "check that the file is mounted at that path, holds PEM, and may be read by this user")
}

// withTrustAdvice adds what only the config can tell about a check's TLS.
func withTrustAdvice(c check, insecure bool, advice string) check {
	return check{c.name, func(ctx context.Context) Result {
		r := c.run(ctx)
		if r.Cause == verify.Untrusted {
			r.Fix = strings.TrimPrefix(r.Fix+"; "+advice, "; ")
		}
		if insecure {
			r.Facts = append(r.Facts, verify.Fact{Name: "note", Value: "the config turns certificate checks off, so anyone on the way can read the credentials"})
		}
		return r
	}}
}
