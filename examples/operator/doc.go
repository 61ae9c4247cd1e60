// Operator runs the example CSI driver, one for each ShareDriver, on a cluster whose
// cloud may be behind a proxy. It follows the cluster's proxy and CAs, checks that the
// cloud offers file shares, gives the driver the relay, and puts back what is deleted or
// edited. Both log in to the proxy by Basic or NTLM. docs/guide/operator.md deploys it.
//
// The lines to copy are marked "wayout":
//
//	main.go            the Egress, the owner's client and the relay
//	reconcile.go       injection, apply and conditions; an idle pass sends no request
//	route.go, watch.go a proxy for one resource, whose Secret reconciles that resource alone
//	account.go         keeping the last good credentials
//	cloud.go           checking credentials with Keystone, without locking the account
//	reconcile_test.go  a unit test that fails if a client goes around the proxy
//	ownclient          injection for an operator that keeps its own client
//
// A ShareDriver's driver is named NAME.wayout.example. The driver's deploy/storage.yaml
// is for the one named "shares"; copy it for another. The pods name no user, so that
// OpenShift can assign one. Elsewhere each image needs a numeric user other than root,
// and the driver and the provisioner need the same one, since they share a socket.
//
// # A proxy for one cloud
//
// A ShareDriver's spec.proxySecret names a Secret with address, username, password, noProxy
// or ca.crt. What it leaves out is the cluster's. The driver takes the same route as the
// operator, so that the operator's check holds for both. While the Secret is missing or
// invalid, the driver is left as it is and the condition SharesReady says why.
//
// # States
//
// The driver mounts NAME-account, the operator's copy of the last config and credentials
// that the cloud accepted. So a mistyped password restarts no pod, and a pod that starts
// later still logs in, whether or not the operator has restarted.
//
//   - If the cloud works, SharesReady and SharesEstablished are True. The driver is deployed,
//     and new credentials restart it. The cloud is asked again after 10 minutes.
//   - If it has no sharev2 service, SharesDisabled is True and the driver is removed.
//     The cloud is asked again after 10 minutes.
//   - If it has never been reachable, SharesDisabled is True and no driver is deployed.
//     The cloud is asked again after a minute.
//   - If it worked and is now out of reach, SharesDegraded is True, as Unreachable. The driver
//     keeps the last good credentials, and the cloud is asked again after a minute.
//   - If it rejects the credentials, SharesDegraded is True, as Rejected. The driver keeps any
//     last good ones, and the cloud is asked again after 1, 4, 16, then every 30 minutes.
//
// SharesDegraded and Degraded wait for --grace. Shares are optional, so Available stays True
// and an installation is never blocked. The cloud is also asked as the operator starts, and
// at once when the config or the credentials change. A new proxy does the same, unless the
// credentials were rejected.
//
// # Limits
//
// A client certificate in proxySecret serves the operator alone. Before Kubernetes 1.29 the
// driver has no relay, and so no NTLM. There is one replica, with no leader election, metrics
// or health port. The lab that tests it adds OpenShift's objects to plain Kubernetes, and has
// a stand-in for the provisioner.
package main
