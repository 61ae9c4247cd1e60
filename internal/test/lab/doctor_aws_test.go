package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/standin"
)

func serveAWS(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func awsTokens() map[string]string {
	later := time.Now().Add(time.Hour)
	return map[string]string{
		"token":    standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, standin.AWSAudience, later),
		"stranger": standin.AWSToken(standin.AWSIssuer, standin.AWSSubject+"-3f9a", standin.AWSAudience, later),
		"audience": standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, "https://kubernetes.default.svc", later),
		"issuer":   standin.AWSToken("https://oidc.new.test", standin.AWSSubject, standin.AWSAudience, later),
		"expired":  standin.AWSToken(standin.AWSIssuer, standin.AWSSubject, standin.AWSAudience, time.Now().Add(-time.Hour)),
	}
}

func TestAWSSDKAcceptsTheStandIns(t *testing.T) {
	l, ctx := Join(t), t.Context()
	expect := func(name string, err error, code string) {
		t.Helper()
		if e := smithy.APIError(nil); (err != nil || code != "") && (!errors.As(err, &e) || e.ErrorCode() != code) {
			t.Errorf("%s: got %v, want code %q", name, err, code)
		}
	}
	client := sts.New(sts.Options{Region: "eu-west-1", BaseEndpoint: aws.String(serveAWS(t, standin.STS{}))})
	assume := func(token string) (*sts.AssumeRoleWithWebIdentityOutput, error) {
		return client.AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
			RoleArn: aws.String(standin.AWSRole), RoleSessionName: aws.String("test"), WebIdentityToken: aws.String(awsTokens()[token]),
		})
	}
	for token, code := range map[string]string{
		"stranger": "AccessDenied",
		"audience": "InvalidIdentityToken",
		"issuer":   "InvalidIdentityToken",
		"expired":  "ExpiredTokenException",
	} {
		_, err := assume(token)
		expect(token, err, code)
	}
	role, err := assume("token")
	l.Check(err)
	keys := credentials.NewStaticCredentialsProvider(*role.Credentials.AccessKeyId, *role.Credentials.SecretAccessKey,
		*role.Credentials.SessionToken)
	who, err := client.GetCallerIdentity(ctx, nil, func(o *sts.Options) { o.Credentials = keys })
	l.Check(err)
	if *who.Arn != standin.AWSAssumed {
		t.Errorf("the caller is %s", *who.Arn)
	}

	for _, tt := range []struct{ endpoint, region, bucket, head, list string }{
		{"eu-west-1", "eu-west-1", standin.AWSBucket, "", ""},
		{"us-east-1", "us-east-1", standin.AWSBucket, "MovedPermanently", "PermanentRedirect"},
		{"eu-west-1", "us-east-1", standin.AWSBucket, "BadRequest", "AuthorizationHeaderMalformed"},
		{"eu-west-1", "eu-west-1", standin.AWSClosedBucket, "Forbidden", "AccessDenied"},
		{"eu-west-1", "eu-west-1", "gone", "NotFound", "NoSuchBucket"},
	} {
		store := s3.New(s3.Options{
			Region:       tt.region,
			Credentials:  keys,
			BaseEndpoint: aws.String(serveAWS(t, standin.S3{Region: tt.endpoint})),
		})
		head, err := store.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &tt.bucket})
		expect(fmt.Sprint("HeadBucket ", tt), err, tt.head)
		if err == nil && aws.ToString(head.BucketRegion) != standin.AWSBucketRegion {
			t.Errorf("the bucket is in %q", aws.ToString(head.BucketRegion))
		}
		_, err = store.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &tt.bucket})
		expect(fmt.Sprint("ListObjectsV2 ", tt), err, tt.list)
	}
}

// awsPod returns a directory with files and the command, and a way to run it as
// a user who is not root and can read all but the file "closed".
func awsPod(l Lab, files map[string]string) (string, *syscall.SysProcAttr) {
	const uid = 65532
	dir, err := os.MkdirTemp("", "aws-pod") // TempDir is closed to other users
	l.Check(err)
	l.Cleanup(func() { os.RemoveAll(dir) })
	l.Check(os.Chmod(dir, 0o755))
	binary, err := os.ReadFile(l.Wayout())
	l.Check(err)
	files["wayout"], files["closed"] = string(binary), files["token"]
	for name, text := range files {
		l.Check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		l.Check(os.Chmod(filepath.Join(dir, name), 0o755))
	}
	l.Check(os.Chmod(filepath.Join(dir, "closed"), 0o200))
	users, err := os.ReadFile("/proc/self/uid_map")
	l.Check(err)
	if strings.Contains(string(users), "4294967295") {
		return dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	}
	// A lab without root has one user, which can only be given another number.
	ids := []syscall.SysProcIDMap{{ContainerID: uid, Size: 1}}
	return dir, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
}

func TestDoctorAWS(t *testing.T) {
	l := Join(t)
	ca := simnet.NewCA("private")
	private := httptest.NewUnstartedServer(standin.STS{})
	private.TLS = ca.Server("127.0.0.1")
	private.StartTLS()
	defer private.Close()
	metadata := serveAWS(t,
		http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the metadata service was asked for %s", r.URL) }))

	files := awsTokens()
	files["ca"], files["other-ca"] = string(ca.PEM), string(simnet.NewCA("other").PEM)
	files["keys"] = "[default]\naws_access_key_id = " + standin.AWSKeyID + "\naws_secret_access_key = " + standin.AWSSecretKey + "\n"
	files["wrong-keys"] = strings.Replace(files["keys"], standin.AWSSecretKey, "SECRET/wrong", 1)
	files["process"] = "[default]\ncredential_process = echo SECRET/out; echo SECRET/err >&2\n"
	dir, user := awsPod(l, files)

	const (
		web     = "AWS_ROLE_ARN=" + standin.AWSRole + " AWS_WEB_IDENTITY_TOKEN_FILE="
		keys    = "AWS_ACCESS_KEY_ID=" + standin.AWSKeyID + " AWS_SECRET_ACCESS_KEY=" + standin.AWSSecretKey
		bucket  = "--bucket " + standin.AWSBucket
		moved   = "is in eu-west-1, but the region is set to us-east-1"
		refuses = `"oidc.cluster.test/id/1:sub":"` + standin.AWSSubject + `-3f9a"`
	)
	base := "PATH=/usr/bin:/bin HOME=" + dir + " AWS_EC2_METADATA_DISABLED=true AWS_REGION=eu-west-1 AWS_ENDPOINT_URL_STS=" +
		serveAWS(t, standin.STS{}) +
		" AWS_ENDPOINT_URL_S3=" + serveAWS(t, standin.S3{Region: "eu-west-1"}) + " "
	east := " AWS_REGION=us-east-1 AWS_ENDPOINT_URL_S3=" + serveAWS(t, standin.S3{Region: "us-east-1"})
	secure := web + "token AWS_ENDPOINT_URL_STS=" + private.URL
	squid := strings.Replace(l.Get("SQUID"), "proxy.test", "192.0.2.1", 1) // only root may read the lab's hosts file

	for _, tt := range []struct{ name, env, args, cause, code, says string }{
		{"healthy web identity", web + "token", bucket, "", "", "accepts us as " + standin.AWSAssumed},
		{"healthy keys", keys, "", "", "", "accepts us as " + standin.AWSUser},
		{"healthy credentials file", "", "--cloud-config-file-path keys", "", "", "accepts us as " + standin.AWSUser},
		{"healthy CA bundle", secure + " AWS_CA_BUNDLE=ca", "", "", "", "accepts us as " + standin.AWSAssumed},
		{"metadata is skipped", "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + metadata, "", "", "", "skipped  aws"},
		{"a region alone is no reason to check", "", "", "", "", "Only the settings were checked"},

		{
			"Crossplane: 301 hides the role's refusal",
			web + "stranger" + east,
			bucket,
			"rejected",
			"AccessDenied",
			"is in eu-west-1, not us-east-1",
		},
		{
			"Crossplane: 400 hides the role's refusal",
			web + "stranger AWS_REGION=us-east-1",
			bucket,
			"rejected",
			"AccessDenied",
			"is in eu-west-1, not us-east-1",
		},
		{"Crossplane: the role refuses", web + "stranger", bucket, "rejected", "AccessDenied", refuses},
		{"wrong region behind a 301", web + "token" + east, bucket, "misconfigured", "MovedPermanently", moved},
		{"wrong region behind a 400", web + "token AWS_REGION=us-east-1", bucket, "misconfigured", "BadRequest", moved},
		{"no region", web + "token AWS_REGION=", "", "misconfigured", "MissingRegion", "set AWS_REGION"},
		{"wrong audience", web + "audience", "", "rejected", "InvalidIdentityToken", "audience to sts.amazonaws.com"},
		{"no OIDC provider", web + "issuer", "", "rejected", "InvalidIdentityToken", "provider for https://oidc.new.test"},
		{"expired token", web + "expired", "", "rejected", "ExpiredTokenException", "which has passed"},
		{"unreadable token", web + "closed", "", "misconfigured", "", "uid 65532 may not read the token file closed (owner "},
		{"unreadable shared file", "AWS_SHARED_CREDENTIALS_FILE=closed", "", "misconfigured", "", "may not read the shared file"},
		{
			"stale keys beat web identity",
			web + "token " + keys + " AWS_SESSION_TOKEN=SECRET/stale",
			"",
			"rejected",
			"InvalidClientTokenId",
			"shadows: web identity",
		},
		{"wrong secret key", "", "--cloud aws --cloud-config-file-path wrong-keys", "rejected", "SignatureDoesNotMatch", "does not belong"},
		{
			"clock skew",
			keys + " AWS_ENDPOINT_URL_STS=" + serveAWS(t, standin.STS{Skew: time.Hour}),
			"",
			"misconfigured",
			"SignatureDoesNotMatch",
			"clock is wrong",
		},
		{"process prints its keys", "AWS_CONFIG_FILE=process", "", "misconfigured", "", "credential_process"},
		{
			"asked for, with only metadata",
			"AWS_EC2_METADATA_DISABLED=false AWS_EC2_METADATA_SERVICE_ENDPOINT=" + metadata,
			"--cloud aws",
			"misconfigured",
			"",
			"--metadata",
		},
		{"private CA", secure, "", "untrusted", "target-tls", "certificate"},
		{"wrong CA bundle", secure + " AWS_CA_BUNDLE=other-ca", "", "untrusted", "target-tls", "only the CAs in other-ca"},
		{"missing CA bundle", secure + " AWS_CA_BUNDLE=gone", "", "misconfigured", "", "AWS_CA_BUNDLE"},
		{
			"outage",
			web + "token AWS_ENDPOINT_URL_STS=" + serveAWS(t, standin.STS{Status: 503, Code: "ServiceUnavailable"}),
			"",
			"unreachable",
			"ServiceUnavailable",
			"try again",
		},
		{
			"proxy refuses",
			web + "token AWS_ENDPOINT_URL_STS=http://api.cluster.test:6443 HTTP_PROXY=" + squid,
			"--other-route=false",
			"unreachable",
			"connect",
			"403",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			run := func(more string) string {
				cmd := exec.Command(filepath.Join(dir, "wayout"), strings.Fields("doctor "+tt.args+more)...)
				cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, strings.Fields(base+tt.env), user
				out, err := cmd.CombinedOutput()
				if got, want := cmd.ProcessState.ExitCode(), min(len(tt.cause), 1); got != want {
					t.Fatalf("exit code %d (%v), want %d:\n%s", got, err, want, out)
				}
				for _, secret := range []string{"SECRET/", "SECRET%", "SECRETsig", "eyJ", l.Get("PROXY_PASSWORD")} {
					if strings.Contains(string(out), secret) {
						t.Errorf("the output has %q:\n%s", secret, out)
					}
				}
				return string(out)
			}
			text := run("")
			if !strings.Contains(text, tt.says) {
				t.Errorf("the output lacks %q:\n%s", tt.says, text)
			}
			var report doctorReport
			if err := json.Unmarshal([]byte(run(" --json")), &report); err != nil {
				t.Fatal(err)
			}
			if first := report.FirstCause; (first == nil) != (tt.cause == "") ||
				first != nil && (first.Name != "aws" || first.Cause != tt.cause || first.Code != tt.code) {
				t.Errorf("the first cause is %+v, want %q with code %q", first, tt.cause, tt.code)
			}
		})
	}
}
