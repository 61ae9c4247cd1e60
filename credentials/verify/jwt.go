package verify

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// jwtClaims are what a token says about itself.
type jwtClaims struct {
	issuer, subject, party string
	audience               []string
	expiry                 time.Time // zero if there is none
}

// readJWT decodes a token's claims. It does not check the signature.
func readJWT(token string) (claims jwtClaims, ok bool) {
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
	claims = jwtClaims{issuer: text("iss"), subject: text("sub"), party: text("azp")}
	if one := text("aud"); one != "" {
		claims.audience = []string{one}
	} else if json.Unmarshal(fields["aud"], &claims.audience) != nil {
		claims.audience = nil
	}
	const year10000 = 253402300800
	var seconds float64
	if json.Unmarshal(fields["exp"], &seconds) == nil && seconds >= 1 && seconds < year10000 {
		claims.expiry = time.Unix(int64(seconds), 0).UTC()
	}
	return claims, true
}
