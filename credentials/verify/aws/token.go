package aws

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/jwt"
)

// defaultAudience is the audience that IAM expects of a token by default.
const defaultAudience = "sts.amazonaws.com"

// A token is a web identity token. It is read once, so that STS judges the
// one that is described even if the kubelet replaces it.
type token struct {
	raw []byte
	jwt.Claims
}

// GetIdentityToken gives the token to the SDK, as a stscreds.IdentityTokenRetriever.
func (t *token) GetIdentityToken() ([]byte, error) { return t.raw, nil }

// readToken reads the token, and reports its claims. Only STS says whether it is any
// good.
func (c *checker) readToken(path string) *check.Failure {
	c.add("role", "%s", c.source.role)
	if c.Locate != nil {
		path = c.Locate(path)
	}
	text, raw, e := check.ReadTokenFile(path)
	if e != nil {
		failure := c.fail(e.Kind, "", e.Problem, e.Fix)
		failure.Err = e.Err
		return failure
	}
	t := &c.token
	t.raw = raw                                                      // the SDK sends the file as it is
	c.hide(string(t.raw), text[strings.LastIndexByte(text, '.')+1:]) // the rest can be rebuilt from the claims
	c.add("token file", "%s, readable by uid %d (%s)", path, os.Geteuid(), check.FileAccess(path))

	claims, ok := jwt.Read(text)
	if !ok {
		c.add("token", "is not a JWT")
		return nil
	}
	t.Claims = claims
	c.add("issuer", "%s", t.Issuer)
	c.add("subject", "%s", t.Subject)
	c.add("audience", "%s", strings.Join(t.Audience, ", "))
	switch {
	case t.Expiry.IsZero():
		c.add("expiry", "none")
	case time.Now().After(t.Expiry):
		c.add("expiry", "%s, which has passed", t.Expiry.Format(time.RFC3339))
	default:
		c.add("expiry", "%s", t.Expiry.Format(time.RFC3339))
	}
	c.add("trust policy", "%s", t.trustStatement(c.source.role))
	return nil
}

// provider returns the issuer as IAM names it.
func (t *token) provider() string { return strings.TrimPrefix(t.Issuer, "https://") }

// trustStatement returns the statement of a trust policy that lets in this token's subject alone.
func (t *token) trustStatement(role string) string {
	audience := defaultAudience
	if len(t.Audience) > 0 && !slices.Contains(t.Audience, audience) {
		audience = t.Audience[0]
	}
	audience = cmp.Or(t.Party, audience) // IAM reads azp as the audience
	parts, err := arn.Parse(role)
	if err != nil {
		parts = arn.ARN{Partition: "aws", AccountID: "ACCOUNT"}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // strings always encode
		Effect    string
		Principal map[string]string
		Action    string
		Condition map[string]map[string]string
	}{
		"Allow",
		map[string]string{"Federated": fmt.Sprintf("arn:%s:iam::%s:oidc-provider/%s", parts.Partition, parts.AccountID, t.provider())},
		"sts:AssumeRoleWithWebIdentity",
		map[string]map[string]string{"StringEquals": {t.provider() + ":sub": t.Subject, t.provider() + ":aud": audience}},
	})
	return strings.TrimSpace(text.String())
}
