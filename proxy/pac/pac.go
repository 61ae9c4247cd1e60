package pac

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
)

// Options adjust a [Script]. The zero value works.
type Options struct {
	// Resolver answers the script's look-ups. Nil means [net.DefaultResolver].
	Resolver Resolver

	// RootCAs verify an https server of the script. Nil means the system's roots.
	RootCAs *x509.CertPool

	// Refresh is the age at which the script is read again, on its next use. The
	// default is a second for a file, and a minute for a URL.
	Refresh time.Duration

	// OnReloadError is called once for each new failure to read the script
	// again. The last good script stays in use.
	OnReloadError func(error)

	now       func() time.Time    // nil means time.Now
	own       func() []netip.Addr // nil means this machine's addresses
	timeLimit time.Duration       // zero means maxRunTime
}

// A Resolver looks up a host's addresses, as [net.Resolver] does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Script is a PAC script that follows its source. It is safe for concurrent
// use, and needs no closing.
type Script struct {
	options Options
	source  source
	names   nameCache
	program atomic.Pointer[program]
	busy    chan struct{} // holds a value for each engine in use
	waiting chan struct{} // and for each of those that waits for a look-up

	mu        sync.Mutex
	checked   time.Time // when the last read of the source ended
	reloading bool
	lastErr   error // of the last reload; nil if it worked
}

// Open reads the script at location, which is an http, https or file URL, or a
// file's name. A URL is fetched with no proxy. It fails unless the script runs
// and defines FindProxyForURL.
func Open(ctx context.Context, location string, options Options) (*Script, error) {
	src, err := newSource(location, options.RootCAs)
	if err != nil {
		return nil, fault.Errorf("the PAC script's location: %w", err)
	}
	if options.Resolver == nil {
		options.Resolver = net.DefaultResolver
	}
	if options.now == nil {
		options.now = time.Now
	}
	if options.own == nil {
		options.own = func() []netip.Addr { return machineAddresses(routeSource, interfaceAddresses()) }
	}
	options.Refresh = cmp.Or(options.Refresh, src.refresh)
	options.timeLimit = cmp.Or(options.timeLimit, maxRunTime)
	s := &Script{
		options: options, source: src, names: nameCache{resolver: options.Resolver, own: options.own},
		busy: make(chan struct{}, maxBusy), waiting: make(chan struct{}, maxWaiting),
	}
	if err := s.load(ctx); err != nil {
		return nil, fault.Errorf("the PAC script %s: %w", s, err)
	}
	s.checked = options.now()
	return s, nil
}

// String returns the script's location, with no password or query.
func (s *Script) String() string { return s.source.name }

// A Result is a script's answer for one URL.
type Result struct {
	Text    string     // what it returned, made safe to print
	Proxies []*url.URL // the routes to try, in order; nil stands for DIRECT
}

// Find calls the script for target. The script is shown no user name, password
// or fragment, and a path and query only if the scheme is http.
//
// An answer with no usable route is an error, which comes with the Result's Text.
func (s *Script) Find(ctx context.Context, target *url.URL) (Result, error) {
	if target == nil || target.Hostname() == "" {
		return Result{}, fault.Errorf("the URL has no host")
	}
	s.refresh(ctx)
	shown, host := arguments(target)
	p := s.program.Load()
	key := p.memo.key(shown, host)
	if result, ok := p.memo.get(key, s.options.now); ok && ctx.Err() == nil {
		return result, nil
	}
	c := &call{program: p, work: func(e *engine) (string, error) { return e.find(shown, host) }}
	result, err := s.ask(ctx, c)
	// A slow look-up must not take traffic around the proxy, so DIRECT has to rest on real answers.
	if c.guessed && err == nil && result.Proxies[0] == nil {
		c.patient, c.guessed = true, false
		result, err = s.ask(ctx, c)
	}
	if err != nil {
		return result, fmt.Errorf("the PAC script %s: %w", s, err)
	}
	if !c.guessed {
		p.memo.put(key, result, c.inputs)
	}
	return result, nil
}

// ask does a call, and reads its answer.
func (s *Script) ask(ctx context.Context, c *call) (Result, error) {
	text, err := s.do(ctx, c)
	result := Result{Text: printable(text)}
	if err == nil {
		result.Proxies, err = parseResult(text)
	}
	return result, err
}

// Proxies is [Script.Find] in the form that transport.Options.PAC takes.
func (s *Script) Proxies(ctx context.Context, target *url.URL) ([]*url.URL, error) {
	result, err := s.Find(ctx, target)
	return result.Proxies, err
}

// arguments returns the two arguments of FindProxyForURL, as a browser spells them.
func arguments(target *url.URL) (shown, host string) {
	host, _ = hostport.ASCIIName(target.Hostname()) // An invalid name fails where it is dialled.
	host = strings.ToLower(host)
	u := url.URL{Scheme: target.Scheme, Host: net.JoinHostPort(host, target.Port())}
	u.Host = strings.TrimSuffix(u.Host, ":"+hostport.DefaultPort(u.Scheme))
	u.Host = strings.TrimSuffix(u.Host, ":")
	if u.Scheme == "http" {
		u.Path, u.RawPath, u.RawQuery = target.Path, target.RawPath, target.RawQuery
	}
	u.Path = cmp.Or(u.Path, "/")
	return u.String(), host
}

// load reads the source and, if it has changed and works, puts it to use.
func (s *Script) load(ctx context.Context) error {
	text, err := s.source.read(ctx)
	if err != nil {
		return err
	}
	if current := s.program.Load(); current != nil && current.text == text {
		return nil
	}
	p, err := compile(text)
	if err != nil {
		return err
	}
	if _, err := s.do(ctx, &call{program: p, work: func(*engine) (string, error) { return "", nil }}); err != nil {
		return err
	}
	s.program.Store(p)
	return nil
}

// reloadWait is how long a request waits for the reload that it has started,
// before it goes on with the script that it has.
const reloadWait = time.Second

// refresh reads the source again if that is due. Other requests do not wait for it.
func (s *Script) refresh(ctx context.Context) {
	s.mu.Lock()
	due := !s.reloading && s.options.now().Sub(s.checked) >= s.options.Refresh
	s.reloading = s.reloading || due
	s.mu.Unlock()
	if !due {
		return
	}
	done := make(chan struct{})
	go func() { //nolint:contextcheck,gosec // The reload serves later requests, so it takes neither this one's end nor its trace.
		defer close(done)
		s.reload(context.Background())
	}()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(reloadWait):
	}
}

// reload loads the source, and reports a failure unless it is the last one again.
func (s *Script) reload(ctx context.Context) {
	err := s.load(ctx)
	s.mu.Lock()
	isNew := !fault.Same(err, s.lastErr)
	s.lastErr = err
	s.checked = s.options.now()
	s.reloading = false
	s.mu.Unlock()
	if err != nil && isNew && s.options.OnReloadError != nil {
		s.options.OnReloadError(fault.Errorf("keeping the last good PAC script: %s: %w", s, err))
	}
}
