package aws

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/wayout/wayout/credentials/verify/internal/check"
)

// processProvider runs a credential_process as the SDK does, but shows nothing
// that it prints. The SDK hands it our standard error, and quotes output that it
// cannot parse. The command is not shown either, as it may have a key in it.
func (c *checker) processProvider(command string) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		keys, err := processcreds.NewProviderCommand(processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
			cmd, err := processcreds.DefaultNewCommandBuilder{Args: []string{command}}.NewCommand(ctx)
			if err == nil {
				cmd.Stdin, cmd.Stderr = nil, nil
				cmd.WaitDelay = 200 * time.Millisecond // the shell's children keep its output open
			}
			return cmd, err
		})).Retrieve(c.ctx)
		if err == nil {
			c.hideKeys(keys)
			return keys, nil
		}
		kind, what := check.Misconfigured, "did not print credentials as version 1 JSON"
		var exit *exec.ExitError
		switch {
		case c.ctx.Err() != nil:
			kind = check.Unreachable
			what = "did not finish in time"
		case errors.As(err, &exit):
			what = "failed: " + exit.String()
		case errors.Is(err, exec.ErrNotFound):
			what = "needs a shell, and there is none"
		}
		return keys, c.fail(kind, "", c.source.name+" "+what, "run it yourself; what it prints is not shown, as it may hold a key")
	})
}
