package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

const (
	cloud         = "cloud.test"
	namespaceList = `{"kind":"NamespaceList","apiVersion":"v1",` +
		`"items":[{"metadata":{"name":"default"}},{"metadata":{"name":"kube-system"}}]}`
)

func demo(ctx context.Context, out io.Writer) error {
	// A company's network as a pod sees it, on loopback. The API server can only
	// be reached directly, and the cloud only through the proxy.
	site := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true})
	defer site.Close()
	api := site.ServeAPI(reply(namespaceList))
	cloudCA := site.Serve(cloud, reply("{}")).CA

	// These are the pod's variables. Nobody listed the API server in NO_PROXY.
	settings := proxy.FromEnviron(site.Environ())
	fmt.Fprintf(out, "Settings\n  %v\n", settings)

	// The clients as people write them. The first takes its proxy from the
	// settings; the second has lost it by making a transport for its CA.
	config := &rest.Config{Host: api.URL, Dial: site.Dial, TLSClientConfig: rest.TLSClientConfig{CAData: api.CA.PEM}}
	plain := rest.CopyConfig(config)
	plain.Proxy = stockProxy(settings)
	custom := &http.Transport{DialContext: site.Dial, TLSClientConfig: &tls.Config{RootCAs: cloudCA.Pool}}

	fmt.Fprintln(out, "\nWithout wayout")
	if try(ctx, out, plain, custom) != 0 {
		return errors.New("a plain client got through")
	}

	rules, err := settings.Compile()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\nDecisions")
	for _, host := range []string{strings.TrimPrefix(api.URL, "https://"), cloud} {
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

// reply answers every request with the same JSON.
func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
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
