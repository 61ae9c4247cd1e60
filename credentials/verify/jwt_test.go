package verify

import (
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func jwtWith(payload string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".c2ln"
}

func TestReadJWT(t *testing.T) {
	for _, tt := range []struct {
		name, token string
		want        jwtClaims
		ok          bool
	}{
		{"one audience", jwtWith(`{"iss":"i","sub":"s","aud":"a","azp":"p","exp":60.5}`), jwtClaims{"i", "s", "p", []string{"a"}, time.Unix(60, 0)}, true},
		{"several audiences", jwtWith(`{"aud":["a","b"]}`), jwtClaims{audience: []string{"a", "b"}}, true},
		{"wrong types", jwtWith(`{"iss":1,"sub":"s","aud":["a",2],"exp":"soon"}`), jwtClaims{subject: "s"}, true},
		{"names in another case", jwtWith(`{"ISS":"i"}`), jwtClaims{}, true},
		{"expiry out of range", jwtWith(`{"exp":1e300}`), jwtClaims{}, true},
		{"padding", "e30.e30=.c2ln", jwtClaims{}, true},
		{"not an object", jwtWith(`null`), jwtClaims{}, false},
		{"not base64", "a.!.c", jwtClaims{}, false},
		{"two parts", "e30.e30", jwtClaims{}, false},
		{"encrypted", "e30.e30.e30.e30.e30", jwtClaims{}, false},
	} {
		got, ok := readJWT(tt.token)
		if diff := cmp.Diff(tt.want, got, cmp.AllowUnexported(jwtClaims{})); diff != "" || ok != tt.ok {
			t.Errorf("%s: ok = %v (-want +got):\n%s", tt.name, ok, diff)
		}
	}
}

// Whatever is read survives being written again, and makes a valid policy statement.
func FuzzReadJWT(f *testing.F) {
	f.Add(`{"iss":"https://i","sub":"s\"","aud":["a","b"],"exp":1700000000}`)
	f.Add(`{"aud":"a","azp":"p","exp":-1}`)
	f.Add("e30.e30.c2ln")
	f.Fuzz(func(t *testing.T, text string) {
		for _, token := range []string{text, jwtWith(text)} {
			claims, ok := readJWT(token)
			if !ok {
				continue
			}
			payload, err := json.Marshal(map[string]any{"iss": claims.issuer, "sub": claims.subject, "azp": claims.party, "aud": claims.audience, "exp": claims.expiry.Unix()})
			if err != nil {
				t.Fatal(err)
			}
			again, _ := readJWT(jwtWith(string(payload)))
			if diff := cmp.Diff(claims, again, cmp.AllowUnexported(jwtClaims{}), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-first +second):\n%s", diff)
			}
			if statement := (&awsToken{jwtClaims: claims}).trustStatement(text); !json.Valid([]byte(statement)) {
				t.Errorf("not JSON: %s", statement)
			}
		}
	})
}
