// Package wayouttest gives a test a corporate proxy, to prove that no client in
// a program goes around it. It needs only the standard library and connects only
// to loopback. Each proxy has its own network, so tests can run in parallel.
//
// A test starts a [Proxy], puts its stand-ins behind it with [Proxy.Serve], and
// gives the program their URLs and the proxy's settings. Only the proxy can reach
// those servers. [Proxy.Check] then says whether the right hosts were reached, and
// whether any client tried to go around the proxy.
//
// In a program that is partly ported, [Options.SetEnvironment] lets the clients
// pass that follow the environment's variables, as http.DefaultClient does.
//
// As in net/http/httptest, no function takes a *testing.T, and one that cannot
// listen or is misused panics.
//
// # Limits
//
// It is no firewall. A client with a host written into it, such as sts.amazonaws.com,
// goes there unseen unless it uses the proxy, its variables or [Proxy.Dial]. Point
// every endpoint at a [Server]'s URL. Java exempts that address from its proxy by
// default, so give a Java child https://name.
//
// The proxy speaks plain HTTP with a Basic login: no NTLM, Kerberos, SOCKS or PAC.
// [Options.Intercept] changes only the certificate. The package is tested only on Linux.
package wayouttest
