package kube

import (
	"net/http"
	"reflect"
	"sync/atomic"
)

// poolSize returns how many transports one of client-go's rotation wrappers
// spreads requests over. From v0.38, a config's MinConnectionPoolSize makes that
// more than one. The pool's type is not exported, so it is known by its field.
func poolSize(wrapper http.RoundTripper) int {
	if v := reflect.Indirect(reflect.ValueOf(wrapper)); v.Kind() == reflect.Struct {
		if members := v.FieldByName("members"); members.Kind() == reflect.Slice {
			return members.Len()
		}
	}
	return 1
}

// A pooledTransport takes the place of client-go's connection pool. Its members
// share no connection, and get requests in turn.
type pooledTransport struct {
	members []*clientTransport
	turn    atomic.Uint64
}

func (f *transportFactory) newPooledTransport(base *http.Transport, original http.RoundTripper, size int) *pooledTransport {
	p := new(pooledTransport)
	for i := range size {
		member := f.newClientTransport(base, original)
		member.baseKey.member = i
		p.members = append(p.members, member)
	}
	return p
}

func (p *pooledTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return p.members[p.turn.Add(1)%uint64(len(p.members))].RoundTrip(req)
}

// WrappedRoundTripper lets client-go find the TLS settings and the dialer, which
// all members have in common.
func (p *pooledTransport) WrappedRoundTripper() http.RoundTripper { return p.members[0] }

func (p *pooledTransport) CloseIdleConnections() {
	for _, member := range p.members {
		member.CloseIdleConnections()
	}
}
