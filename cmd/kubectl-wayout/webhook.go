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

type webhookOptions struct {
	listen, healthListen string
	relayImage           string
	shutdownDelay        time.Duration
}

func webhookCommand(k kubeconfig) *cobra.Command {
	var options webhookOptions
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Run the admission webhook that gives new pods the proxy",
		Long: `Run the admission webhook that gives new pods the cluster's proxy and CAs, in
each namespace with the label wayout.dev/inject=enabled.

This is the command that the webhook's own pods run. To install those, use
"kubectl wayout manifests".`,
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
