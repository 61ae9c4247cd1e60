package verify_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials/verify"
)

// grantKeystoneToken answers as a Keystone with two regions that accepts anyone.
func grantKeystoneToken(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		w.WriteHeader(http.StatusMultipleChoices)
		fmt.Fprintf(w, `{"versions": {"values": [{"id": "v3.14", "links": [{"rel": "self", "href": "http://%s%sv3/"}]}]}}`,
			r.Host, r.URL.Path)
		return
	}
	w.Header().Set("X-Subject-Token", "SECRET-token")
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, `{"token": {"user": {"name": "csi"}, "project": {"name": "storage"}, "catalog": [
		{"type": "volumev3", "name": "cinderv3", "endpoints": [{"interface": "public", "region_id": "east", "url": "https://cinder.test"}]},
		{"type": "sharev2", "name": "manilav2",
			"endpoints": [{"interface": "public", "region": "west", "url": "https://manila.test/SECRET-token"}]}]}}`)
}

func ExampleOpenStack() {
	keystone := httptest.NewServer(http.HandlerFunc(grantKeystoneToken)) // a stand-in
	defer keystone.Close()
	config := `[Global]
auth-url = ` + keystone.URL + `/v3
region = east
application-credential-id = 21dced0f
application-credential-secret = example`

	report, err := verify.OpenStack(context.Background(), keystone.Client(), []byte(config), verify.OpenStackOptions{Service: "sharev2"})
	if e := (*verify.Error)(nil); errors.As(err, &e) && e.Absent() {
		fmt.Printf("%s: disabled: %s\n", report.Identity, e.Problem)
	}
	// Output: csi: disabled: the credentials work, and the catalogue has no sharev2 in region east
}

// checkLoginOutcome compares a check's kind, which may be "skipped" or empty,
// and looks through all that it returned.
func checkLoginOutcome(t *testing.T, report verify.Report, err error, wantKind verify.Kind, wantText string) {
	t.Helper()
	var kind verify.Kind
	text := fmt.Sprint(report, err)
	if e := (*verify.Error)(nil); errors.As(err, &e) {
		kind, text = e.Kind, fmt.Sprint(text, e.Code, e.Endpoint, e.Err)
	} else if err != nil {
		t.Errorf("the error is a %T", err)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		kind = "skipped"
	}
	if kind != wantKind || !strings.Contains(text, wantText) || strings.Contains(text, "SECRET") || strings.ContainsAny(text, "\x1b\n") {
		t.Errorf("got %q: %q\nwant %q with %q, and no secret or control character", kind, text, wantKind, wantText)
	}
}

// askKeystone runs the check with URL in the config replaced, and returns each request as its path and body.
func askKeystone(t *testing.T, handler http.HandlerFunc, config string, options verify.OpenStackOptions) ([]string, verify.Report, error) {
	var (
		mu       sync.Mutex
		requests []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		requests = append(requests, r.URL.Path+string(body))
		mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		handler(w, r)
	}))
	defer server.Close()
	report, err := verify.OpenStack(t.Context(), server.Client(), []byte(strings.Replace(config, "$URL", server.URL, 1)), options)
	mu.Lock()
	defer mu.Unlock()
	return requests, report, err
}

const (
	keystoneConf     = "[Global]\nauth-url = $URL/v3\n"
	keystonePassword = keystoneConf + "username = u\npassword = \"SECRET<\\\"\"\ntenant-name = p\ndomain-name = d\n"
	keystoneByID     = keystoneConf + "application-credential-id = c\napplication-credential-secret = SECRET\n"
)

func TestOpenStackBuildsGophercloudsRequests(t *testing.T) {
	password := func(user, scope string) []string {
		start := `/v3/auth/tokens{"auth":{"identity":{"methods":["password"],"password":{"user":` + user + `}}`
		return []string{start + "}}", start + `,"scope":` + scope + "}}"}
	}
	credential := func(prefix, fields string) string {
		return prefix + `/v3/auth/tokens{"auth":{"identity":{"methods":["application_credential"],"application_credential":{` + fields +
			`,"secret":"SECRET"}}}}`
	}
	const named, byID = `{"name":"u","domain":{"name":"d"},"password":"SECRET\u003c\""}`, `{"id":"i","password":"SECRET"}`
	for name, c := range map[string]struct {
		config string
		want   []string
	}{
		"one domain for both": {keystonePassword, password(named, `{"project":{"name":"p","domain":{"name":"d"}}}`)},
		"the project's own":   {keystonePassword + "tenant-domain-id = e", password(named, `{"project":{"name":"p","domain":{"id":"e"}}}`)},
		"id outranks name":    {keystonePassword + "tenant-id = t", password(named, `{"project":{"id":"t"}}`)},
		"trust": {
			keystoneConf + "trust-id = t\ntrustee-id = i\ntrustee-password = SECRET",
			password(byID, `{"OS-TRUST:trust":{"id":"t"}}`),
		},
		"domain scope": {keystoneConf + "user-id = i\npassword = SECRET\ndomain-id = d", password(byID, `{"domain":{"id":"d"}}`)},
		"system scope": {
			"clouds: {a: {auth: {auth_url: '$URL/v3/', user_id: i, password: SECRET, system_scope: all}}}",
			password(byID, `{"system":{"all":true}}`),
		},
		"default_domain": {"clouds: {a: {auth: {auth_url: '$URL/v3', username: u, password: SECRET, project_name: p, default_domain: d}}}",
			password(`{"name":"u","domain":{"id":"d"},"password":"SECRET"}`, `{"project":{"name":"p","domain":{"id":"d"}}}`)},
		"a credential has no scope": {keystoneByID + "tenant-id = t", []string{credential("", `"id":"c"`)}},
		"credential by name": {
			keystoneConf + "user-id = i\napplication-credential-name = n\napplication-credential-secret = SECRET",
			[]string{credential("", `"name":"n","user":{"id":"i"}`)},
		},
		"no version under a path": {
			strings.Replace(keystoneByID, "/v3", "/identity", 1),
			[]string{"/identity/", credential("/identity", `"id":"c"`)},
		},
		"more than the version": {strings.Replace(keystoneByID, "/v3", "/v3/auth/tokens", 1), []string{"/", credential("", `"id":"c"`)}},
	} {
		t.Run(name, func(t *testing.T) {
			requests, report, err := askKeystone(t, grantKeystoneToken, c.config, verify.OpenStackOptions{})
			checkLoginOutcome(t, report, err, "", "csi")
			if diff := gocmp.Diff(c.want, requests); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOpenStackNamesTheCause(t *testing.T) {
	refuse := func(status int, message string, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < len(header); i += 2 {
				w.Header().Set(header[i], header[i+1])
			}
			w.WriteHeader(status)
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, `{"error": {"message": %q}}`, cmp.Or(message, string(body)))
		}
	}
	noRole := func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.Header.Get("X-Auth-Token") == "SECRET-token":
			fmt.Fprint(w, `{"projects": [{"name": "q\u001b"}, {"name": "SECRET-token"}]}`)
		case strings.Contains(string(body), "scope"):
			refuse(401, "no")(w, r)
		default:
			grantKeystoneToken(w, r)
		}
	}
	elsewhere := func(w http.ResponseWriter, r *http.Request) {
		r.Host = "127.0.0.1:1"
		grantKeystoneToken(w, r)
	}
	for name, c := range map[string]struct {
		config, service string
		handler         http.HandlerFunc
		kind            verify.Kind
		text            string
		requests        int
	}{
		"alias":             {keystoneByID, "shared-file-system", nil, "", "sharev2 at https://manila.test", 1},
		"service's name":    {keystoneByID + "region = east", "cinderv3", nil, "", "volumev3 at", 1},
		"in another region": {keystoneByID + "region = east", "sharev2", nil, verify.Absent, "offered in west", 1},
		"wrong region":      {keystoneByID + "region = north", "dns", nil, verify.Misconfigured, "one of: east, west", 1},
		"wrong interface": {
			keystoneByID + "os-endpoint-type = internal",
			"volume",
			nil,
			verify.Misconfigured,
			"no internal endpoint",
			1,
		},
		"advertises elsewhere": {strings.Replace(keystoneByID, "/v3", "", 1), "", elsewhere, "", "on to http://127.0.0.1:1/v3/", 2},
		"echoed password":      {keystonePassword, "", refuse(401, ""), verify.Rejected, "refused the password", 1},
		"padded password":      {keystonePassword + `password = "SECRET\n"`, "", refuse(401, "no"), verify.Rejected, "line break", 1},
		"expired password":     {keystonePassword, "", refuse(401, "The password is expired"), verify.Rejected, "change the password", 1},
		"second factor": {
			keystonePassword,
			"",
			refuse(401, "no", "Openstack-Auth-Receipt", "SECRET"),
			verify.Rejected,
			"multi-factor",
			1,
		},
		"no role":  {keystonePassword, "", noRole, verify.Rejected, "no access to project p", 3},
		"outage":   {keystonePassword, "", refuse(503, ""), verify.Unreachable, "503", 1},
		"redirect": {keystonePassword, "", refuse(307, "", "Location", "/SECRET"), verify.Misconfigured, "307", 1},
		"a web page": {
			keystonePassword,
			"",
			func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
			verify.Misconfigured,
			"not as Keystone",
			1,
		},
		"echo that is not HTTP": {keystoneByID, "", answerWithRawBytes("SECRET\r\n\r\n"), verify.Unreachable, "malformed", 1},
		"unparsable":            {keystoneConf + `password = "SECRET`, "", nil, verify.Misconfigured, "line 3", 0},
		"unparsable YAML":       {"clouds: {a: {auth: SECRET}}", "", nil, verify.Misconfigured, "mappings", 0},
		"empty":                 {"", "", nil, verify.Misconfigured, "no auth URL", 0},
		"password in the URL": {
			keystoneByID + "auth-url = http://u:SECRET@127.0.0.1:1/v3",
			"",
			nil,
			verify.Misconfigured,
			"plain http",
			0,
		},
		"v2.0":               {strings.Replace(keystoneByID, "/v3", "/v2.0", 1), "", nil, verify.Misconfigured, "v2.0", 0},
		"not merged":         {keystoneConf, "", nil, verify.Misconfigured, "wayout merge", 0},
		"user name and id":   {keystonePassword + "user-id = i", "", nil, verify.Misconfigured, "exactly one of a user", 0},
		"user id and domain": {keystonePassword + "user-id = i\nusername = \"\"", "", nil, verify.Misconfigured, "beside a domain", 0},
		"domain name and id": {keystonePassword + "user-domain-id = d", "", nil, verify.Misconfigured, "user's domain", 0},
		"no project domain": {
			keystonePassword + "domain-name = \"\"\nuser-domain-id = d",
			"",
			nil,
			verify.Misconfigured,
			"project's domain",
			0,
		},
		"ownerless credential": {
			keystoneConf + "application-credential-name = n\napplication-credential-secret = SECRET",
			"",
			nil,
			verify.Misconfigured,
			"owner",
			0,
		},
		"use-clouds":     {"[Global]\nuse-clouds = true", "", nil, "skipped", "clouds.yaml", 0},
		"another method": {"clouds: {a: {auth_type: v3oidcpassword}}", "", nil, "skipped", "not checked", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if c.handler == nil {
				c.handler = grantKeystoneToken
			}
			requests, report, err := askKeystone(t, c.handler, c.config, verify.OpenStackOptions{Service: c.service})
			checkLoginOutcome(t, report, err, c.kind, c.text)
			if len(requests) != c.requests {
				t.Errorf("made %d requests, want %d", len(requests), c.requests)
			}
		})
	}
}

// answerWithRawBytes writes text in place of a response, and hangs up.
func answerWithRawBytes(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}
}
