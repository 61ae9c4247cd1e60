package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/webhook"
)

const webhookHelp = `Run the admission webhook that gives new pods the cluster's proxy and CAs, in
each namespace with the label wayout.dev/inject=enabled.

This is the command that the webhook's own pods run. To install those, use
"kubectl wayout manifests". It logs to standard error, and /readyz fails until
it has the settings, the Services and its certificate.

Pods:
  With no proxy a pod gets no relay, and with no CA either, no change. A copy of
  an injected pod is injected again, as is one that gains a container from a
  later webhook, and the relay stays first. An empty variable counts as unset.

  Variables alone list only the Services that exist. So a workload's first pod
  waits until its namespace has gained none for half a second, and 3 s at most.

  Any client that reaches the webhook is answered. No answer holds the password,
  but one can show Services' names, and which proxy and CA variables a ConfigMap
  has in a namespace that opted in.

Secrets:
  Each namespace gets wayout-injected, of a few KB, or 380 KB while a pod has a
  CA and variables alone. A pod whose envFrom names a Secret or an unreadable
  ConfigMap also needs one that ends in -env. If a Secret of such a name lacks
  the label app.kubernetes.io/managed-by=wayout-webhook, it is left alone and
  the pods that need it are refused.

  What no pod needs goes within six minutes. What pods need comes back a second
  after it is deleted, and an edited value within five minutes. A namespace that
  loses its label gets no new password, so replace its pods before a change.

Bounds:
  A review may have 7 MiB and take 8 s. Its pod may have 100,000 fields and
  items of lists, and 256 objects in envFrom with 20,000 proxy and CA variables.

  A replica works on 64 reviews at once, 32 for one address, and on one large
  review. It holds 1,024 connections and 48 MiB of large bodies; past that, the
  address with the most loses one. A review that loses its place or runs out of
  time gets 429, and the API server sends it again. No pod is admitted because
  the webhook is busy. Memory aims for 200 MiB unless you set GOMEMLIMIT.

Metrics:
  Each name starts with wayout_webhook_. Alert when failed or errors_total rises.

  reviews_total            by result: injected, unchanged, skipped, malformed,
                           refused (a fault of the pod or its namespace), or
                           failed (of the webhook or the API server, or a 429)
  review_duration_seconds  a histogram of the time to decide
  secret_writes_total      Secrets created, changed or deleted
  errors_total             by task: settings, certificate, secrets or watches
  certificate_expiration_timestamp_seconds
                           when the serving certificate expires`

type webhookOptions struct {
	listen, healthListen string
	relayImage           string
	shutdownDelay        time.Duration
}

func webhookCommand(k kubeconfig) *cobra.Command {
	var options webhookOptions
	cmd := &cobra.Command{
		Use:               "webhook",
		Short:             "Run the admission webhook that gives new pods the proxy",
		Long:              webhookHelp,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return options.run(cmd.Context(), k) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.listen, "listen", fmt.Sprint(":", manifests.Port), "`address` for admission reviews, over TLS")
	flags.StringVar(&options.healthListen, "health-listen", fmt.Sprint(":", manifests.HealthPort),
		"`address` for /healthz, /readyz and /metrics")
	flags.StringVar(&options.relayImage, "relay-image", "", "`image` of the relay that pods get; without it they get variables alone")
	flags.DurationVar(&options.shutdownDelay, "shutdown-delay", 5*time.Second, "how long to keep serving after SIGTERM")
	return cmd
}

func (o webhookOptions) run(ctx context.Context, k kubeconfig) error {
	if o.shutdownDelay < 0 {
		return cli.Usagef("--shutdown-delay is %v, and must not be negative", o.shutdownDelay)
	}
	if o.relayImage != "" {
		if err := manifests.CheckImage(o.relayImage); err != nil {
			return cli.Usagef("--relay-image: %v", err)
		}
	}
	config, err := k.restConfig()
	if err != nil {
		return err
	}
	server, err := webhook.New(config, o.relayImage, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err != nil {
		return err
	}
	reviews, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer reviews.Close()
	health, err := net.Listen("tcp", o.healthListen)
	if err != nil {
		return fmt.Errorf("--health-listen: %w", err)
	}
	defer health.Close()

	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(manifests.MemoryTarget)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return server.Serve(ctx, reviews, health, o.shutdownDelay)
}
