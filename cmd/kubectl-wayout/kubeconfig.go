package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wayout/wayout/cmd/internal/loginflags"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A kubeconfig is the cluster that kubectl's usual flags choose.
type kubeconfig struct {
	flags *genericclioptions.ConfigFlags
	login transport.Login // is shared by all clients, so that a wrong password is tried sparingly
}

// newKubeconfig adds those flags, and their completion, to every command.
func newKubeconfig(root *cobra.Command) kubeconfig {
	k := kubeconfig{genericclioptions.NewConfigFlags(true), loginflags.AddToAll(root)}
	k.flags.AddFlags(root.PersistentFlags())
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", k.completeContexts))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", k.completeNamespaces))
	return k
}

var errNoCluster = errors.New("there is no kubeconfig, or its context names no API server")

// plainConfig returns the config as kubectl has it, but does not fall back to
// localhost:8080 where nothing names a server.
func (k kubeconfig) plainConfig() (*rest.Config, error) {
	config, err := k.flags.ToRESTConfig()
	if err == nil && k.isPlaceholder(config.Host) {
		return nil, errNoCluster
	}
	return config, err
}

// restConfig returns a config whose clients take wayout's routes.
func (k kubeconfig) restConfig() (*rest.Config, error) {
	config, err := k.plainConfig()
	if errors.Is(err, errNoCluster) {
		return nil, fmt.Errorf("no cluster is chosen: %w; set KUBECONFIG, or pass --kubeconfig or --context", err)
	}
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	config.QPS, config.Burst = 100, 300 // the default of 5 would make an audit take minutes
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return nil, err
	}
	return kube.Configure(config, router, kube.Options{Transport: transport.Options{Login: k.login}})
}

// isPlaceholder reports whether server is the http://localhost:8080 that
// client-go falls back on when nothing names a server.
func (k kubeconfig) isPlaceholder(server string) bool {
	if server != clientcmd.ClusterDefaults.Server || *k.flags.APIServer != "" || os.Getenv("KUBERNETES_MASTER") != "" {
		return false
	}
	raw, _ := k.flags.ToRawKubeConfigLoader().RawConfig() // it has been loaded already
	for _, cluster := range raw.Clusters {
		if cluster.Server == server {
			return false
		}
	}
	return true
}

// core returns a client for pods and namespaces.
func (k kubeconfig) core() (*corev1client.CoreV1Client, error) {
	config, err := k.restConfig()
	if err != nil {
		return nil, err
	}
	return corev1client.NewForConfig(config)
}

// namespace returns the namespace of the flag, or else of the context.
func (k kubeconfig) namespace() (string, error) {
	namespace, _, err := k.flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (k kubeconfig) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	raw, err := k.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (k kubeconfig) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	core, err := k.core()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	list, err := core.Namespaces().List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
