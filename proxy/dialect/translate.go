package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// Options adjust [Translate]. The zero value works.
type Options struct {
	// Targets are URLs that matter. Each that should go direct is listed by
	// its exact host, if the list would not cover it otherwise.
	Targets []*url.URL

	// Budget bounds the addresses that are spelled out for a runtime without
	// CIDRs, smallest block first. Zero means 1,024, and less means none.
	// For Java it also bounds the patterns, such as 172.16.*, that stand for blocks.
	Budget int

	// Shared says that other programs get the variables too, as in a shell. The
	// list then keeps the entries that the runtime ignores, and ALL_PROXY stays.
	// The list for [Wget] serves [Wget2] too.
	Shared bool

	// JavaBytes, if positive, bounds the value of JAVA_TOOL_OPTIONS, which Java 8
	// ignores from 1,024 bytes on. Past it, that variable has the entries that fit,
	// and JDK_JAVA_OPTIONS, which the java command prefers from 9 on, has them all.
	JavaBytes int
}

// A Translation is the environment for one runtime. It prints, logs and
// marshals without the proxy's password.
type Translation struct {
	// Omissions are what the runtime cannot be told exactly. That traffic takes
	// the proxy, unless the code says that an entry was kept.
	Omissions []Omission

	// environ holds the variables. It is a function because fmt cannot print
	// what one holds, and the variables have the password.
	environ func() []string
}

// Environ returns "KEY=value" pairs, with the proxy's password: http_proxy,
// https_proxy, all_proxy and no_proxy, each in both cases, and any switch that
// the runtime needs. An empty value means that the variable must be unset or empty.
//
// For Java with a proxy there is also JAVA_TOOL_OPTIONS, which never has the
// login, and JDK_JAVA_OPTIONS if [Options.JavaBytes] calls for it. Join each to the
// options that the program already has. The others are then as for Go, for a
// program that takes its login from them.
func (t Translation) Environ() []string {
	if t.environ == nil {
		return nil
	}
	return t.environ()
}

// MarshalText gives the variables, one a line, with passwords hidden.
func (t Translation) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// String gives the variables, one a line, with passwords hidden.
func (t Translation) String() string { return redact.Userinfo(strings.Join(t.Environ(), "\n")) }

// Translate writes variables with which a runtime decides as r does.
//
// What the runtime cannot express goes through the proxy, and is named in
// Omissions. Two things are kept, and named, even where the runtime reads them
// more widely: an entry that it follows as given, such as .svc, and the
// in-cluster API server.
//
// It fails if the runtime cannot use the rules' kind of proxy.
func Translate(runtime Runtime, r *proxy.Rules, options Options) (Translation, error) {
	d, err := runtime.dialect()
	if err != nil {
		return Translation{}, err
	}
	if r.Config().Strict {
		return Translation{}, errors.New("strict rules describe Go's reading of the settings, and cannot be translated")
	}
	if slices.Contains(options.Targets, nil) {
		return Translation{}, errors.New("a target is nil")
	}
	if options.Shared && runtime == Wget {
		d.spell = spellEitherWget
	}
	t := &translator{dialect: d, runtime: runtime, rules: r, budget: cmp.Or(options.Budget, rules.DefaultBudget),
		shared: options.Shared && runtime != Java, listed: map[string]bool{}, omitted: map[string]bool{}}
	if err := cmp.Or(t.spellProxy(&t.http, "http"), t.spellProxy(&t.https, "https")); err != nil {
		return Translation{}, err
	}
	var environ []string
	proxied := t.http.Host+t.https.Host != ""
	if runtime == Java { // Its options come beside the usual variables.
		usual, err := Translate(Go, r, options)
		if err != nil || !proxied {
			return usual, err
		}
		if err := t.checkJavaProxies(); err != nil {
			return Translation{}, err
		}
		environ = usual.Environ()
		t.addWords(rules.MaxEntryBytes, javaLoopback)
	}
	if t.shared {
		if err := t.keepGiven(); err != nil {
			return Translation{}, err
		}
	}
	if proxied {
		t.buildList(options.Targets)
	}
	if runtime == Java && options.JavaBytes > 0 && len(t.javaOptions()) > options.JavaBytes {
		environ = append(environ, javaLauncherVariable+"="+t.javaOptions())
		t.shortenJavaList(options.JavaBytes, options.Targets)
	}
	if runtime == Node && t.http.Host != "" && t.https.Host == "" {
		t.omit("https-proxy-unset", "https_proxy", "it is unset, and Node then sends https through http_proxy")
	}
	environ = append(environ, t.environ()...)
	return Translation{Omissions: t.omissions, environ: func() []string { return slices.Clone(environ) }}, nil
}

// spellProxy sets written to the proxy for a URL scheme, unless that is direct.
func (t *translator) spellProxy(written *url.URL, scheme string) error {
	d := t.route(scheme, "") // no entry but * covers an empty host
	u := d.ProxyURL()
	if u == nil {
		return d.Err()
	}
	*written = url.URL{Scheme: t.schemes[u.Scheme], User: u.User, Host: hostport.FromURL(u)}
	if t.shared && written.Scheme == "socks5" { // To others, such as curl, the h matters.
		written.Scheme = u.Scheme
	}
	if written.Scheme == "" {
		return fmt.Errorf("%s cannot use the %s:// proxy in %s; run it under wayout exec", t.runtime, u.Scheme, d.Variable())
	}
	return nil
}

// environ returns the variables as they stand, in the form of [Translation.Environ].
func (t *translator) environ() []string {
	if t.runtime == Java {
		return []string{javaVariable + "=" + t.javaOptions()}
	}
	var environ []string
	for _, v := range []variable{
		{"http_proxy", t.http.String()}, {"https_proxy", t.https.String()},
		{"all_proxy", t.all}, {"no_proxy", strings.Join(t.words, ",")},
	} {
		environ = append(environ, v.name+"="+v.value, strings.ToUpper(v.name)+"="+v.value)
	}
	if t.runtime == Node {
		environ = append(environ, nodeSwitch+"=1")
	}
	return environ
}
