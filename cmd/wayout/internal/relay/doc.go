// Package relay is an HTTP proxy that carries each request by the route that
// wayout chooses, for a program whose own client would choose another, or cannot
// log in. [Start] runs one for a child process, and [Listen] one as a service.
//
// # Tunnels
//
// CONNECT opens a tunnel, with half-close. It takes the https route unless the
// client used http_proxy, as Node does for http:// URLs; the user name in the
// relay's URL tells them apart. Without that name, port 80 takes the http route.
//
// Most proxies refuse a tunnel for plain HTTP, so the relay accepts one itself and
// hands the proxy the requests in it. It does so for ports 80, 8000 and 8080, and,
// from Node's fetch or by http_proxy, for a port from 1024 up that does not end in
// 443. Any other protocol in it gets a real tunnel, after 0.2 s if the server
// speaks first. A request that the proxy refuses with 403, 405 or 501 is sent
// again in a tunnel, unless its body is chunked or past 256 KiB.
//
// A reset crosses the relay as a reset, and an answer that breaks off never looks
// whole. The first client to answer a certificate with a TLS alert gets a hint
// about trust. One that just hangs up, as Node and curl 8.23 do, gets none.
//
// # Plain HTTP
//
// Requests stream both ways, with their Host header, trailers, reason phrase and
// exact query. The relay removes hop-by-hop headers and its own credential, and
// adds no Via or X-Forwarded-*. An Upgrade such as WebSocket is passed on, by
// CONNECT if the route has a proxy; an offer of h2c is dropped. For GET https://,
// as BusyBox's wget sends, the relay makes and verifies the TLS connection. It
// speaks no FTP, but hands an ftp:// URL to the http route's proxy, with the login.
//
// The relay's own answers have the header Wayout-Stage, with the stage that failed
// or "relay". A proxy's refusal of a plain request, other than 407, is passed on.
//
//	400  the request is not valid HTTP/1, or lacks a whole URL
//	403  the real proxy refused the tunnel
//	407  the relay's password is missing; some clients always try that first
//	431  the headers are over 1 MiB or 2,000 lines
//	502  anything else, including the real proxy's 407
//	503  the relay has run out of file descriptors
//	504  a time limit passed, or the real proxy answered 504
//
// # Clients that leave
//
// A client that half-closes still gets its answer, and an upload is delivered even
// if its sender leaves at once. Any other request whose client has left has 2 s to
// be connected. Pipelined requests whose client has left may not be sent, and any
// but a GET or HEAD then counts as a cut upload. An upload goes on after an early
// 2xx, except through an https:// proxy, where it counts as cut.
//
// When the child ends, a client that is still running gets 0.2 s, or 2 s where
// the system does not show that it is. Then its tunnels are reset.
//
// # Who may use a child's relay
//
// On Linux the relay asks the kernel who made a client's socket, and admits its
// own user without the password, since some clients send a proxy none. The
// password is needed by any other user, root included; where the kernel does not
// say, as without NETLINK_SOCK_DIAG; and where the relay runs as nobody (65534) in
// a user namespace, which may stand for several users. The kernel forgets a closed
// socket's maker, so a client that sends no password and closes at once may be
// refused. Unless it only fetched, that counts as a cut upload.
//
// # Limits
//
// Connections that may be of no use get a share of the hard limit on open files,
// or of 8192 if that is lower. At a limit, the one that has been silent longest goes.
//
//   - Those with no admitted request get a half. They end after 10 s, or 32 KiB of
//     headers without the password.
//   - Tunnels whose client has left or half-closed get an eighth. They are reset
//     after 30 s of silence, unless Linux shows that the client is still there.
//
// If nothing reads its messages, the relay holds 256 KiB, and counts those it drops.
package relay
