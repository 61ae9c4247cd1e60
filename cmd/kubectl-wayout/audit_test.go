package main

import (
	"fmt"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wayout/wayout/internal/test/kubeapi"
)

// apiserver FILE [FORBIDDEN...] serves a manifest's objects, and sets $KUBECONFIG.
func init() {
	scriptCommands["apiserver"] = func(ts *testscript.TestScript, _ bool, args []string) {
		api, err := kubeapi.New(ts.ReadFile(args[0]), args[1:]...)
		ts.Check(err)
		server := httptest.NewServer(api)
		ts.Defer(server.Close)
		const kubeconfig = `{kind: Config, apiVersion: v1, current-context: test,
clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test, namespace: shop}}]}`
		ts.Check(os.WriteFile(ts.MkAbs("kubeconfig"), fmt.Appendf([]byte("---\n"), kubeconfig, server.URL), 0o600))
		ts.Setenv("KUBECONFIG", ts.MkAbs("kubeconfig"))
	}
}
