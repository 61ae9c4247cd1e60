package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// baseOf returns a private copy of rt's settings.
func baseOf(rt http.RoundTripper) (*http.Transport, error) {
	if rt == nil {
		rt = http.DefaultTransport
	}
	if ours, ok := rt.(*Transport); ok && ours != nil {
		return ours.base, nil
	}
	t, ok := rt.(*http.Transport)
	if !ok || t == nil {
		return nil, fmt.Errorf("cannot reach an *http.Transport inside %T without changing or dropping it; "+
			"call Wrap on the *http.Transport first, and put other wrappers around the result", rt)
	}
	if t.DialTLSContext != nil || t.DialTLS != nil { //nolint:staticcheck // deprecated, but still honoured by net/http
		return nil, errors.New("the transport has its own DialTLSContext, which would go around the proxy; " +
			"use DialContext and TLSClientConfig in its place")
	}
	return copySettings(t), nil
}

// copySettings stands in for [http.Transport.Clone], which sets up HTTP/2 on
// the original and, through TLSNextProto, can share its HTTP/2 connections.
// The copy has no proxy, and an HTTP/2 pool of its own that sends pings.
func copySettings(t *http.Transport) *http.Transport {
	var h2 http.HTTP2Config
	if t.HTTP2 != nil {
		h2 = *t.HTTP2
	}
	if h2.SendPingTimeout == 0 {
		h2.SendPingTimeout = 30 * time.Second // and 15 s for the answer, by default
	}
	return &http.Transport{
		DialContext:            dialerOf(t),
		Protocols:              protocolsOf(t),
		HTTP2:                  &h2,
		TLSClientConfig:        t.TLSClientConfig.Clone(),
		ProxyConnectHeader:     t.ProxyConnectHeader.Clone(),
		GetProxyConnectHeader:  t.GetProxyConnectHeader,
		OnProxyConnectResponse: t.OnProxyConnectResponse,
		TLSHandshakeTimeout:    t.TLSHandshakeTimeout,
		DisableKeepAlives:      t.DisableKeepAlives,
		DisableCompression:     t.DisableCompression,
		MaxIdleConns:           t.MaxIdleConns,
		MaxIdleConnsPerHost:    t.MaxIdleConnsPerHost,
		MaxConnsPerHost:        t.MaxConnsPerHost,
		IdleConnTimeout:        t.IdleConnTimeout,
		ResponseHeaderTimeout:  t.ResponseHeaderTimeout,
		ExpectContinueTimeout:  t.ExpectContinueTimeout,
		MaxResponseHeaderBytes: t.MaxResponseHeaderBytes,
		WriteBufferSize:        t.WriteBufferSize,
		ReadBufferSize:         t.ReadBufferSize,
	}
}

// dialerOf returns the function that net/http would dial with for t.
func dialerOf(t *http.Transport) func(ctx context.Context, network, addr string) (net.Conn, error) {
	switch dial := t.Dial; { //nolint:staticcheck // deprecated, but still honoured by net/http
	case t.DialContext != nil:
		return t.DialContext
	case dial != nil:
		return func(_ context.Context, network, addr string) (net.Conn, error) { return dial(network, addr) }
	}
	return (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext
}

// protocolsOf returns the protocols that net/http would use for t.
func protocolsOf(t *http.Transport) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(true)
	switch {
	case t.Protocols != nil:
		p = *t.Protocols
	case t.TLSNextProto != nil:
		p.SetHTTP2(t.TLSNextProto["h2"] != nil)
	default:
		//nolint:staticcheck // as above
		p.SetHTTP2(t.ForceAttemptHTTP2 || t.TLSClientConfig == nil && t.DialContext == nil && t.Dial == nil)
	}
	return &p
}
