// Package guard keeps a wrong password from locking its account. It allows five failed
// logins in any 30 minutes, by all schemes and at all proxies together.
//
// Even a password that has just worked may have been changed since, so a few requests
// take a turn, and the rest follow on the first success. An HTTP proxy replies only once
// the target has, so a slow target looks like a slow rejection. When requests stall, a
// check tells the two apart: a login for a target that cannot be slow. It also tells
// a changed password from targets that the proxy forbids with a 407.
package guard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/rules"
)

// pollInterval is how often a waiting request looks at the clock, and at what other processes have done.
const pollInterval = 20 * time.Millisecond

// maxPadding is the most spaces that follow a stored history. They keep its file from shrinking, which costs more than the write.
const maxPadding = 1024

// An account is the state of one user name and password.
type account struct {
	id       [sha256.Size]byte
	lastUsed time.Time // guarded by the mutex of accounts

	mu sync.Mutex
	history
	cause   error     // of the latest rejection, if this process saw it
	synced  time.Time // when the history was last read from a store
	written []byte    // what this process last stored, which holds no news
	checks  map[string]*check
	waiting map[chan<- struct{}]bool // each is told of a change
}

// An accountKey finds an account by one of its proxies, or by the router of one of its transports.
type accountKey struct {
	id     [sha256.Size]byte
	proxy  string
	router weak.Pointer[rules.Router]
}

// accounts belongs to the process, since a domain counts the failures of all its transports together.
var accounts = struct {
	sync.Mutex
	byKey map[accountKey]*account
	swept time.Time
}{byKey: map[accountKey]*account{}}

// findAccount returns the account that these credentials have at the proxy, or else under the router.
func findAccount(user *url.Userinfo, proxy string, router *rules.Router) *account {
	password, _ := user.Password()
	id := sha256.Sum256([]byte(strings.ToLower(user.Username()) + "\x00" + password))
	atProxy, underRouter := accountKey{id: id, proxy: proxy}, accountKey{id: id, router: weak.Make(router)}
	accounts.Lock()
	defer accounts.Unlock()
	if time.Since(accounts.swept) > window {
		maps.DeleteFunc(accounts.byKey, func(key accountKey, a *account) bool {
			return time.Since(a.lastUsed) > 2*window || key.proxy == "" && key.router.Value() == nil
		})
		accounts.swept = time.Now()
	}
	a := cmp.Or(accounts.byKey[atProxy], accounts.byKey[underRouter])
	if a == nil {
		a = &account{id: id, checks: map[string]*check{}, waiting: map[chan<- struct{}]bool{}}
	}
	accounts.byKey[atProxy], accounts.byKey[underRouter], a.lastUsed = a, a, time.Now()
	return a
}

// Forget drops every account, so that a test starts afresh.
func Forget() {
	accounts.Lock()
	defer accounts.Unlock()
	clear(accounts.byKey)
}

// refresh brings the history up to date, to within pollInterval. The caller holds a.mu. The store may be nil.
func (a *account) refresh(store proxylogin.Store) {
	if store != nil && time.Since(a.synced) >= pollInterval {
		store.Update(a.id, func(stored []byte) []byte { a.load(stored); return nil })
		a.synced = time.Now()
	}
	a.expire()
}

// load takes a stored history, unless this process knows a later one, as it does if the disk is full.
func (a *account) load(stored []byte) {
	if bytes.Equal(stored, a.written) {
		return
	}
	h := history{replicated: a.replicated}
	if json.Unmarshal(stored, &h) == nil && h.Revision > a.Revision {
		a.history = h
	}
}

// update changes the history, in one step for all who share the store, and tells those who wait. The caller holds a.mu.
func (a *account) update(store proxylogin.Store, change func()) {
	apply := sync.OnceFunc(func() {
		a.expire()
		change()
		a.Revision = max(a.Revision+1, time.Now().UnixNano())
	})
	if store != nil {
		store.Update(a.id, func(stored []byte) []byte {
			a.load(stored)
			apply()
			a.written, _ = json.Marshal(&a.history) // It is plain data.
			if spare := len(stored) - len(a.written); spare > 0 && spare <= maxPadding {
				a.written = append(a.written, bytes.Repeat([]byte(" "), spare)...)
			}
			return a.written
		})
		a.synced = time.Now()
	}
	apply()
	for wake := range a.waiting {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
