// Package lab gives tests the running lab that README.md describes. It is a
// module of its own, so that what the tests import never reaches a user's go.mod.
//
//	l := lab.Join(t)
//	ns := l.Namespace()                             // starts the node; removed at the test's end
//	pod := ns.Start(lab.Template(l.ClientsImage())) // or ns.Run, or ns.AwaitDeployment
//	out, err := pod.Exec("curl", "-x", l.Get("SQUID"), "http://outside.test/")
//
// A test that changes nothing outside its namespace can call t.Parallel. One that
// changes a password or a key makes a user of its own, with [Lab.Kadmin] or
// [Lab.SetSquidPassword]. There is no internet, so download Go modules first.
//
// Debian's curl, wget, git, java, ssh, sshd, kinit, cntlm and pactester are
// installed, and /usr/bin/python3 has httpx, requests, kubernetes and pip.
//
// # The node
//
// The node is at 10.0.0.2, and pods get 10.244.0.0/24. Every image runs as user 65532,
// and resource limits are not enforced. Its components log in as "admin", so filter
// the audit log by user agent.
//
// In pods/shop_test.go, 11 clients call 9 targets, and expectCalls takes the exact set
// that should fail. A new client goes in pods/testdata/clients and in everyClient.
//
// # Files
//
// [Lab.Path] finds these in $LAB_DIR. Labs in different directories can run side by side.
//
//	env                 the LAB_* settings of Lab.Get: addresses, proxies, logins and tools
//	kubeconfig-direct   admin access at 10.0.0.1
//	kubeconfig-remote   the same at api.remote.test
//	cluster-ca.crt      the CA of the API server
//	lab-ca.crt          the CA of outside.test, keystone.test and the TLS proxy
//	bump-ca.crt         the CA of everything seen through an intercepting port
//	access.log          Squid's log; a tunnel is logged when it closes
//	domain-access.log   the same for the domain's two Squids
//	audit.log           the API server's audit log
//	logs, conf, pids    each server's output, configuration and process id
//
// Keystone's user is admin of its project, in the domain Default and the region
// RegionOne. The catalogue starts with the identity service alone.
package lab
