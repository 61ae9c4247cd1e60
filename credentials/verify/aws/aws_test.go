package aws_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/credentials/verify/aws"
	"github.com/wayout/wayout/internal/test/standin"
	"github.com/wayout/wayout/wayouttest"
)

const (
	awsKeysEnv     = " AWS_ACCESS_KEY_ID=" + standin.AWSKeyID + " AWS_SECRET_ACCESS_KEY=" + standin.AWSSecretKey + " "
	awsWebEnv      = " AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=" + standin.AWSRole + " "
	awsKeysProfile = "aws_access_key_id=" + standin.AWSKeyID + "\naws_secret_access_key=" + standin.AWSSecretKey + "\n"
	awsProcess     = `credential_process=echo '{"Version":1,"AccessKeyId":"` + standin.AWSKeyID + `","SecretAccessKey":"` +
		standin.AWSSecretKey + `"}'; echo SECRET >&2` + "\n"
	awsRoleProfile = "[default]\nrole_arn=" + standin.AWSRole + "\nsource_profile=base\n[profile base]\n"
)

// An awsCase is a set-up, and what Check should make of it. An empty kind is success.
type awsCase struct {
	name          string
	env           string // pairs, apart by spaces
	token, config string // the files of those names
	options       aws.Options
	sts, s3       http.Handler

	kind       verify.Kind
	code, says string
	requests   int
}

// awsWire answers in memory, so that no name or address is ever dialled.
type awsWire func(*http.Request) (*http.Response, error)

func (w awsWire) RoundTrip(r *http.Request) (*http.Response, error) { return w(r) }

func awsReply(status int, body string, header ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func awsGoodToken() string {
	return standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, standin.AWSAudience, time.Now().Add(time.Hour))
}

func (tt awsCase) enter(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // so that it is restored
			os.Unsetenv(name)
		}
	}
	for pair := range strings.FieldsSeq("HOME=. AWS_EC2_METADATA_DISABLED=true AWS_REGION=eu-west-1 AWS_CONFIG_FILE=config " +
		"AWS_SHARED_CREDENTIALS_FILE=empty AWS_MAX_ATTEMPTS=5 " + tt.env) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	if tt.token == "" {
		tt.token = awsGoodToken()
	}
	for name, text := range map[string]string{
		"token":  tt.token,
		"config": tt.config,
		"empty":  "",
		"keys":   "[default]\n" + awsKeysProfile,
		"ca":     string(wayouttest.NewCA("other").PEM),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// run checks the outcome, and returns the URLs that were asked for.
func (tt awsCase) run(t *testing.T) (urls []string) {
	tt.enter(t)
	if tt.sts == nil {
		tt.sts = standin.STS{}
	}
	if tt.s3 == nil {
		tt.s3 = standin.S3{Region: standin.AWSBucketRegion}
	}
	stderr, err := os.Create("stderr")
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer func(old *os.File) { os.Stderr = old }(os.Stderr)
	os.Stderr = stderr

	report, err := aws.Check(t.Context(), &http.Client{Transport: awsWire(func(r *http.Request) (*http.Response, error) {
		urls = append(urls, r.URL.String())
		w, handler := httptest.NewRecorder(), tt.sts
		if strings.Contains(r.URL.Host, "s3") {
			handler = tt.s3
		}
		r = r.Clone(r.Context())
		if r.Host = r.URL.Host; r.ContentLength > 0 {
			r.Header.Set("Content-Length", fmt.Sprint(r.ContentLength))
		}
		if r.Method == "" {
			r.Method = http.MethodGet
		}
		handler.ServeHTTP(w, r)
		return w.Result(), nil
	})}, tt.options)

	e := new(verify.Error)
	if err != nil && !errors.As(err, &e) {
		t.Fatalf("the error is a %T", err)
	}
	text := fmt.Sprintf("%v %v", report, err)
	if e.Kind != tt.kind || e.Code != tt.code || len(urls) != tt.requests || !strings.Contains(text, tt.says) {
		t.Errorf("got code %q after %q: %s\nwant %q, %q, %d requests and %q", e.Code, urls, text, tt.kind, tt.code, tt.requests, tt.says)
	}
	if printed, _ := os.ReadFile("stderr"); len(printed) > 0 || strings.Contains(text, "SECRET/") ||
		strings.Contains(text, "SECRETsig") || strings.ContainsAny(text, "\n\r\u202e") {
		t.Errorf("unsafe output: %q, and on standard error %q", text, printed)
	}
	return urls
}

func runAWSCases(t *testing.T, cases []awsCase) {
	for _, tt := range cases {
		t.Run(tt.name, func(t *testing.T) { tt.run(t) })
	}
}

func TestCheckNamesTheSource(t *testing.T) {
	const bad = verify.Misconfigured
	runAWSCases(t, []awsCase{
		{name: "keys", env: awsKeysEnv, says: standin.AWSUser, requests: 1},
		{name: "web identity", env: awsWebEnv, says: "{subject " + standin.AWSSubject, requests: 2},
		{name: "keys beat web identity", env: awsKeysEnv + awsWebEnv, says: "{shadows web identity", requests: 1},
		{
			name:     "web identity beats a profile",
			env:      awsWebEnv + "AWS_PROFILE=p",
			config:   "[profile p]\n" + awsKeysProfile,
			says:     `{shadows profile "p"`,
			requests: 2,
		},
		{name: "credentials file", options: aws.Options{CredentialsFile: "keys"}, says: `static keys in profile "default"`, requests: 1},
		{
			name:     "web identity in a profile",
			config:   "[default]\nweb_identity_token_file=token\nrole_arn=" + standin.AWSRole,
			says:     "web identity in profile",
			requests: 2,
		},
		{name: "role from keys", config: awsRoleProfile + awsKeysProfile, says: "{then assumes " + standin.AWSRole, requests: 2},
		{
			name:     "role from web identity",
			config:   awsRoleProfile + "web_identity_token_file=token\nrole_arn=" + standin.AWSRole,
			says:     standin.AWSAssumed,
			requests: 3,
		},
		{name: "process", config: "[default]\n" + awsProcess, says: standin.AWSUser, requests: 1},
		{name: "role from a process", config: awsRoleProfile + awsProcess, says: standin.AWSAssumed, requests: 2},
		{name: "CA bundle", env: awsWebEnv + "AWS_CA_BUNDLE=ca", says: standin.AWSAssumed, requests: 2},

		{name: "nothing", kind: bad, says: "finds no credentials"},
		{name: "half a key", env: "AWS_SECRET_ACCESS_KEY=SECRET/half", kind: bad, says: "only one of"},
		{name: "role with no token", env: "AWS_ROLE_ARN=x", kind: bad, says: "does nothing without"},
		{name: "token with no role", env: "AWS_WEB_IDENTITY_TOKEN_FILE=token", kind: bad, says: "set AWS_ROLE_ARN"},
		{name: "no region", env: awsKeysEnv + "AWS_REGION=", kind: bad, code: "MissingRegion", says: "set AWS_REGION"},
		{name: "bad region", env: awsKeysEnv + "AWS_REGION=eu/west", kind: bad, says: "check the region"},
		{name: "no such profile", env: "AWS_PROFILE=gone", kind: bad, says: "profile's name"},
		{name: "no token file", env: awsWebEnv + "AWS_WEB_IDENTITY_TOKEN_FILE=gone", kind: bad, says: "mounted"},
		{name: "empty token file", env: awsWebEnv, token: "\n", kind: bad, says: "is empty"},
		{name: "token in place of a path", env: awsWebEnv + "AWS_WEB_IDENTITY_TOKEN_FILE=" + awsGoodToken(), kind: bad, says: "not a path"},
		{name: "no credentials file", options: aws.Options{CredentialsFile: "gone"}, kind: bad, says: "the credentials file"},
		{
			name:    "empty credentials file",
			options: aws.Options{CredentialsFile: "empty"},
			kind:    bad,
			says:    `no credentials for profile "default"`,
		},
		{
			name:   "process prints a key",
			config: awsRoleProfile + "credential_process=echo SECRET/printed",
			kind:   bad,
			says:   "version 1 JSON",
		},
		{name: "process fails", config: "[default]\ncredential_process=echo SECRET/printed >&2; exit 3", kind: bad, says: "exit status 3"},
		{
			name:   "not signed on",
			config: "[default]\nsso_start_url=https://sso.test\nsso_region=eu-west-1\nsso_account_id=1\nsso_role_name=r",
			kind:   bad,
			says:   "aws sso login",
		},
	})
}

func TestCheckExplainsSTS(t *testing.T) {
	const no, bad, down = verify.Rejected, verify.Misconfigured, verify.Unreachable
	later := time.Now().Add(time.Hour)
	var cases []awsCase
	for _, tt := range []awsCase{
		{
			name:  "subject",
			token: standin.AWSToken(standin.AWSIssuer, "x\u202e", standin.AWSAudience, later) + "\n",
			kind:  no,
			code:  "AccessDenied",
			says:  `id/1:sub":"x`,
		},
		{
			name:  "audience",
			token: standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, "api", later),
			kind:  no,
			code:  "InvalidIdentityToken",
			says:  `audience "api"`,
		},
		{
			name:  "issuer",
			token: standin.AWSToken("https://new.test", standin.AWSSubject, standin.AWSAudience, later),
			kind:  no,
			code:  "InvalidIdentityToken",
			says:  "create an IAM OIDC provider for https://new.test",
		},
		{
			name:  "expired",
			token: standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, standin.AWSAudience, time.Unix(60, 0)),
			kind:  no,
			code:  "ExpiredTokenException",
			says:  "1970-01-01T00:01:00Z, which has passed",
		},
		{name: "not a JWT", token: "SECRET/opaque", kind: no, code: "InvalidIdentityToken", says: "is not a JWT"},
		{
			name: "issuer down",
			sts:  standin.STS{Status: 400, Code: "IDPCommunicationError"},
			kind: down,
			code: "IDPCommunicationError",
			says: "id/1/.well-known",
		},
		{
			name: "thumbprint",
			sts:  standin.STS{Status: 400, Code: "InvalidIdentityToken", Message: "doesn't match configured thumbprint"},
			kind: no,
			code: "InvalidIdentityToken",
			says: "update the thumbprint",
		},
		{
			name: "region off",
			sts:  standin.STS{Status: 403, Code: "RegionDisabledException"},
			kind: bad,
			code: "RegionDisabledException",
			says: "not active in eu-west-1",
		},
		{name: "throttled", sts: standin.STS{Status: 400, Code: "Throttling"}, kind: down, code: "Throttling"},
		{name: "outage", sts: standin.STS{Status: 500, Code: "InternalFailure"}, kind: down, code: "InternalFailure"},
		{name: "unknown code", sts: standin.STS{Status: 400, Code: "New", Message: "a\nb\u202e"}, kind: no, code: "New", says: "New: a b"},
		{
			name:  "echo where the text is cut",
			sts:   standin.STS{Status: 400, Code: "New", Message: strings.Repeat("x", 580)},
			token: "SECRET/" + strings.Repeat("y", 99),
			kind:  no,
			code:  "New",
		},
		{name: "gateway", sts: awsReply(502, "<html>"), kind: down, code: "502"},
		{name: "proxy", sts: awsReply(403, "", "X-Squid-Error", "ERR_ACCESS_DENIED 0"), kind: down, says: "a proxy answered 403"},
		{name: "redirect", sts: awsReply(307, "", "Location", "https://elsewhere.test"), kind: bad, code: "307"},
		{name: "empty success", sts: awsReply(200, ""), kind: bad, code: "200", says: "not as STS does"},
		{name: "portal", env: awsKeysEnv, sts: awsReply(200, "<html></html>"), kind: bad, code: "200"},
		{
			name: "unknown key",
			env:  awsKeysEnv + "AWS_SESSION_TOKEN=SECRET/stale",
			kind: no,
			code: "InvalidClientTokenId",
			says: "keep the web identity from being used",
		},
		{
			name: "wrong secret",
			env:  awsKeysEnv + "AWS_SECRET_ACCESS_KEY=SECRET/wrong",
			kind: no,
			code: "SignatureDoesNotMatch",
			says: "does not belong",
		},
		{
			name: "clock behind",
			env:  awsKeysEnv,
			sts:  standin.STS{Skew: time.Hour},
			kind: bad,
			code: "SignatureDoesNotMatch",
			says: "wrong by 1h0m",
		},
		{
			name: "clock ahead",
			env:  awsKeysEnv,
			sts:  standin.STS{Skew: -time.Hour},
			kind: bad,
			code: "SignatureDoesNotMatch",
			says: "wrong by 1h0m",
		},
		{
			name: "expired session",
			env: "AWS_ACCESS_KEY_ID=" + standin.AWSRoleKeyID + " AWS_SECRET_ACCESS_KEY=SECRET/x AWS_SESSION_TOKEN=" +
				standin.AWSExpiredToken,
			kind: no,
			code: "ExpiredToken",
			says: "temporary credentials",
		},
		{
			name:   "role refuses keys",
			env:    "AWS_WEB_IDENTITY_TOKEN_FILE=",
			config: "[default]\nrole_arn=other\nsource_profile=default\n" + awsKeysProfile,
			kind:   no,
			code:   "AccessDenied",
			says:   "the role other refuses sts:AssumeRole",
		},
	} {
		tt.env, tt.requests = awsWebEnv+tt.env, 1
		cases = append(cases, tt)
	}
	runAWSCases(t, cases)
}

func TestCheckFindsTheBucket(t *testing.T) {
	const env, elsewhere = awsWebEnv + "AWS_ENDPOINT_URL_S3=https://s3.test ", "AWS_REGION=us-east-1"
	const moved = "is in eu-west-1, but the region is set to us-east-1"
	bucket := aws.Options{Bucket: standin.AWSBucket}
	runAWSCases(t, []awsCase{
		{name: "right region", env: env, options: bucket, says: "artifacts is in eu-west-1", requests: 3},
		{
			name:     "301",
			env:      env + elsewhere,
			options:  bucket,
			s3:       standin.S3{Region: "us-east-1"},
			kind:     verify.Misconfigured,
			code:     "MovedPermanently",
			says:     moved,
			requests: 3,
		},
		{name: "400", env: env + elsewhere, options: bucket, kind: verify.Misconfigured, code: "BadRequest", says: moved, requests: 3},
		{
			name:     "400 with no header",
			env:      env + elsewhere,
			options:  bucket,
			s3:       standin.S3{Region: "eu-west-1", Terse: true},
			kind:     verify.Misconfigured,
			code:     "AuthorizationHeaderMalformed",
			says:     moved,
			requests: 4,
		},
		{
			name:     "role refuses too",
			env:      env + elsewhere + " AWS_ROLE_ARN=other",
			options:  bucket,
			kind:     verify.Rejected,
			code:     "AccessDenied",
			says:     "is in eu-west-1, not us-east-1",
			requests: 2,
		},
		{name: "missing", env: env, options: aws.Options{Bucket: "gone"}, kind: verify.Misconfigured, code: "NotFound", requests: 3},
		{
			name:     "closed",
			env:      env,
			options:  aws.Options{Bucket: standin.AWSClosedBucket},
			kind:     verify.Rejected,
			code:     "Forbidden",
			says:     "s3:ListBucket",
			requests: 3,
		},
		{
			name:     "outage",
			env:      env,
			options:  bucket,
			s3:       awsReply(503, ""),
			kind:     verify.Unreachable,
			code:     "ServiceUnavailable",
			requests: 3,
		},
		{name: "not a name", env: env, options: aws.Options{Bucket: "s3://a/b"}, kind: verify.Misconfigured, says: "bare name"},
	})
}

func TestCheckContactsTheConfiguredEndpoints(t *testing.T) {
	const public = "https://sts.eu-west-1.amazonaws.com/"
	for _, tt := range []struct{ name, env, config, bucket, sts, s3 string }{
		{"default", awsWebEnv, "", "abc", public, "https://abc.s3.eu-west-1.amazonaws.com/"},
		{"dotted bucket", awsWebEnv, "", "a.b", public, "https://s3.eu-west-1.amazonaws.com/a.b"},
		{
			"China",
			awsWebEnv + "AWS_REGION=cn-north-1",
			"",
			"abc",
			"https://sts.cn-north-1.amazonaws.com.cn/",
			"https://abc.s3.cn-north-1.amazonaws.com.cn/",
		},
		{
			"FIPS",
			awsWebEnv + "AWS_REGION=us-east-2 AWS_USE_FIPS_ENDPOINT=true",
			"",
			"abc",
			"https://sts-fips.us-east-2.amazonaws.com/",
			"https://abc.s3-fips.us-east-2.amazonaws.com/",
		},
		{
			"general",
			awsWebEnv + "AWS_ENDPOINT_URL=https://all.test AWS_ENDPOINT_URL_S3=https://s3.test/x/",
			"",
			"abc",
			"https://all.test/",
			"https://s3.test/x/abc",
		},
		{
			"general, for a role",
			"AWS_ENDPOINT_URL=https://all.test AWS_ENDPOINT_URL_S3=https://s3.test",
			awsRoleProfile + awsKeysProfile,
			"abc",
			"https://all.test/",
			"https://s3.test/abc",
		},
		{
			"specific",
			awsWebEnv + "AWS_ENDPOINT_URL=https://s3.test AWS_ENDPOINT_URL_STS=https://sts.test",
			"",
			"abc",
			"https://sts.test/",
			"https://s3.test/abc",
		},
		{
			"profile",
			awsWebEnv,
			"[default]\nservices=s\n[services s]\ns3 =\n  endpoint_url = https://s3.test\n",
			"abc",
			public,
			"https://s3.test/abc",
		},
		{
			"ignored",
			awsWebEnv + "AWS_ENDPOINT_URL=https://all.test AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
			"",
			"abc",
			public,
			"https://abc.s3.eu-west-1.amazonaws.com/",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := awsCase{
				env:      tt.env,
				config:   tt.config,
				options:  aws.Options{Bucket: tt.bucket},
				s3:       awsReply(200, ""),
				requests: 3,
			}.run(t)
			if diff := cmp.Diff([]string{tt.sts, tt.sts, tt.s3}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestCheckContactsMetadataOnlyIfAllowed(t *testing.T) {
	keys := fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":"2999-01-01T00:00:00Z"}`,
		standin.AWSRoleKeyID, standin.AWSRoleSecretKey, standin.AWSRoleToken)
	services := http.NewServeMux()
	services.Handle("POST /", standin.STS{})
	services.Handle("PUT /latest/api/token", awsReply(200, "SECRET/imds", "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300"))
	services.Handle("GET /latest/meta-data/iam/security-credentials/{$}", awsReply(200, "node"))
	services.Handle("GET /closed", awsReply(403, `{"code":"Denied","message":"SECRET/unparsed"}`, "Content-Type", "application/json"))
	services.Handle("GET /", awsReply(200, keys))
	bypassed := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s bypassed the client", r.URL)
	}))
	defer bypassed.Close()

	instance := "AWS_DEFAULTS_MODE=auto AWS_EC2_METADATA_DISABLED=false AWS_EC2_METADATA_SERVICE_ENDPOINT=" + bypassed.URL
	container, allow := "AWS_CONTAINER_CREDENTIALS_FULL_URI="+bypassed.URL+"/", aws.Options{AllowMetadata: true}
	runAWSCases(t, []awsCase{
		{name: "instance", env: instance, kind: verify.Misconfigured, says: "ends at the instance metadata service"},
		{name: "container", env: container, kind: verify.Misconfigured, says: "ends at the container credentials endpoint"},
		{
			name:   "behind a role",
			env:    instance,
			config: "[default]\nrole_arn=r\ncredential_source=Ec2InstanceMetadata",
			kind:   verify.Misconfigured,
			says:   "ends at the instance",
		},
		{name: "instance allowed", env: instance, options: allow, sts: services, says: standin.AWSAssumed, requests: 4},
		{name: "container allowed", env: container, options: allow, sts: services, says: standin.AWSAssumed, requests: 2},
		{
			name:     "container refuses behind a role",
			env:      container + "closed",
			config:   "[default]\nrole_arn=r\ncredential_source=EcsContainer",
			options:  allow,
			sts:      services,
			kind:     verify.Rejected,
			code:     "403",
			requests: 1,
		},
		{
			name:     "container refuses",
			env:      container + "closed",
			options:  allow,
			sts:      services,
			kind:     verify.Rejected,
			code:     "403",
			requests: 1,
		},
	})
	awsCase{env: container}.enter(t)
	if _, err := aws.Check(t.Context(), bypassed.Client(), aws.Options{}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want a match for ErrUnsupported", err)
	}
}

func TestCheckEndsWithItsContext(t *testing.T) {
	stalled := &http.Client{Transport: awsWire(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	})}
	for _, tt := range []awsCase{
		{name: "STS", env: awsWebEnv, says: "sts.eu-west-1.amazonaws.com"},
		{name: "process", config: "[default]\ncredential_process=exec sleep 600", says: "did not finish"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.enter(t)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			_, err := aws.Check(ctx, stalled, aws.Options{})
			if e := (*verify.Error)(nil); !errors.As(err, &e) || e.Kind != verify.Unreachable || !strings.Contains(e.Problem, tt.says) {
				t.Errorf("got %v, want unreachable with %q", err, tt.says)
			}
		})
	}
}

func TestCheckHidesAnEchoInAClientError(t *testing.T) {
	awsCase{env: awsKeysEnv + "AWS_SESSION_TOKEN=SECRET/session"}.enter(t)
	_, err := aws.Check(t.Context(), &http.Client{Transport: awsWire(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("malformed HTTP response %q", r.Header.Get("X-Amz-Security-Token"))
	})}, aws.Options{})
	if text := fmt.Sprint(err, errors.Unwrap(err)); !strings.Contains(text, "malformed") || strings.Contains(text, "SECRET") {
		t.Errorf("got %s", text)
	}
}
