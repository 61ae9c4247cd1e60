package negotiate

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport/negotiate/internal/kerberos"
)

// kerberosCodes gives each cause its stable code.
var kerberosCodes = map[kerberos.Cause]string{
	kerberos.NoTicket:       "kerberos-no-ticket",
	kerberos.Expired:        "kerberos-expired",
	kerberos.ClockSkew:      "kerberos-clock-skew",
	kerberos.UnknownService: "kerberos-service",
	kerberos.Unreachable:    "kerberos-kdc",
	kerberos.Unanswered:     "kerberos-kdc",
	kerberos.BadFile:        "kerberos-config",
	kerberos.WrongKey:       "kerberos-config",
	kerberos.Other:          "kerberos-config",
	kerberos.WrongPassword:  "proxy-credentials",
	kerberos.UnknownUser:    "proxy-credentials",
	kerberos.AccountLocked:  "proxy-credentials",
}

var errKerberosOff = &kerberos.Error{
	Cause:   kerberos.NoTicket,
	Problem: "the proxy asks for Negotiate, and this program has not turned Kerberos on",
	Advice:  "set KerberosEnv in negotiate.Options, and get a ticket with kinit",
}

// newKerberos returns nil if the options leave Kerberos off.
func newKerberos(options Options) (*kerberos.Client, error) {
	service := options.KerberosService
	switch {
	case service != "" && !kerberos.IsServiceName(service):
		return nil, fault.Errorf("the Kerberos service name is not of the form HTTP/host, HTTP/host@REALM, HTTP@host or HTTP")
	case options.KerberosEnv != nil:
		return kerberos.NewClient(options.KerberosEnv, service), nil
	case service != "":
		return nil, fault.Errorf("KerberosService needs KerberosEnv, which turns Kerberos on")
	}
	return nil, nil
}

// CheckKerberosFiles returns why the krb5.conf or the client keytab that getenv leads to, as
// [Options.KerberosEnv] does, cannot be read. A missing file is no error, and no KDC is asked.
func CheckKerberosFiles(getenv func(name string) string) error {
	if err := kerberos.CheckFiles(getenv); err != nil {
		return fault.Errorf("%w", err)
	}
	return nil
}

// kerberos logs in with a ticket. If that fails, the cause is kept, and another
// method may be tried.
func (e *exchange) kerberos(ctx context.Context) error {
	client := e.login.kerberos
	if client == nil {
		return e.withoutTicket(errKerberosOff)
	}
	password, _ := e.Proxy.User.Password()
	who := kerberos.Login{Host: e.Proxy.Hostname(), User: e.Proxy.User.Username(), Password: password, PasswordOnly: e.PasswordOnly}
	for retried := false; ; retried = true {
		token, err := client.Token(ctx, who, e.guardKDC)
		if err != nil {
			return e.withoutTicket(err)
		}
		made := time.Now()
		reply, err := e.send(proxylogin.Token, proxylogin.Header(proxylogin.Negotiate, token))
		if err != nil {
			return err
		}
		if reply.Challenged() {
			if !retried && proxylogin.ParseOffer(reply.Challenges).Has(proxylogin.Negotiate) && client.Forget(who, made) {
				continue
			}
			e.refusal = &proxylogin.Error{
				Code: "kerberos-rejected",
				Hint: "the proxy did not accept the Kerberos ticket; " +
					"check that the user may use it, its service name, and this machine's clock",
			}
		}
		return e.conclude(byKerberos, reply)
	}
}

// withoutTicket keeps the reason why there is no ticket, and says whether to try
// another method. A password that the KDC has rejected goes nowhere else.
func (e *exchange) withoutTicket(err error) error {
	var failure *kerberos.Error
	if !errors.As(err, &failure) {
		return err // The context has ended.
	}
	refusal := kerberosRefusal(failure)
	errors.As(err, &refusal) // The guard's says that the password is held back.
	if failure.Cause == kerberos.WrongPassword {
		return refusal
	}
	if e.refusal == nil {
		e.refusal = refusal
	}
	return errTryAnother
}

// guardKDC counts a try at the KDC with NTLM's and Basic's, since they all
// lock the same account.
func (e *exchange) guardKDC(ctx context.Context, keyID string, logIn func() error) error {
	account := e.Account
	if keyID != "" {
		account = e.AccountOf(url.UserPassword("", keyID))
	}
	return account.Try(ctx, "Kerberos", func() (proxylogin.Verdict, error) {
		err := logIn()
		var failure *kerberos.Error
		switch {
		case err == nil:
			return proxylogin.Accepted, nil
		case kerberos.IsFailedLogin(err) && errors.As(err, &failure):
			return proxylogin.Rejected, kerberosRefusal(failure)
		}
		return proxylogin.Unused, err
	})
}

func kerberosRefusal(failure *kerberos.Error) *proxylogin.Error {
	return &proxylogin.Error{Code: kerberosCodes[failure.Cause], Hint: failure.Advice, Err: failure}
}
