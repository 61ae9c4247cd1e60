package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/wayout/wayout/internal/files"
)

const awsAudience = "sts.amazonaws.com"

// An awsToken is a web identity token. It is read once, so that STS judges the
// one that is described even if the kubelet replaces it.
type awsToken struct {
	raw []byte
	jwtClaims
}

func (t *awsToken) GetIdentityToken() ([]byte, error) { return t.raw, nil }

// readFile reads a file that the SDK needs, or says who could.
func (c *awsCheck) readFile(what, path string) ([]byte, *Error) {
	data, err := files.Read(path, 1<<20)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, c.fail(Misconfigured, "", fmt.Sprintf("uid %d may not read %s %s (%s)", os.Geteuid(), what, path, awsFileAccess(path)),
			"set securityContext.fsGroup on the pod, which makes its volumes readable to that group; running as root is not needed")
	case err != nil:
		return nil, c.fail(Misconfigured, "", what+": "+err.Error(), "check the path, and that its volume is mounted in this container")
	}
	return data, nil
}

func awsFileAccess(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "a directory above it is closed"
	}
	return fmt.Sprintf("%smode %04o", awsFileOwner(info), info.Mode().Perm())
}

// readToken describes the token. Only STS says whether it is any good.
func (c *awsCheck) readToken(path string) (e *Error) {
	if strings.HasPrefix(path, "eyJ") && strings.Count(path, ".") == 2 {
		return c.fail(Misconfigured, "", "the token file's setting holds a token, and not a path", "write the token to a file, and name that")
	}
	c.add("role", "%s", c.source.role)
	t := &c.token
	if t.raw, e = c.readFile("the token file", path); e != nil {
		return e
	}
	text := strings.TrimSpace(string(t.raw))
	if text == "" {
		return c.fail(Misconfigured, "", "the token file "+path+" is empty", "mount a projected service account token there")
	}
	c.hide(string(t.raw), text[strings.LastIndexByte(text, '.')+1:]) // the rest can be rebuilt from the claims
	c.add("token file", "%s, readable by uid %d (%s)", path, os.Geteuid(), awsFileAccess(path))

	var ok bool
	if t.jwtClaims, ok = readJWT(text); !ok {
		c.add("token", "is not a JWT")
		return nil
	}
	c.add("issuer", "%s", t.issuer)
	c.add("subject", "%s", t.subject)
	c.add("audience", "%s", strings.Join(t.audience, ", "))
	switch {
	case t.expiry.IsZero():
		c.add("expiry", "none")
	case time.Now().After(t.expiry):
		c.add("expiry", "%s, which has passed", t.expiry.Format(time.RFC3339))
	default:
		c.add("expiry", "%s", t.expiry.Format(time.RFC3339))
	}
	c.add("trust policy", "%s", t.trustStatement(c.source.role))
	return nil
}

// provider returns the issuer as IAM names it.
func (t *awsToken) provider() string { return strings.TrimPrefix(t.issuer, "https://") }

// trustStatement returns the statement of a trust policy that lets in this token's subject alone.
func (t *awsToken) trustStatement(role string) string {
	audience := awsAudience
	if len(t.audience) > 0 && !slices.Contains(t.audience, audience) {
		audience = t.audience[0]
	}
	audience = cmp.Or(t.party, audience) // IAM reads azp as the audience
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
		map[string]map[string]string{"StringEquals": {t.provider() + ":sub": t.subject, t.provider() + ":aud": audience}},
	})
	return strings.TrimSpace(text.String())
}
