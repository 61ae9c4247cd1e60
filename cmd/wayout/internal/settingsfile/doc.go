// Package settingsfile reads proxy settings from a file that someone saved: an
// env file, a systemd unit, /proc/PID/environ, the output of juju model-config,
// an OpenShift Proxy object, a pod manifest, or YAML or JSON that keeps them
// under keys, such as a ConfigMap.
//
// It runs nothing and reads nothing but its input. Errors and notes give lines
// and names but never a value, since any value may hold a password.
//
// A file is UTF-8, or UTF-16 with a byte-order mark. CRLF, colour codes, a margin,
// a Markdown fence, and a prompt or command above the output make no difference.
// The limits are 4 MiB for the file, 8 MiB with YAML aliases written out, 100
// levels of YAML or JSON, and 64 MiB copied by references.
//
// # Env files
//
// Shells, dotenv and Docker read some lines differently, so a mixture is accepted:
//
//   - Quotes, escapes, continuations, comments, export, declare -x, unset and +=
//     work as in a shell. A plain assignment counts as exported.
//   - $A, ${A}, ${A:-x} and ${A:+x} refer to earlier lines.
//   - An unquoted "NO_PROXY=a, b;c" is read whole, and "NAME = value" as in dotenv.
//   - Other commands are skipped with a note, unless they name a proxy variable or
//     are not valid bash or zsh, which is an error.
//   - Setting a proxy variable in a condition, loop or function is an error. So is
//     a stray line after one, which may be a wrapped value.
//
// The output of env, known by the command above it or by variables such as SHLVL,
// is taken literally. In /proc/PID/environ the first of two values counts.
//
// /etc/environment, known by its path or Ubuntu's PATH line, is read as pam_env
// reads it: $ is not expanded, and any # ends the line. SUSE's /etc/sysconfig/proxy
// gives a proxy only after PROXY_ENABLED="yes". k3s and RKE2 give
// CONTAINERD_HTTP_PROXY and its kin to containerd alone, so those count only if
// the file has no ordinary proxy; otherwise each difference is a finding.
//
// # systemd
//
// Variables come from Environment= under [Service], or DefaultEnvironment= under
// [Manager]. An empty one clears those before it, and UnsetEnvironment= applies
// last. $ is literal and %% is %. A single %, as in %40, loses the variable, and an
// unknown escape loses the rest of the line.
//
// One Environment= line with no section is taken for the output of systemctl show,
// which has no specifiers left, unless its quotes or its path show a drop-in. An
// [unprintable] in it is an error, unless a proxy and NO_PROXY are both shown.
//
// # Settings under keys
//
// A ConfigMap or Secret with no workload beside it gives data and stringData, and
// two spellings of a key with different values are an error. install-config.yaml
// gives proxy, to whose list the installer adds .svc, .cluster.local, api-int and
// the file's networks. Docker's config.json gives proxies.default, and daemon.json
// proxies. Those three take only their own spellings, so another is a finding, or
// in daemon.json an error, since dockerd would not start.
//
// # Pods, OpenShift and Juju
//
// A container's variables follow the kubelet's rules: envFrom precedes env, the
// last of a name wins, $(NAME) refers to an earlier one, and $$ is $. All
// containers with proxy settings must agree, init containers included.
//
// An OpenShift Proxy gives its status, or else its spec, which lacks the cluster's
// own networks.
//
// A Juju model gives what a hook gets. The juju-* settings become JUJU_CHARM_*,
// even when empty. The legacy ones become the ordinary variables, in both cases,
// if one of their proxies is set. apt-* and snap-* are ignored. The output of
// model-defaults is refused, since a model may override it.
package settingsfile
