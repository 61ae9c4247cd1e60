package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/transport/negotiate"
)

// A flagLogin is the login at the proxy. Each flag remakes it, so that a wrong
// value is a usage error.
type flagLogin struct {
	*negotiate.Login
	options negotiate.Options
}

// addLoginFlags gives the login flags to every command.
func addLoginFlags(root *cobra.Command) *flagLogin {
	l := &flagLogin{options: negotiate.Options{KerberosEnv: os.Getenv}}
	cobra.CheckErr(l.remake())
	flags := root.PersistentFlags()
	flags.Func("proxy-auth", "the `SCHEME` of the proxy's login: auto (the default), basic, ntlm or negotiate", func(scheme string) error {
		l.options.Scheme = negotiate.Scheme(strings.ToLower(scheme))
		return l.remake()
	})
	flags.Func("proxy-service-name", "the proxy's Kerberos `NAME`, if it is not HTTP/ and the proxy's host", func(name string) error {
		l.options.KerberosService = name
		return l.remake()
	})
	schemes := cobra.FixedCompletions([]string{"auto", "basic", "ntlm", "negotiate"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(root.RegisterFlagCompletionFunc("proxy-auth", schemes))
	return l
}

func (l *flagLogin) remake() error {
	login, err := negotiate.New(l.options)
	if err != nil {
		return errors.New(fault.Message(err))
	}
	l.Login = login
	return nil
}
