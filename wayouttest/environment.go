package wayouttest

import (
	"crypto/rand"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/simnet"
)

// A dispatcher is the proxy that net/http finds in the environment. net/http reads the
// variables once, and crypto/x509 the roots, so a process has one dispatcher and one
// public CA for all its tests. It hands each request to the Proxy that it is meant for.
type dispatcher struct {
	url *url.URL
	ca  *CA // stands for the public CAs
}

// process is what the proxies of a process share.
var process struct {
	sync.Mutex
	dispatcher *dispatcher // nil until a proxy has SetEnvironment
	open       []*Proxy
	owner      *Proxy // the open one with SetEnvironment
}

const tooLate = "before Options.SetEnvironment could set them; call NewProxy(Options{SetEnvironment: true}).Close() first in TestMain"

// startDispatcher starts the process's dispatcher, and has net/http and crypto/x509 read its settings.
var startDispatcher = sync.OnceValue(func() *dispatcher {
	d := &dispatcher{ca: NewCA("wayouttest servers")}
	network := new(simnet.Network)
	address := (&simnet.Proxy{Network: network, Screen: d.screen, Choose: followersNetwork}).Start("")
	d.url = &url.URL{Scheme: "http", User: url.UserPassword("wayouttest", rand.Text()), Host: address}
	defer setPodVariables(proxyVariables(d.url.String()), d.ca)()

	if via, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: thisHost}}); !d.isAt(via) {
		network.Close()
		panic("wayouttest: net/http read the proxy variables " + tooLate)
	}
	process.Lock()
	process.dispatcher = d
	process.Unlock()
	// Other systems have their own verifier, which takes no roots from a variable.
	if _, err := d.ca.Issue(thisHost).Leaf.Verify(x509.VerifyOptions{}); err != nil && runtime.GOOS == "linux" {
		panic("wayouttest: crypto/x509 read the system's roots " + tooLate)
	}
	return d
})

// isAt reports whether via is the dispatcher, which may be nil.
func (d *dispatcher) isAt(via *url.URL) bool { return d != nil && via != nil && via.Host == d.url.Host }

// runningDispatcher returns the process's dispatcher, or nil.
func runningDispatcher() *dispatcher {
	process.Lock()
	defer process.Unlock()
	return process.dispatcher
}

func (d *dispatcher) screen(target, userPassword string) int {
	p := proxyFor(target)
	switch {
	case p == nil:
		return http.StatusBadGateway
	case !p.setsEnvironment:
		p.noteFollower(p.nameOf(target))
		return http.StatusBadGateway
	case userPassword == d.url.User.String():
		userPassword = p.login.String()
	}
	return p.screen(&p.followers, target, userPassword)
}

func followersNetwork(target string) *simnet.Network {
	if p := proxyFor(target); p != nil {
		return &p.followers.network
	}
	return new(simnet.Network)
}

// proxyFor returns the open proxy that serves host:port, or else the one with SetEnvironment, or nil.
func proxyFor(target string) *Proxy {
	process.Lock()
	defer process.Unlock()
	for _, p := range append([]*Proxy{process.owner}, process.open...) {
		if p != nil && p.nameOf(target) != target {
			return p
		}
	}
	return process.owner
}

// register lets the dispatcher find p, and sets the variables if p is to. It returns a function that undoes both.
func (p *Proxy) register() (undo func()) {
	process.Lock()
	defer process.Unlock()
	restore := func() {}
	if p.setsEnvironment {
		if process.owner != nil {
			p.others.network.Close()
			panic("wayouttest: another proxy with SetEnvironment is open; close it first, and do not run such tests in parallel")
		}
		restore = setPodVariables(p.Environ(), p.serversCA)
		process.owner = p
	}
	process.open = append(process.open, p)
	return sync.OnceFunc(func() {
		process.Lock()
		defer process.Unlock()
		process.open = slices.DeleteFunc(process.open, func(other *Proxy) bool { return other == p })
		if process.owner == p {
			process.owner = nil
			restore()
			http.DefaultClient.CloseIdleConnections() // the next test may serve the same names
		}
	})
}

// setPodVariables sets "KEY=value" pairs, and SSL_CERT_FILE to a file with ca. It returns a function that undoes it.
func setPodVariables(pairs []string, ca *CA) (restore func()) {
	file, err := os.CreateTemp("", "wayouttest-*.pem")
	if err == nil {
		defer file.Close()
		_, err = file.Write(ca.PEM)
	}
	if err != nil {
		panic("wayouttest: " + err.Error())
	}
	undo := []func(){setVariable("SSL_CERT_FILE", file.Name()), func() { _ = os.Remove(file.Name()) }}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		undo = append(undo, setVariable(name, value))
	}
	return func() {
		for _, step := range slices.Backward(undo) {
			step()
		}
	}
}
