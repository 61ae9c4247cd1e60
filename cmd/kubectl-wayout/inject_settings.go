package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/cmd/internal/execrecord"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/inject"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/fault"
	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport/negotiate"
)

// settings returns what to inject: the cluster's settings or the environment's, and the CAs of --trust.
func (f injectFlags) settings(ctx context.Context, k kubeconfig, options *inject.Options) (settings cluster.Settings, err error) {
	var config proxy.Config
	if f.fromCluster {
		if settings, err = f.readCluster(ctx, k, options); err != nil {
			return settings, err
		}
		config = settings.Rules.Config()
	} else {
		settings.NativeSidecars = true // --image says so
		if config, err = f.environment(); err != nil {
			return settings, err
		}
	}
	for _, path := range f.trust {
		bundle, err := trust.OpenCAs(path)
		if err != nil {
			return settings, fmt.Errorf("--trust: %w", err)
		}
		for _, note := range bundle.Notes() {
			printWarning(path + ": " + note)
		}
		config.TrustedCA = slices.Concat(config.TrustedCA, []byte("\n"), truststore.PEM(bundle.Certs))
	}
	if settings.Rules, err = config.Compile(); err != nil {
		return settings, err
	}
	if via := loopbackProxy(settings.Rules); via != nil {
		advice := "set HTTPS_PROXY and HTTP_PROXY to the proxy that it forwards to, or give --from-cluster"
		if f.fromCluster {
			advice = "put an address that pods can reach in the cluster's settings"
		}
		return settings, fmt.Errorf("the proxy %s is on loopback, as the relay of wayout exec or serve is, "+
			"and in a pod that address is the pod's own; %s", via.Host, advice)
	}
	return settings, nil
}

// plan returns what the settings give a pod. To have none is an error, since Helm
// hides warnings, and would roll out pods that have lost their proxy.
func (f injectFlags) plan(settings cluster.Settings) (*engine.Plan, error) {
	relay := settings.Relay(f.image)
	if relay != nil {
		relay.LoginSecret = f.loginSecret
	}
	plan, err := podinject.Plan(settings.Rules, relay)
	if err != nil {
		return nil, err
	}
	switch config := settings.Rules.Config(); {
	case !plan.Empty(), config.HTTPProxy+config.HTTPSProxy+config.AllProxy != "", config.NoProxy == "*":
		return plan, nil
	case f.fromCluster:
		return nil, fmt.Errorf("there is nothing to inject: the cluster has no proxy or private CA "+
			"in the Secret %s/%s or in OpenShift's Proxy/cluster", cluster.Namespace, cluster.SettingsSecret)
	case len(f.trust) > 0:
		return nil, errors.New("there is nothing to inject: --trust has only public roots, and HTTPS_PROXY and HTTP_PROXY are not set")
	default:
		return nil, errors.New("there is nothing to inject: set HTTPS_PROXY or HTTP_PROXY, or give --trust FILE or --from-cluster; " +
			"to take an earlier injection out, set NO_PROXY='*'")
	}
}

// readCluster returns the cluster's settings, and tells options of its Services and namespaces.
func (f injectFlags) readCluster(ctx context.Context, k kubeconfig, options *inject.Options) (cluster.Settings, error) {
	config, err := k.restConfig()
	if err != nil {
		return cluster.Settings{}, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return cluster.Settings{}, err
	}
	settings, err := cluster.ReadSettings(ctx, config, func(err error) { printWarning(fault.Message(err)) })
	if err != nil {
		return cluster.Settings{}, err
	}
	if len(outsideProxies(settings.Rules)) > 0 {
		options.Services, err = visibleServices(ctx, core, options.Namespace)
		if err == nil && settings.Relay(f.image) != nil {
			options.NoRelay, err = namespacesWithoutRelay(ctx, core)
		}
	}
	return *settings, err
}

// visibleServices returns all Services, or if that is forbidden, those of a namespace.
func visibleServices(ctx context.Context, core corev1client.ServicesGetter, namespace string) ([]engine.Service, error) {
	services, err := cluster.ListServices(ctx, core, "")
	if !apierrors.IsForbidden(err) {
		return services, err
	}
	unseen := "the cluster's Services"
	if namespace != "" {
		if services, err = cluster.ListServices(ctx, core, namespace); err == nil {
			unseen = "the Services of other namespaces"
		} else if !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	printWarning("you may not list " + unseen + ", so pods without the relay will send calls to their short names to the proxy")
	return services, nil
}

func namespacesWithoutRelay(ctx context.Context, core corev1client.NamespacesGetter) (names []string, err error) {
	const label = engine.RelayLabel + "=" + engine.RelayDisabled
	list, err := core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: label})
	switch {
	case apierrors.IsForbidden(err):
		printWarning("you may not list the cluster's namespaces, so pods get the relay even in one with the label " + label)
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("listing the cluster's namespaces: %w", err)
	}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}

// environment returns this process's settings, or under wayout exec those that exec was given.
func (f injectFlags) environment() (proxy.Config, error) {
	environ, relayed := outsideExec()
	config := proxy.FromEnviron(environ)
	// These describe where this command runs, such as a pod of a CI cluster.
	config.APIServer, config.CGI = "", false
	if !relayed || slices.Contains(strings.Split(config.NoProxy, ","), "*") {
		return config, nil
	}

	const advice = "; run inject with the real HTTPS_PROXY and HTTP_PROXY, or give --from-cluster"
	const loginAdvice = "; give --image and --login-secret, or --from-cluster"
	scheme, address := negotiate.Scheme(os.Getenv(execrecord.Scheme)), cmp.Or(config.HTTPSProxy, config.HTTPProxy, config.AllProxy)
	switch {
	case address == "":
		return config, errors.New("the proxy variables name the relay of wayout exec, which ends with its command, " +
			"and no proxy is known behind it, as with --pac" + advice)
	case f.loginSecret != "":
	case os.Getenv(execrecord.Login) != "":
		return config, errors.New("wayout exec has the proxy's login from a file, and does not pass it on" + loginAdvice)
	case os.Getenv(execrecord.Variable) != execrecord.Complete:
		return config, errors.New("wayout exec keeps the proxy's password from its command, so the pods would lack it; " +
			"give exec --share-password, or give inject --from-cluster")
	case (scheme == negotiate.NTLM || scheme == negotiate.Negotiate) && (f.image == "" || !strings.Contains(address, "@")):
		return config, errors.New("wayout exec logs in to the proxy by Kerberos or NTLM, which the pods could not" + loginAdvice)
	}
	return config, nil
}

// outsideExec returns this process's variables, with the saved ones in place of those that
// name the relay of wayout exec. It reports whether any did.
func outsideExec() (environ []string, relayed bool) {
	environ = os.Environ()
	if os.Getenv(execrecord.Variable) == "" {
		return environ, false
	}
	for _, name := range execrecord.ProxyNames {
		if u, err := url.Parse(os.Getenv(name)); err == nil && u.User != nil && isOnLoopback(u) {
			environ, relayed = append(environ, name+"="+os.Getenv(execrecord.SavedName(name))), true
		}
	}
	if relayed {
		environ = append(environ, "no_proxy=", "NO_PROXY="+execrecord.List(os.Getenv))
	}
	return environ, relayed
}

// outsideProxies returns the proxies by which rules reach the outside.
func outsideProxies(rules *proxy.Rules) (proxies []*url.URL) {
	for _, scheme := range []string{"https", "http"} {
		if via := rules.Route(&url.URL{Scheme: scheme}).ProxyURL(); via != nil { // no entry but * covers an empty host
			proxies = append(proxies, via)
		}
	}
	return proxies
}

func loopbackProxy(rules *proxy.Rules) *url.URL {
	for _, via := range outsideProxies(rules) {
		if isOnLoopback(via) {
			return via
		}
	}
	return nil
}

// loopbackName matches the usual names of this host, and the short forms of its address that C's resolver takes.
var loopbackName = regexp.MustCompile(`(?i)^((.*\.)?localhost[46]?(\.localdomain[46]?)?|ip6-(localhost|loopback)|127(\.\d+){1,3}|0)\.?$`)

func isOnLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return err == nil && (addr.IsLoopback() || addr.Unmap().IsUnspecified()) || loopbackName.MatchString(u.Hostname())
}
