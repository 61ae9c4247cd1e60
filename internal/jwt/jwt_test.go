package jwt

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

func TestRead(t *testing.T) {
	for _, tt := range []struct {
		name, token string
		want        Claims
		ok          bool
	}{
		{
			"one audience",
			jwtWith(`{"iss":"i","sub":"s","aud":"a","azp":"p","exp":60.5}`),
			Claims{"i", "s", "p", []string{"a"}, time.Unix(60, 0)},
			true,
		},
		{"several audiences", jwtWith(`{"aud":["a","b"]}`), Claims{Audience: []string{"a", "b"}}, true},
		{"wrong types", jwtWith(`{"iss":1,"sub":"s","aud":["a",2],"exp":"soon"}`), Claims{Subject: "s"}, true},
		{"names in another case", jwtWith(`{"ISS":"i"}`), Claims{}, true},
		{"expiry out of range", jwtWith(`{"exp":1e300}`), Claims{}, true},
		{"padding", "e30.e30=.c2ln", Claims{}, true},
		{"not an object", jwtWith(`null`), Claims{}, false},
		{"not base64", "a.!.c", Claims{}, false},
		{"two parts", "e30.e30", Claims{}, false},
		{"encrypted", "e30.e30.e30.e30.e30", Claims{}, false},
	} {
		got, ok := Read(tt.token)
		if diff := cmp.Diff(tt.want, got); diff != "" || ok != tt.ok {
			t.Errorf("%s: ok = %v (-want +got):\n%s", tt.name, ok, diff)
		}
	}
}

// Whatever is read survives being written again.
func FuzzRead(f *testing.F) {
	f.Add(`{"iss":"https://i","sub":"s\"","aud":["a","b"],"exp":1700000000}`)
	f.Add(`{"aud":"a","azp":"p","exp":-1}`)
	f.Add("e30.e30.c2ln")
	f.Fuzz(func(t *testing.T, text string) {
		for _, token := range []string{text, jwtWith(text)} {
			claims, ok := Read(token)
			if !ok {
				continue
			}
			payload, err := json.Marshal(map[string]any{
				"iss": claims.Issuer,
				"sub": claims.Subject,
				"azp": claims.Party,
				"aud": claims.Audience,
				"exp": claims.Expiry.Unix(),
			})
			if err != nil {
				t.Fatal(err)
			}
			again, _ := Read(jwtWith(string(payload)))
			if diff := cmp.Diff(claims, again, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-first +second):\n%s", diff)
			}
		}
	})
}
