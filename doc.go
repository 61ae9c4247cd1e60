// Package wayout gets Kubernetes operators, CSI drivers and Juju charms through
// a corporate proxy: one correct decision, carried to every client, with the
// reason attached. The code is in its subpackages:
//
//   - [github.com/wayout/wayout/proxy] turns settings into a decision.
//   - [github.com/wayout/wayout/transport] turns a decision into a connection.
//   - [github.com/wayout/wayout/kube] does that for client-go.
//   - [github.com/wayout/wayout/credentials] merges a Secret into a cloud config.
package wayout
