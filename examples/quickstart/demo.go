package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// environ is what the pod would have. Nobody listed the API server.
var environ = []string{
	"HTTPS_PROXY=http://app:hunter2@" + proxyAddr,
	"NO_PROXY=.svc,.cluster.local",
	"KUBERNETES_SERVICE_HOST=10.96.0.1",
	"KUBERNETES_SERVICE_PORT=443",
}

func demo(ctx context.Context, out io.Writer) error {
	s := newSite()
	defer s.close()

	settings := proxy.FromEnviron(environ)
	fmt.Fprintf(out, "Settings\n  %v\n", settings)

	// The clients as people write them. The first takes its proxy from the
	// settings; the second has lost it by making a transport for its CA.
	config := &rest.Config{Host: "https://" + apiServer, Dial: s.dial, TLSClientConfig: rest.TLSClientConfig{CAData: s.clusterCA(), ServerName: "example.com"}}
	plain := rest.CopyConfig(config)
	plain.Proxy = stockProxy(settings)
	custom := &http.Transport{DialContext: s.dial, TLSClientConfig: &tls.Config{RootCAs: s.cloudCA()}}

	fmt.Fprintln(out, "\nWithout wayout")
	if try(ctx, out, plain, custom) != 0 {
		return errors.New("a plain client got through")
	}

	rules, err := settings.Compile()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\nDecisions")
	for _, host := range []string{apiServer, cloud} {
		fmt.Fprintf(out, "  %s: %v\n", host, rules.Route(&url.URL{Scheme: "https", Host: host}))
	}

	router := proxy.NewRouter(rules)
	config, err = kube.Configure(config, router, kube.Options{Component: "quickstart"})
	if err != nil {
		return err
	}
	routed, err := transport.Wrap(custom, router, transport.Options{})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\nWith wayout")
	if try(ctx, out, config, routed) != 2 {
		return errors.New("a client failed")
	}

	merged, err := credentials.Merge(ctx, credentials.Azure(credentials.AzureOptions{}),
		[]byte(`{"cloud": "AzurePublicCloud", "location": "westeurope"}`),
		credentials.Map(map[string][]byte{"azure_client_id": []byte("my-client"), "azure_client_secret": []byte("hunter3")}))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nCloud config, with the Secret merged in\n%s\n", merged.Redacted())
	return nil
}

// stockProxy is http.ProxyFromEnvironment, for these settings.
func stockProxy(c proxy.Config) func(*http.Request) (*url.URL, error) {
	stock := (&httpproxy.Config{HTTPSProxy: c.HTTPSProxy, NoProxy: c.NoProxy}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return stock(r.URL) }
}

// try calls the API server and the cloud, and returns how many answered.
func try(ctx context.Context, out io.Writer, config *rest.Config, rt http.RoundTripper) (answered int) {
	if names, err := namespaces(ctx, config); err != nil {
		fmt.Fprintln(out, "  API server: FAILED:", err)
	} else {
		fmt.Fprintln(out, "  API server: namespaces", names)
		answered++
	}
	if resp, err := (&http.Client{Transport: rt}).Get("https://" + cloud); err != nil {
		fmt.Fprintln(out, "  cloud: FAILED:", err)
	} else {
		resp.Body.Close()
		fmt.Fprintln(out, "  cloud:", resp.Status)
		answered++
	}
	return answered
}
