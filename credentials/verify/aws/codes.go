package aws

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/redact"
)

// explain turns an error from the SDK into a failure. It goes by the last request,
// which says more than the SDK's own text does.
func (c *checker) explain(err error) *check.Failure {
	last := c.last
	if e := last.failure; e != nil {
		if !last.toSTS() && e.Fix == "" {
			e.Fix = c.source.fix
		}
		return e
	}
	if own, ok := errors.AsType[*check.Failure](err); ok {
		return own
	}
	var refusal smithy.APIError
	switch {
	case last.endpoint == "" && c.source.fix != "" && !errors.As(err, new(*smithy.OperationError)):
		return c.fail(check.Misconfigured, "", c.source.name+" has no usable credentials", c.source.fix)
	case last.endpoint == "":
		return c.fail(check.Misconfigured, "", "the AWS SDK could not make a request: "+redact.Userinfo(c.clean(err.Error())),
			cmp.Or(c.source.fix, "check the region, and AWS_ENDPOINT_URL and its variants"))
	case last.toSTS() && errors.As(err, &refusal) && refusal.ErrorCode() != "UnknownError":
		kind, problem, fix := c.explainRefusal(refusal.ErrorCode(), refusal.ErrorMessage())
		said := redact.Line(c.clean(refusal.ErrorCode()+": "+refusal.ErrorMessage()), 600)
		return c.fail(kind, refusal.ErrorCode(), fmt.Sprintf("%s (%s)", problem, said), fix)
	}
	code := fmt.Sprint(last.Status)
	switch {
	case check.IsOutage(last.Status):
		return c.fail(check.Unreachable, code, last.endpoint+" answered "+code, outageFix)
	case last.toSTS():
		return c.fail(check.Misconfigured, code, last.endpoint+" answered "+code+", and not as STS does",
			"check AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_STS, and that no proxy or portal answers in its place")
	}
	// These services' words are left out: they may hold secrets that were never parsed.
	kind := check.Misconfigured
	if last.Status == http.StatusUnauthorized || last.Status == http.StatusForbidden {
		kind = check.Rejected
	}
	return c.fail(kind, code, fmt.Sprintf("%s gave no credentials: %s answered %s", c.source.name, last.endpoint, code), c.source.fix)
}

const outageFix = "the service, or a gateway before it, is failing or busy; try again later"

// explainRefusal puts a refusal by STS in plain words. STS gives one code to several
// causes, and only its message tells them apart.
func (c *checker) explainRefusal(code, message string) (kind string, problem, fix string) {
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) }
	web := c.last.operation == "AssumeRoleWithWebIdentity"
	t := &c.token
	code = strings.TrimSuffix(code, "Exception")
	switch {
	case code == "AccessDenied" && web:
		fix = "check that the role exists, and that its trust policy admits the token"
		if t.Issuer != "" {
			fix = "check that the role exists, and add this to its trust policy: " + t.trustStatement(c.source.role)
		}
		return check.Rejected, "the role " + c.source.role + " refuses sts:AssumeRoleWithWebIdentity", fix
	case code == "AccessDenied" && c.last.operation == "AssumeRole":
		return check.Rejected, "the role " + c.last.role + " refuses sts:AssumeRole",
			"its trust policy must name the caller and match any external_id, and the caller's own policy must allow sts:AssumeRole"
	case code == "AccessDenied":
		return check.Rejected, "STS denies the request", "check the policy of the VPC endpoint, if there is one"

	case web && (code == "ExpiredToken" || code == "InvalidIdentityToken" && says("expired")):
		return check.Rejected, "the web identity token has expired",
			"mount a projected token, and not a copy or a subPath, which the kubelet never renews"
	case code == "InvalidIdentityToken" && says("audience"):
		fix = "set the projected token's audience to " + defaultAudience + ", or add this one to the client ids of the IAM OIDC provider"
		if slices.Contains(t.Audience, defaultAudience) {
			fix = "add " + defaultAudience + " to the client ids of the IAM OIDC provider " + t.provider()
		}
		return check.Rejected, fmt.Sprintf("IAM does not accept the token's audience %q", strings.Join(t.Audience, ", ")), fix
	case code == "InvalidIdentityToken" && says("no openidconnect provider"):
		return check.Rejected, "the role's account has no OIDC provider for the token's issuer",
			"create an IAM OIDC provider for " + t.Issuer + " in the account of " + c.source.role
	case code == "InvalidIdentityToken" && says("thumbprint"):
		return check.Rejected, "IAM does not trust the issuer's certificate",
			"update the thumbprint of the IAM OIDC provider " + t.provider()
	case code == "IDPCommunicationError", code == "InvalidIdentityToken" && says("verification key"):
		kind = check.Rejected
		if code == "IDPCommunicationError" {
			kind = check.Unreachable
		}
		return kind, "STS could not get the token's signing key from its issuer",
			"AWS must be able to fetch " + strings.TrimSuffix(t.Issuer, "/") +
				"/.well-known/openid-configuration, and the current keys that it names"
	case code == "InvalidIdentityToken", code == "IDPRejectedClaim":
		return check.Rejected, "STS does not accept the web identity token",
			"check that the file holds a current token, from an issuer that IAM knows"

	case code == "RequestExpired", code == "RequestTimeTooSkewed",
		code == "SignatureDoesNotMatch" && (says("signature expired") || says("not yet current")):
		problem = "this machine's clock is wrong"
		if theirs, err := http.ParseTime(c.last.Header.Get("Date")); err == nil {
			problem += fmt.Sprintf(" by %v", time.Since(theirs).Abs().Round(time.Minute))
		}
		return check.Misconfigured, problem, "synchronise the node's clock"
	case code == "SignatureDoesNotMatch" && says("scoped to"):
		return check.Misconfigured, "the endpoint does not serve the region " + c.config.Region,
			"make AWS_REGION and the STS endpoint agree"
	case code == "SignatureDoesNotMatch", code == "IncompleteSignature":
		return check.Rejected, "the secret key does not belong to the key's id", c.keysFix("look for a stray space, quote or line end")
	case code == "InvalidClientTokenId":
		return check.Rejected, "AWS does not know the access key",
			c.keysFix("the key may be deleted, inactive or without its session token, or " + c.config.Region +
				" may be in another partition or not enabled")
	case code == "ExpiredToken":
		return check.Rejected, "the temporary credentials have expired", c.keysFix("a copied session token is never renewed")

	case code == "RegionDisabled":
		return check.Misconfigured, "STS is not active in " + c.config.Region + " for this account",
			"activate it in IAM's account settings, or set another AWS_REGION"
	case code == "ValidationError", code == "InvalidParameterValue":
		return check.Misconfigured, "STS finds the request malformed",
			"check the role's ARN, the session's name and duration, and the token file"
	case code == "Throttling", check.IsOutage(c.last.Status):
		return check.Unreachable, fmt.Sprintf("%s answered %d", c.last.endpoint, c.last.Status), outageFix
	}
	return check.Rejected, "STS refuses " + c.last.operation, ""
}

// keysFix returns the fix for keys that AWS refused, which says where they came
// from.
func (c *checker) keysFix(hint string) string {
	if c.source.name == envKeys && c.env.WebIdentityTokenFilePath != "" {
		return "unset AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, which keep the web identity from being used"
	}
	return "check the " + strings.TrimPrefix(c.source.name, "the ") + ": " + hint
}
