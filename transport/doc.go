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
//
// Plain http is handed to an HTTP proxy, while https and upgrades use a CONNECT
// tunnel. A request goes to its URL's host by every route: unlike net/http, a
// Transport never asks a proxy for the host in Request.Host. Under both socks5 and
// socks5h the proxy resolves the name, as in net/http. A cancelled context ends any
// stage at once, and closes its socket.
//
// For a library that takes no RoundTripper, see [Transport.HTTPTransport],
// [Transport.DialContext] and [Transport.TLSConfig].
//
// # Limits
//
// A proxy that intercepts TLS passes no client certificate. Squid then by default
// passes no upgrade either, so Kubernetes' exec and port-forward fail. Such a proxy's
// refusals arrive as ordinary responses, as does any refusal of plain http but 407.
//
// Some failures are not an [*Error]. A body that ends early gives the bare
// io.ErrUnexpectedEOF, which callers compare with ==. An HTTP/2 body that is cut off
// by a stream reset or an unanswered ping gives net/http's own error. An http.Client
// whose own Timeout ends keeps only the error's text.
package transport
