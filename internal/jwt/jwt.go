// Package jwt reads what a JSON web token says about itself, so that it can be described. It verifies nothing.
package jwt

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// Claims are what a token says about itself.
type Claims struct {
	Issuer, Subject, Party string
	Audience               []string
	Expiry                 time.Time // zero if there is none
}

// Read decodes a token's claims. It does not check the signature.
func Read(token string) (claims Claims, ok bool) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return claims, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	var fields map[string]json.RawMessage // a struct would match names in any letter case
	if err != nil || json.Unmarshal(payload, &fields) != nil || fields == nil {
		return claims, false
	}
	// A claim of the wrong type counts as missing, so that the others are still shown.
	text := func(name string) (value string) {
		_ = json.Unmarshal(fields[name], &value)
		return value
	}
	claims = Claims{Issuer: text("iss"), Subject: text("sub"), Party: text("azp")}
	if one := text("aud"); one != "" {
		claims.Audience = []string{one}
	} else if json.Unmarshal(fields["aud"], &claims.Audience) != nil {
		claims.Audience = nil
	}
	const year10000 = 253402300800
	var seconds float64
	if json.Unmarshal(fields["exp"], &seconds) == nil && seconds >= 1 && seconds < year10000 {
		claims.Expiry = time.Unix(int64(seconds), 0).UTC()
	}
	return claims, true
}

// Resembles reports whether a setting looks like a token, and so must not be shown.
func Resembles(text string) bool {
	return strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2
}
