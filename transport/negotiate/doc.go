// Package negotiate logs in to the proxies of Windows domains, with NTLMv2 or
// Kerberos, and to others with Basic. A program that does not import it links neither.
//
// Put the result of [New] in [transport.Options]. The user name and password
// come from where the transport finds them: the proxy's URL, ProxyAuth or
// ProxyAuthFile. A name such as DOMAIN\user or user@domain marks a domain
// account, whose password is sent as Basic only if the proxy offers nothing
// better. With [Auto], no proxy is shown a password that it has not asked for.
// Share one [Login] between all of a program's transports, so that they share
// its tickets and what it knows of each proxy.
//
// docs/reference/logins.md has the order of the schemes, the guard against
// lock-out, and where a Kerberos ticket comes from.
//
// # Kerberos
//
// Kerberos is off until [Options.KerberosEnv] is set. The include and includedir
// lines of krb5.conf are followed. A file may have 4 MiB, and includes and braces
// may nest eight deep.
//
// A realm's KDCs are those under [realms], or else those of its SRV records, unless
// dns_lookup_kdc is off. A KDC is asked over TCP, or over UDP if it refuses that.
// Its clock is used in place of this machine's, unless kdc_timesync is off.
//
// Only the ticket-granting ticket is taken from a cache. A ticket is replaced shortly
// before its end, and the old one serves until then if the KDC is away. If the KDC does
// not know the proxy's name, the host's canonical name in DNS is tried, unless
// dns_canonicalize_hostname is off. There is no reverse look-up.
//
// # The user's realm
//
// A KDC gets a proof of the password that can be guessed at offline, and the
// default_realm of a stock krb5.conf belongs to strangers. So a name and its password go
// only to a realm that the user has named, or that is the proxy's. Otherwise no KDC is
// asked, and NTLM is tried.
//
//   - alice@CORP.EXAMPLE is in the realm that it names.
//   - CORP\alice is in the realm of krb5.conf whose first label is CORP. A distribution's
//     sample, such as CS.CMU.EDU, counts only for a proxy of its own.
//   - alice is in default_realm, if that is under one registered domain with the proxy's
//     name, canonical name, service name or realm. Otherwise the realm is the proxy's,
//     from [domain_realm] or the service name.
//   - alice@mail.example, where that domain has no KDC, uses a ticket or keytab of alice
//     if there is one. Otherwise the whole name is sent as by kinit -E: to default_realm
//     if that is under the mail domain, or else to the realm for alice.
//
// SRV records, canonical names and the referral of such a name are tested only against stand-ins.
//
// # Plain http
//
// A request for an http URL has no tunnel to log in for, which brings some limits.
//
//   - NTLM needs each 407 to state its length, and an HTTP/1.0 proxy to answer with
//     "Connection: keep-alive".
//   - If the request has a body, NTLM's first step is a HEAD request, which reaches the
//     origin if the target needs no login.
//   - A body of unknown length, or over 64 KiB, waits up to a second for "100 Continue"
//     while a login is in doubt. If the proxy takes more than 1 MiB and only then asks for
//     a login, a request without GetBody fails, and the error says to send it again.
package negotiate
