//go:build unix

package sidecar

import (
	"strings"
	"sync"
	"testing"

	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/simnet"
)

// An account is a proxy with one password, which keeps the wrong ones that it is sent.
type account struct {
	addr string

	mu       sync.Mutex
	password string
	wrong    []string
}

func newAccount(p *testPod, name, password string) *account {
	a := &account{password: password}
	a.addr = (&simnet.Proxy{Network: &p.network, Allow: func(login string) bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		_, sent, _ := strings.Cut(login, ":")
		if sent != "" && sent != a.password {
			a.wrong = append(a.wrong, sent)
		}
		return sent == a.password
	}}).Start(name)
	return a
}

// useIn puts a password in the pod's Secret. The user is the test's, since the guard's count is the process's.
func (a *account) useIn(p *testPod, password string) {
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: settings("http://"+a.addr, ""), "username": p.dir, "password": password})
}

func TestAChangeOfPassword(t *testing.T) {
	type step struct {
		proxy, secret string // the password that each gets, if any
		restart       bool
		reaches       bool
	}
	for name, c := range map[string]struct {
		steps []step
		wrong []string
	}{
		"both at once": {
			steps: []step{{proxy: "new", secret: "new", reaches: true}},
		},
		"the proxy first": {
			steps: []step{{proxy: "new"}, {secret: "new", reaches: true}},
			wrong: []string{"old"},
		},
		"the proxy first, and a slip in the Secret": {
			steps: []step{{proxy: "new"}, {secret: "nwe"}, {secret: "new", reaches: true}},
			wrong: []string{"old", "nwe"},
		},
		"the Secret first": {
			steps: []step{{secret: "new", reaches: true}, {restart: true, reaches: true}, {proxy: "new", reaches: true}},
			wrong: []string{"new", "old"},
		},
		"a slip in the Secret, and then the proxy": {
			steps: []step{{secret: "nwe", reaches: true}, {proxy: "new"}, {secret: "new", reaches: true}},
			wrong: []string{"nwe", "old", "nwe"},
		},
		"a slip in the Secret that is undone": {
			steps: []step{{secret: "nwe", reaches: true}, {secret: "old", reaches: true}},
			wrong: []string{"nwe"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			a := newAccount(p, "proxy.test:3128", "old")
			a.useIn(p, "old")
			p.restart()
			p.expect("reached at first", p.reaches(), true)
			for _, s := range c.steps {
				if s.proxy != "" {
					a.mu.Lock()
					a.password = s.proxy
					a.mu.Unlock()
				}
				if s.secret != "" {
					a.useIn(p, s.secret)
				}
				if s.restart {
					p.restart()
				}
				for range 5 {
					p.expect("reached", p.reaches(), s.reaches)
				}
			}
			p.expect("the failed logins", a.wrong, c.wrong)
		})
	}
}

func TestAnEarlierPasswordGoesToNoOtherProxy(t *testing.T) {
	p := newPod(t)
	first, second := newAccount(p, "first.test:3128", "old"), newAccount(p, "second.test:3128", "other")
	first.useIn(p, "old")
	p.restart()
	p.expect("reached by the first", p.reaches(), true)
	second.useIn(p, "new")
	p.expect("reached by the second", p.reaches(), false)
	p.expect("what the second was sent", second.wrong, []string{"new"})
}
