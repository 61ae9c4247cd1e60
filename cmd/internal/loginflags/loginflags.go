// Package loginflags has the flags by which both commands log in to a proxy.
package loginflags

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// A Login is the [transport.Login] that the flags describe. Each flag remakes it as
// it is parsed, so that a slip is a usage error even where no proxy is set. It
// is also the [proxylogin.Store] by which runs share the count of failed logins.
type Login struct {
	*negotiate.Login
	store
	options   negotiate.Options
	takesFile bool // the command has --proxy-auth-file
	file      string
}

var schemes = []string{"auto", "basic", "ntlm", "negotiate"}

// Add gives cmd the login flags, with the one for a password's file.
func Add(cmd *cobra.Command) *Login {
	l := add(cmd, cmd.Flags())
	l.takesFile = true
	cmd.Flags().StringVar(&l.file, "proxy-auth-file", "", "a `FILE` with the proxy's user:password, which is read again for each login")
	return l
}

// AddToAll gives root and all its commands the flags that choose a scheme.
func AddToAll(root *cobra.Command) *Login { return add(root, root.PersistentFlags()) }

func add(cmd *cobra.Command, flags *pflag.FlagSet) *Login {
	l := &Login{options: negotiate.Options{Scheme: negotiate.Auto, KerberosEnv: os.Getenv}}
	cobra.CheckErr(l.remake())
	flags.Func("proxy-auth", "the `SCHEME` of the proxy's login: auto (the default), basic, ntlm or negotiate", func(scheme string) error {
		scheme = strings.ToLower(scheme)
		if !slices.Contains(schemes, scheme) {
			return errors.New("it must be auto, basic, ntlm or negotiate, which is Kerberos")
		}
		l.options.Scheme = negotiate.Scheme(scheme)
		return l.remake()
	})
	flags.Func("proxy-service-name", "the proxy's Kerberos `NAME`, if not HTTP/ and its host: HTTP/host[@REALM]", func(name string) error {
		l.options.KerberosService = name
		return l.remake()
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("proxy-auth", cobra.FixedCompletions(schemes, cobra.ShellCompDirectiveNoFileComp)))
	return l
}

func (l *Login) remake() error {
	login, err := negotiate.New(l.options)
	if err != nil {
		return errors.New(fault.Message(err))
	}
	l.Login = login
	return nil
}

// Apply puts the login in options.
func (l *Login) Apply(options *transport.Options) {
	options.Login, options.ProxyAuthFile = l, l.file
}

// LogIn adds to a failure's hint the flag that applies, which a library cannot know.
func (l *Login) LogIn(ctx context.Context, session proxylogin.Session) error {
	err := l.Login.LogIn(ctx, session)
	refusal, ok := errors.AsType[*proxylogin.Error](err)
	if !ok {
		return err
	}
	named := *refusal
	password, _ := session.Proxy.User.Password()
	switch {
	case refusal.Code == "proxy-auth-scheme" && l.options.Scheme != negotiate.Auto:
		named.Hint += "; leave out --proxy-auth"
	case refusal.Code == "proxy-credentials" && session.Proxy.User == nil && l.takesFile:
		named.Hint += " (this proxy was given none; put them in its URL, or in a file for --proxy-auth-file)"
	case refusal.Code == "proxy-credentials" && l.file != "" && strings.HasSuffix(password, " "):
		named.Hint += " (here, in the file of --proxy-auth-file, where a space at the line's end counts)"
	case refusal.Code == "proxy-credentials" && l.file != "":
		named.Hint += " (here, in the file of --proxy-auth-file)"
	case refusal.Code == "kerberos-service":
		named.Hint += " (here, with --proxy-service-name)"
	}
	if !refusal.HeldBack {
		return &named
	}
	if dir := findDir(); dir != "" {
		named.Hint += "; if the fault was the proxy's and is mended, delete " + dir + " and start again"
	}
	return &named
}
