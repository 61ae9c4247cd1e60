// Package wayout gets Kubernetes operators, CSI drivers and Juju charms through
// a corporate proxy: one correct decision, carried to every client, with the
// reason attached. The code is in its subpackages:
//
//   - [github.com/wayout/wayout/proxy] turns settings into a decision.
//   - [github.com/wayout/wayout/proxy/dialect] writes them for other runtimes.
//   - [github.com/wayout/wayout/proxy/pac] takes routes from a PAC script.
//   - [github.com/wayout/wayout/transport] turns a decision into a connection.
//   - [github.com/wayout/wayout/transport/negotiate] logs in to a proxy with NTLM or Kerberos.
//   - [github.com/wayout/wayout/kube] does that for client-go, and follows the cluster's proxy.
//   - [github.com/wayout/wayout/kube/operand] looks after an operator's pods, objects and conditions.
//   - [github.com/wayout/wayout/credentials] merges a Secret into a cloud config.
//   - [github.com/wayout/wayout/credentials/verify] asks the cloud whether it accepts them.
//   - [github.com/wayout/wayout/wayouttest] proves in a unit test that no client goes around the proxy.
package wayout
