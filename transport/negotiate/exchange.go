package negotiate

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/proxylogin"
)

// A method is one way to get past a proxy.
type method int

const (
	noMethod     method = iota
	byNothing           // no header, to learn what the proxy wants
	byBasic             // the password in the clear
	byNTLM              // NTLMv2
	byNTLMInside        // NTLMv2 under the name Negotiate
	byKerberos          // a ticket, under the name Negotiate
)

// errTryAnother says that a method did not apply, and that the next may be tried.
var errTryAnother = errors.New("try another method")

// An exchange is one run of [Login.LogIn].
type exchange struct {
	login *Login
	proxylogin.Session

	memory
	who      identity
	tried    []method
	answered bool  // the proxy has replied
	offered  bool  // the offer comes from this exchange, and is not just remembered
	refusal  error // why Kerberos failed or Basic was refused; reported if nothing else applies
}

// next returns the best method that has not been tried, or noMethod.
func (e *exchange) next() method {
	if len(e.tried) == 0 && e.AskFirst {
		return byNothing
	}
	methods := e.methods()
	if e.workedFor == e.who && slices.Contains(methods, e.worked) {
		methods = slices.Insert(methods, 0, e.worked)
	}
	if !e.offered {
		methods = append(methods, byNothing)
	}
	for _, m := range methods {
		if !slices.Contains(e.tried, m) {
			return m
		}
	}
	return noMethod
}

// methods lists, best first, those that suit the scheme, the credentials and the offer.
func (e *exchange) methods() (methods []method) {
	add := func(m method, applies bool) {
		if applies {
			methods = append(methods, m)
		}
	}
	user, unknown := e.Proxy.User, e.offer == nil
	_, hasPassword := user.Password()
	ntlm, negotiate := e.offer.Has(proxylogin.NTLM), e.offer.Has(proxylogin.Negotiate)
	switch e.login.scheme {
	case Basic:
		add(byBasic, user != nil)
	case NTLM:
		add(byNTLM, hasPassword && (ntlm || unknown))
		add(byNTLMInside, hasPassword && negotiate && !ntlm)
	case Negotiate:
		add(byKerberos, negotiate || unknown)
		add(byNTLMInside, hasPassword && (negotiate || unknown))
	default:
		// A user who is not a domain account starts with Basic, once the proxy has offered it.
		// A domain account comes to Basic only if the proxy offers neither of the others.
		basic := user != nil && e.offer.TakesBasic()
		ordinary := user != nil && !isDomainAccount(user)
		add(byBasic, ordinary && basic && e.basicRefused != e.who)
		add(byKerberos, negotiate)
		add(byNTLM, hasPassword && ntlm)
		add(byNTLMInside, hasPassword && negotiate && !ntlm && (!ordinary || !basic))
		add(byBasic, basic && (!hasPassword || !ntlm && (ordinary || !negotiate)))
	}
	return methods
}

// isDomainAccount reports whether a name is DOMAIN\user or user@domain.
func isDomainAccount(user *url.Userinfo) bool { return strings.ContainsAny(user.Username(), `\@`) }

// try returns nil if the request got past the proxy's login.
func (e *exchange) try(ctx context.Context, m method) error {
	switch m {
	case byBasic:
		return e.basic(ctx)
	case byNTLM:
		return e.ntlm(ctx, m, proxylogin.NTLM)
	case byNTLMInside:
		return e.ntlm(ctx, m, proxylogin.Negotiate)
	case byKerberos:
		return e.kerberos(ctx)
	}
	// With no credentials, a proxy that has let one request through is taken to be open.
	kind := proxylogin.Guess
	if e.worked == byNothing && e.Proxy.User == nil {
		kind = proxylogin.Known
	}
	reply, err := e.send(kind, "")
	if err != nil {
		return err
	}
	return e.conclude(byNothing, reply)
}

func (e *exchange) send(kind proxylogin.Kind, authorization string) (proxylogin.Reply, error) {
	reply, err := e.Send(proxylogin.Step{Kind: kind, Authorization: authorization})
	e.answered = e.answered || err == nil
	return reply, err
}

// conclude remembers what a method's last reply shows. It returns errTryAnother for a 407.
func (e *exchange) conclude(m method, reply proxylogin.Reply) (err error) {
	if reply.Challenged() {
		// A 407 in mid-login may list less than the proxy has, which must not open the way to Basic.
		if e.offer == nil || !e.offered && (m == byNothing || m == byBasic) {
			e.offer, e.offered = proxylogin.ParseOffer(reply.Challenges), true
		}
		e.worked, err = noMethod, errTryAnother
	} else {
		e.worked, e.workedFor = m, e.who
	}
	e.login.remember(e.Proxy, e.memory)
	return err
}

// failure says why no method is left.
func (e *exchange) failure() error {
	scheme := e.login.scheme
	ntlm := e.offer.Has(proxylogin.NTLM) && (scheme == Auto || scheme == NTLM)
	basic := e.offer.TakesBasic() && (scheme == Auto || scheme == Basic)
	_, hasPassword := e.Proxy.User.Password()
	var refusal *proxylogin.Error
	switch {
	case errors.As(e.refusal, &refusal) && basic && hasPassword && !slices.Contains(e.tried, byBasic):
		withheld := *refusal
		withheld.Hint += "; the proxy also takes Basic, which shows the password, " +
			"so a domain account uses it only if the login is set to basic"
		return &withheld
	case e.refusal != nil && (basic || e.offer.Has(proxylogin.Negotiate)):
		return e.refusal
	case ntlm && hasPassword:
		return brokenLogin(errors.New("the proxy offers " + e.offer.String() + ", but sent no NTLM challenge"))
	case ntlm:
		return &proxylogin.Error{
			Code: "proxy-credentials",
			Hint: `the proxy asks for NTLM, so give it a user name, as DOMAIN\user, and a password`,
		}
	case basic && e.Proxy.User == nil:
		return proxylogin.MissingLogin()
	case basic:
		return proxylogin.WrongPassword(nil)
	case scheme == Auto:
		return &proxylogin.Error{Code: "proxy-auth-scheme", Hint: "the proxy asks for " + e.offer.String() + ", which is not supported"}
	}
	hint := "the login is set to " + string(scheme) + ", which the proxy does not offer"
	if len(e.offer) > 0 {
		hint += "; it asks for " + e.offer.String()
	}
	return &proxylogin.Error{Code: "proxy-auth-scheme", Hint: hint}
}
