package negotiate

import (
	"context"

	"github.com/wayout/wayout/internal/proxylogin"
)

// An OpenAccount allows every try, and keeps the verdicts.
type OpenAccount struct{ verdicts []proxylogin.Verdict }

func (a *OpenAccount) HeldBack() error    { return nil }
func (a *OpenAccount) FailedAs() []string { return nil }
func (a *OpenAccount) Forgive()           {}

func (a *OpenAccount) Try(_ context.Context, _ string, use func() (proxylogin.Verdict, error)) error {
	verdict, err := use()
	a.verdicts = append(a.verdicts, verdict)
	return err
}
