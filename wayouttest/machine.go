package wayouttest

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"sync"
)

// madeUpHosts is a NO_PROXY list that covers every Server.
var madeUpHosts = ".test," + thisHost + "," + apiServer.Addr().String()

// avoidMachineProxy keeps a client that was built without the test's settings
// away from the real proxy of the machine that runs the test, where Check would miss it.
func avoidMachineProxy() {
	loadNetHTTPSettings()
	for _, target := range []*url.URL{
		{Scheme: "https", Host: thisHost},
		{Scheme: "https", Host: "any.test"},
		{Scheme: "http", Host: "any.test"},
		{Scheme: "https", Host: apiServer.String()},
	} {
		// An error means that net/http would send nothing.
		via, _ := http.ProxyFromEnvironment(&http.Request{URL: target})
		if via != nil && !runningDispatcher().isAt(via) {
			panic("wayouttest: net/http has already read this machine's proxy settings, and would send the test's hosts to that proxy; " +
				"add " + madeUpHosts + " to NO_PROXY, or call NewProxy(Options{}).Close() in TestMain")
		}
	}
}

// loadNetHTTPSettings makes net/http read the environment, if it has not yet, while
// NO_PROXY also lists the made-up hosts. It leaves the environment as it was.
var loadNetHTTPSettings = sync.OnceFunc(func() {
	if cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"), os.Getenv("HTTP_PROXY"), os.Getenv("http_proxy")) != "" {
		list := cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy")) + "," + madeUpHosts
		defer setVariable("NO_PROXY", list)()
		defer setVariable("no_proxy", list)()
	}
	_, _ = http.ProxyFromEnvironment(&http.Request{URL: new(url.URL)})
})

// setVariable sets a variable, and returns a function that undoes it. A failure
// shows when the caller asks net/http for a route.
func setVariable(name, value string) (restore func()) {
	old, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, value)
	return func() {
		if wasSet {
			_ = os.Setenv(name, old)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}
