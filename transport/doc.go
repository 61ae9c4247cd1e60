// Package transport carries a routing decision to a connection.
//
// [New] gives an [http.RoundTripper] and a dialer that follow a
// [proxy.Router], through HTTP, HTTPS and SOCKS5 proxies, and trust extra CAs
// on top of the system's. [Wrap] does the same with the settings of a
// transport that the caller already has. Every failure is an [*Error] that
// names the route, the stage and the likely fix. A failed proxy never falls
// back to a direct connection, unless [Options.PAC] lists one.
//
// Rules and files are rechecked on use, so there is nothing to start or close.
package transport
