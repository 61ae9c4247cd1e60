package aws_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/credentials/verify/aws"
	"github.com/wayout/wayout/internal/test/standin"
)

func ExampleCheck() {
	// A pod whose service account is not the one that the role trusts.
	server, leave := enterAWSPod("system:serviceaccount:default:app")
	defer leave()

	_, err := aws.Check(context.Background(), server.Client(), aws.Options{})
	if e := (*verify.Error)(nil); errors.As(err, &e) {
		fmt.Println(e.Reason(), e.Code)
		fmt.Println(strings.ReplaceAll(e.Fix, ",\"", ",\n\""))
	}
	// Output:
	// Rejected AccessDenied
	// check that the role exists, and add this to its trust policy: {"Effect":"Allow",
	// "Principal":{"Federated":"arn:aws:iam::111122223333:oidc-provider/oidc.cluster.test/id/1"},
	// "Action":"sts:AssumeRoleWithWebIdentity",
	// "Condition":{"StringEquals":{"oidc.cluster.test/id/1:aud":"sts.amazonaws.com",
	// "oidc.cluster.test/id/1:sub":"system:serviceaccount:default:app"}}}
}

// enterAWSPod gives the process a pod's environment, with a stand-in for STS.
func enterAWSPod(subject string) (server *httptest.Server, leave func()) {
	dir, err := os.MkdirTemp("", "pod")
	token := filepath.Join(dir, "token")
	if err == nil {
		err = os.WriteFile(token, []byte(standin.AWSToken(standin.AWSIssuer, subject, standin.AWSAudience, time.Now().Add(time.Hour))),
			0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	replace := func(environ []string) {
		os.Clearenv()
		for _, pair := range environ {
			name, value, _ := strings.Cut(pair, "=")
			os.Setenv(name, value)
		}
	}
	server, before := httptest.NewTLSServer(standin.STS{}), os.Environ()
	replace([]string{
		"AWS_ROLE_ARN=" + standin.AWSRole, "AWS_WEB_IDENTITY_TOKEN_FILE=" + token, "AWS_REGION=eu-west-1",
		"AWS_ENDPOINT_URL_STS=" + server.URL,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	})
	return server, func() {
		replace(before)
		server.Close()
		os.RemoveAll(dir)
	}
}
