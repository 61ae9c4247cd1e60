package standin

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// STS answers AssumeRoleWithWebIdentity, AssumeRole and GetCallerIdentity.
// Unlike the real one, it echoes the tokens of a request that it refuses.
type STS struct {
	Skew time.Duration // how far its clock is ahead

	// If Status is set, every request is refused with these.
	Status        int
	Code, Message string
}

const stsNamespace = "https://sts.amazonaws.com/doc/2011-06-15/"

func (s STS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part fails the signature
	form, _ := url.ParseQuery(string(body))
	now, action := time.Now().Add(s.Skew), form.Get("Action")
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	if s.Status == 0 && action == "AssumeRoleWithWebIdentity" {
		s = stsJudgeToken(form, now)
	}
	signature := readAWSSignature(r, "sts", body)
	if s.Status == 0 && action != "AssumeRoleWithWebIdentity" {
		s = stsJudgeSignature(signature, form, now)
	}
	if s.Status != 0 {
		w.WriteHeader(s.Status)
		message := strings.TrimSpace(s.Message + " " + form.Get("WebIdentityToken") + r.Header.Get("X-Amz-Security-Token"))
		fmt.Fprintf(w, `<ErrorResponse xmlns=%q><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error>`+
			`<RequestId>1</RequestId></ErrorResponse>`,
			stsNamespace, s.Code, html.EscapeString(message))
		return
	}
	result := "<Arn>" + signature.caller + "</Arn><UserId>STANDIN</UserId><Account>111122223333</Account>"
	if action != "GetCallerIdentity" {
		result = fmt.Sprintf("<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>"+
			"<AssumedRoleUser><Arn>%s</Arn><AssumedRoleId>STANDIN:session</AssumedRoleId></AssumedRoleUser>",
			AWSRoleKeyID, AWSRoleSecretKey, AWSRoleToken, now.Add(time.Hour).UTC().Format(time.RFC3339), AWSAssumed)
	}
	fmt.Fprintf(w, `<%[1]sResponse xmlns=%[2]q><%[1]sResult>%[3]s</%[1]sResult>`+
		`<ResponseMetadata><RequestId>1</RequestId></ResponseMetadata></%[1]sResponse>`,
		action, stsNamespace, result)
}

func stsRefusal(status int, code, message string) STS {
	return STS{Status: status, Code: code, Message: message}
}

func stsJudgeToken(form url.Values, now time.Time) STS {
	var claims awsClaims
	if parts := strings.Split(strings.TrimSpace(form.Get("WebIdentityToken")), "."); len(parts) == 3 && parts[2] == awsTokenSignature {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // a bad payload leaves no issuer
	}
	switch {
	case claims.Issuer == "":
		return stsRefusal(http.StatusBadRequest, "InvalidIdentityToken", "The ID Token provided is not a valid JWT.")
	case claims.Issuer != AWSIssuer:
		return stsRefusal(http.StatusBadRequest, "InvalidIdentityToken",
			"No OpenIDConnect provider found in your account for "+claims.Issuer)
	case !slices.Contains(claims.Audience, AWSAudience):
		return stsRefusal(http.StatusBadRequest, "InvalidIdentityToken", "Incorrect token audience")
	case claims.Expiry < now.Unix():
		return stsRefusal(http.StatusBadRequest, "ExpiredTokenException",
			fmt.Sprintf("Token expired: current date/time %d must be before the expiration date/time %d", now.Unix(), claims.Expiry))
	case claims.Subject != AWSSubject, form.Get("RoleArn") != AWSRole:
		return stsRefusal(http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity")
	}
	return STS{}
}

func stsJudgeSignature(s awsSignature, form url.Values, now time.Time) STS {
	switch action := form.Get("Action"); {
	case action != "GetCallerIdentity" && action != "AssumeRole":
		return stsRefusal(http.StatusBadRequest, "InvalidAction", "Could not find operation "+action)
	case !s.present:
		return stsRefusal(http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token")
	case s.caller == "":
		return stsRefusal(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid.")
	case s.expired:
		return stsRefusal(http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired")
	case now.Sub(s.at) > 15*time.Minute:
		return stsRefusal(http.StatusForbidden, "SignatureDoesNotMatch", "Signature expired: it is now earlier than allowed (15 min.)")
	case s.at.Sub(now) > 15*time.Minute:
		return stsRefusal(http.StatusForbidden, "SignatureDoesNotMatch",
			"Signature not yet current: it is still later than allowed (15 min.)")
	case !s.valid:
		return stsRefusal(http.StatusForbidden, "SignatureDoesNotMatch",
			"The request signature we calculated does not match the signature you provided.")
	case action == "AssumeRole" && form.Get("RoleArn") != AWSRole:
		return stsRefusal(http.StatusForbidden, "AccessDenied",
			"User: "+s.caller+" is not authorized to perform: sts:AssumeRole on resource: "+form.Get("RoleArn"))
	}
	return STS{}
}
