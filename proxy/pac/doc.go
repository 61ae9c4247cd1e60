// Package pac runs a proxy auto-config (PAC) script, as a source of routes for
// package transport. It is the only package that links a JavaScript engine.
// docs/reference/logins.md says how the script's answer is followed.
//
// # What a script sees
//
// The text may be UTF-8, or UTF-16 with a byte-order mark. FindProxyForURL gets the host
// in lower case, and the path and query of a plain http request only. A tunnel or a raw
// dial is https://host:port/, without the port if that is 443. FindProxyForURLEx is called
// only if there is no FindProxyForURL, which is the one that Chrome calls.
//
// A script has the standard helper functions, and Microsoft's for IPv6, such as
// dnsResolveEx. They throw where a browser's do, as for a missing argument.
//
//   - isResolvable, dnsResolve and isInNet know IPv4 only.
//   - myIpAddress is the IPv4 address of the default route, or else of a route to a private
//     network, or else of a running interface. No packet is sent to find it.
//   - shExpMatch also takes [0-9] and (a|b), and every host is in the domain "".
//   - weekdayRange, dateRange and timeRange use local time, unless the last argument is "GMT".
//   - alert does nothing.
//
// The old forms that browsers keep work too, such as RegExp.$1, a function declared in a
// block, 08, getYear and <!-- as a comment. A script has no access to files, or to the
// network beyond name look-ups. It also lacks eval, Function, JSON, Reflect, Proxy,
// Promise, BigInt, typed arrays and Array.prototype.flat. Several copies of it may run, so
// it cannot count on a variable that an earlier call set.
//
// An answer is reused only while another run would give the same: for the same URL, or
// the same host if the script never reads the URL, and until a look-up expires or, after
// timeRange and its kin, the second ends. A call that uses Date or Math.random runs each
// time, as does every call of a script that may keep state.
//
// # Look-ups
//
// A name's addresses, or its lack of any, are kept for 30 seconds, and the machine's own
// for one. A look-up outside the script's functions is made again when it expires. Slow
// DNS never holds up a call that needs no look-up.
//
// Behind a proxy, outside names often get no answer at all. So after 2 seconds the script
// goes on as if the name had no address, unless it had one last time. The look-up itself
// goes on for up to 8 seconds, and later calls get its answer. If the script then returns
// DIRECT first, it is asked again once the look-up has ended, so that slow DNS takes no
// traffic around the proxy.
//
// # Limits
//
// The limits stop mistakes. They are no sandbox for a hostile script, which could send
// your traffic anywhere in any case. A call that passes one fails that request alone:
//
//   - 2 seconds of running, or 10 with look-ups, and as long again if it is asked again;
//   - 1,000 nested calls;
//   - 64 MiB of new memory, twice in a row, since Go counts only the whole process's;
//   - 1,048,576 elements in an array given to a built-in function, or entries that a
//     regular expression keeps for backtracking;
//   - a result of 4,096 characters.
//
// A script that passes one of these is refused when it is read, which keeps the cost of
// reading in step with its size:
//
//   - 1 MiB of text;
//   - 600,000 words and signs, where a label counts as 50, an arrow as 100 and yield as 60,000;
//   - 1,000 levels of nesting, or 3 of arrow functions in one another's parameters;
//   - 50,000 operators or "else if"s in a row;
//   - 1,048,576 of return, break and continue, each counted once for every level around it;
//   - about 1,048,576 characters of regular expressions, with a count such as a{100}
//     spelled out, and 40 for a group.
package pac
