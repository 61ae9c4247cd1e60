package aws

import (
	"encoding/json"
	"testing"

	"github.com/wayout/wayout/internal/jwt"
)

// Whatever a token claims, it makes a valid policy statement.
func FuzzTrustStatement(f *testing.F) {
	f.Add("arn:aws:iam::111122223333:role/app", "https://i", `s"`, "a", "")
	f.Add("no role", "", "\x00", "", "p")
	f.Fuzz(func(t *testing.T, role, issuer, subject, audience, party string) {
		claims := jwt.Claims{Issuer: issuer, Subject: subject, Party: party, Audience: []string{audience}}
		if statement := (&token{Claims: claims}).trustStatement(role); !json.Valid([]byte(statement)) {
			t.Errorf("not JSON: %s", statement)
		}
	})
}
