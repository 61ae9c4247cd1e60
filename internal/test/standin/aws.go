package standin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The one account that [STS] and [S3] know. Every secret has "SECRET" in it.
const (
	AWSKeyID     = "AKIASTANDIN000000001"
	AWSSecretKey = "SECRET/aws+key"
	AWSUser      = "arn:aws:iam::111122223333:user/operator"

	// AWSRole trusts AWSUser, and tokens for AWSSubject.
	AWSRole     = "arn:aws:iam::111122223333:role/provider"
	AWSAssumed  = "arn:aws:sts::111122223333:assumed-role/provider/session"
	AWSIssuer   = "https://oidc.cluster.test/id/1"
	AWSSubject  = "system:serviceaccount:crossplane-system:provider-aws"
	AWSAudience = "sts.amazonaws.com"

	// The role's temporary credentials.
	AWSRoleKeyID     = "ASIASTANDIN000000002"
	AWSRoleSecretKey = "SECRET/role+key"
	AWSRoleToken     = "SECRET/session+token=="
	AWSExpiredToken  = "SECRET/expired+token=="

	AWSBucket       = "artifacts"
	AWSClosedBucket = "someone-elses"
	AWSBucketRegion = "eu-west-1"
)

const awsTokenSignature = "SECRETsignature"

type awsClaims struct {
	Issuer   string   `json:"iss"`
	Subject  string   `json:"sub"`
	Audience []string `json:"aud"`
	Expiry   int64    `json:"exp"`
}

// AWSToken returns a service account token whose signature [STS] accepts.
func AWSToken(issuer, subject, audience string, expiry time.Time) string {
	payload, _ := json.Marshal(awsClaims{issuer, subject, []string{audience}, expiry.Unix()}) // these types always encode
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(payload) + "." + awsTokenSignature
}

// An awsSignature is what the Authorization header of a request shows.
type awsSignature struct {
	present, valid bool
	caller         string // empty if the key or its session token is unknown
	expired        bool
	region         string
	at             time.Time
}

// readAWSSignature checks Signature Version 4 without the SDK, so that it is a second opinion.
func readAWSSignature(r *http.Request, service string, body []byte) (s awsSignature) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256"), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	id, scope, _ := strings.Cut(fields["Credential"], "/")
	steps := strings.Split(scope, "/")
	if len(steps) != 4 || steps[2] != service {
		return s
	}
	s.present, s.region = true, steps[1]
	s.at, _ = time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // the zero time is long past
	secret := AWSSecretKey
	switch token := r.Header.Get("X-Amz-Security-Token"); {
	case id == AWSKeyID && token == "":
		s.caller = AWSUser
	case id == AWSRoleKeyID && (token == AWSRoleToken || token == AWSExpiredToken):
		s.caller, s.expired, secret = AWSAssumed, token == AWSExpiredToken, AWSRoleSecretKey
	}

	lines := []string{r.Method, r.URL.EscapedPath(), r.URL.Query().Encode()}
	for name := range strings.SplitSeq(fields["SignedHeaders"], ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+value)
	}
	lines = append(lines, "", fields["SignedHeaders"], fmt.Sprintf("%x", sha256.Sum256(body)))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x",
		r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	key := []byte("AWS4" + secret)
	for _, step := range append(steps, toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	s.valid = hex.EncodeToString(key) == fields["Signature"]
	return s
}
