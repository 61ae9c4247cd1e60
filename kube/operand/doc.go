// Package operand looks after what an operator owns: it passes the proxy to
// pods, applies and deletes objects without touching another writer's, and
// turns errors into conditions.
//
// docs/guide/operator.md walks through an operator that uses it, and
// docs/reference/kubernetes.md has the labels, the stored names and the limits.
//
// # Injection
//
// Pods do not inherit an operator's proxy. Injection adds it, and the extra CAs, to a
// pod template. What is secret goes into a companion Secret, which must be written
// before the workload. Choose the call by how you write objects:
//
//   - With this package's [Client], call [Client.Inject] and then [Client.Apply].
//   - With controller-runtime's CreateOrUpdate, call [Inject] at the end of the mutate
//     function, and [Injection.UpdateCompanion] in that of the Secret.
//   - With apply configurations, call [InjectConfiguration].
//
// examples/operator/ownclient has the last two. A mutate function that builds its template
// afresh drops the API server's defaults, so CreateOrUpdate then sends an update each
// time, with or without injection. That restarts nothing.
//
// # What a container gets
//
// It gets http_proxy, https_proxy and no_proxy in both letter cases, before its own
// variables. They name the relay, if [InjectOptions.Relay] is set, and otherwise the proxy.
// A URL with a login comes by secretKeyRef. The list always has loopback, the API server,
// .svc, .cluster.local, the pod's name, address and hostAliases, its node's address, and the
// clouds' metadata addresses. Without the relay it has the rules' entries too.
// [CAEverywhere] lists the variables for CAs.
//
// A container's own settings win:
//
//   - Its NO_PROXY, in either case, is joined to the list, and "*" turns the proxy off.
//   - Any other variable stays, even an empty one, and is injected in neither case. An
//     injected variable that someone edits becomes theirs.
//   - If it has envFrom, the companion comes first there, so each later source wins, name
//     by name. Set a proxy there in both cases.
//
// # Java
//
// Java takes the route and the CAs as options. They stand between -Dwayout.begin and
// -Dwayout.end, before the container's own, which win.
//
// They go in JAVA_TOOL_OPTIONS if the template has that variable, even empty, or if the
// options name [CAEverywhere] or [dialect.Java]. That hides the image's variable. Java 8 then
// gets all of them, with as much of the list as fits 1,023 bytes. It gets the same by
// _JAVA_OPTIONS if the image's name shows Java 8.
//
// Otherwise they go in JDK_JAVA_OPTIONS, and the route in _JAVA_OPTIONS. Java 8 then gets
// no CAs, and without the relay it gets the route only if the whole list fits.
//
// # Ownership and conditions
//
// A [Client] writes as one [Owner]. [SetConditions] turns each feature's latest error into
// status conditions. Package operandtest gives unit tests a Client with no API server.
package operand
