package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// loginFlags say how to log in to a proxy. Every command that connects has them.
type loginFlags struct {
	scheme  schemeFlag
	file    string
	service serviceFlag
}

// A schemeFlag is checked as it is parsed, so that a slip shows even where no proxy is set.
type schemeFlag string

var schemes = []string{"auto", "basic", "ntlm", "negotiate"}

func (s *schemeFlag) String() string { return string(*s) }
func (s *schemeFlag) Type() string   { return "string" }

func (s *schemeFlag) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(schemes, text) {
		return errors.New("it must be auto, basic, ntlm or negotiate, which is Kerberos")
	}
	*s = schemeFlag(text)
	return nil
}

// A serviceFlag is a Kerberos service name, and is checked as it is parsed too.
type serviceFlag string

func (s *serviceFlag) String() string { return string(*s) }
func (s *serviceFlag) Type() string   { return "string" }

func (s *serviceFlag) Set(text string) error {
	if _, err := negotiate.New(negotiate.Options{KerberosEnv: os.Getenv, KerberosService: text}); err != nil {
		return errors.New(fault.Message(err))
	}
	*s = serviceFlag(text)
	return nil
}

// addLoginFlags gives cmd the login flags.
func addLoginFlags(cmd *cobra.Command) *loginFlags {
	f := &loginFlags{scheme: "auto"}
	cmd.Flags().Var(&f.scheme, "proxy-auth", "the `SCHEME` of the proxy's login: auto, basic, ntlm or negotiate")
	cmd.Flags().StringVar(&f.file, "proxy-auth-file", "", "a `FILE` with the proxy's user:password, which is read again for each login")
	cmd.Flags().Var(&f.service, "proxy-service-name", "the proxy's Kerberos `NAME`, if it is not HTTP/ and the proxy's host")
	complete(cmd, "proxy-auth", schemes...)
	return f
}

// apply puts the login in options. A process calls it once and copies the result,
// since the limit on tries of a wrong password belongs to the login.
func (f *loginFlags) apply(options *transport.Options) error {
	login, err := negotiate.New(negotiate.Options{Scheme: negotiate.Scheme(f.scheme), KerberosEnv: os.Getenv, KerberosService: string(f.service)})
	if err != nil {
		return err
	}
	options.Login = flagNamingLogin{login, f}
	options.ProxyAuthFile = f.file
	return nil
}

// A flagNamingLogin adds to each hint the flag that applies, which a library cannot know.
type flagNamingLogin struct {
	next  transport.Login
	flags *loginFlags
}

func (l flagNamingLogin) LogIn(ctx context.Context, proxy *url.URL, send func(transport.LoginStep) (transport.LoginReply, error)) error {
	err := l.next.LogIn(ctx, proxy, send)
	var refusal *transport.LoginError
	if !errors.As(err, &refusal) {
		return err
	}
	named := *refusal
	password, _ := proxy.User.Password()
	switch {
	case refusal.Code == "proxy-auth-scheme" && l.flags.scheme != "auto":
		named.Hint += "; leave out --proxy-auth"
	case refusal.Code == "proxy-credentials" && proxy.User == nil:
		named.Hint += " (this proxy was given none; put them in its URL, or in a file for --proxy-auth-file)"
	case refusal.Code == "proxy-credentials" && l.flags.file != "" && strings.HasSuffix(password, " "):
		named.Hint += " (here, in the file of --proxy-auth-file, where a space at the line's end counts)"
	case refusal.Code == "proxy-credentials" && l.flags.file != "":
		named.Hint += " (here, in the file of --proxy-auth-file)"
	case refusal.Code == "kerberos-service":
		named.Hint += " (here, with --proxy-service-name)"
	default:
		return err
	}
	return &named
}
