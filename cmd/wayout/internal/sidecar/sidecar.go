// Package sidecar runs the relay of a pod. It follows the volumes that the injection
// engine gives it, which the module's internal/sidecar describes, and makes the trust files.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/netip"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/internal/fault"
	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// pollInterval is how often the volumes are looked at. Watches would draw on a limit that all of a node's pods share.
const pollInterval = time.Second

// Options describe a relay's container.
type Options struct {
	Pod  string // the value of contract.PodVariable
	Root string // stands for /, if it is set
	Log  io.Writer

	MaxClients int // as from [LimitMemory]
}

// A sidecar is a running relay. Only the goroutine of Run uses it.
type sidecar struct {
	root string
	pod  contract.Pod
	log  *log.Logger

	router  *proxy.Router
	login   *login
	service *relay.Service

	sources []*source
	config  proxy.Config // with the login and the extra CAs
	trust   trustFiles
}

// Run serves until ctx ends. It fails only if the relay cannot start, and tells [Wait] so too.
func Run(ctx context.Context, options Options) error {
	if options.Pod == "" {
		return fmt.Errorf(`%s is not set; injection runs this command in a pod, and elsewhere "wayout serve" does its job`,
			contract.PodVariable)
	}
	s := &sidecar{root: options.Root, log: log.New(options.Log, fault.Prefix, 0)}
	waiters, err := listenForWaiters(s.path(contract.StateDir))
	if err != nil {
		return err
	}
	defer waiters.Close()
	if err := s.start(ctx, options); err != nil {
		waiters.tellFailure(err)
		return err
	}
	go s.service.Serve()
	s.log.Printf("listening on http://%s", s.service.Addr())
	go waiters.tellReady()

	var memory trimmer
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.refresh()
			memory.trimIfQuiet(s.service.Clients())
		case <-ctx.Done():
			s.service.Close() // It logs any loss, which is no reason to fail a Job.
			return nil
		}
	}
}

// path returns where a path of the container is.
func (s *sidecar) path(parts ...string) string { return filepath.Join(s.root, filepath.Join(parts...)) }

func (s *sidecar) start(ctx context.Context, options Options) (err error) {
	if s.pod, err = decodePod(options.Pod); err != nil {
		return fmt.Errorf("cannot use %s: %w", contract.PodVariable, err)
	}
	if s.login, err = newLogin(s.path(contract.StateDir), s.log); err != nil {
		return err
	}
	s.router = new(proxy.Router)
	s.sources = append(s.secretSources(), s.bundleSources()...)
	for _, source := range s.sources {
		if err := source.open(s.log); err != nil {
			return err
		}
	}
	if err := s.writeTrust(); err != nil {
		return err
	}
	addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(s.pod.Port)) //nolint:gosec // decodePod has checked it.
	pod := podroute.Options{ResolvConf: s.path("/etc/resolv.conf"), Hosts: s.path("/etc/hosts"), Networks: podroute.OwnNetworks()}
	// BusyBox's wget leaves TLS to its proxy, even for the API server.
	if _, err := trust.ReadBundle(s.path(clusterCA)); err == nil {
		pod.CAFile = s.path(clusterCA)
	}
	s.service, err = relay.Listen(ctx, addr, relay.Guests{}, s.router, relay.Options{
		InPod: true, Failures: options.Log, Route: transport.Options{Login: s.login}, MaxClients: options.MaxClients,
		Pod: podroute.Open(pod),
	})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; declare that port in the container that uses it, and the relay takes another", err)
	}
	return err
}

func decodePod(text string) (contract.Pod, error) {
	pod, err := contract.Decode[contract.Pod]([]byte(text))
	if err != nil {
		return pod, err
	}
	if pod.Port < 1 || pod.Port > math.MaxUint16 {
		return pod, fmt.Errorf("%d is not a port", pod.Port)
	}
	for name := range pod.Trust {
		if !filepath.IsLocal(name) {
			return pod, fmt.Errorf("%q is not a directory in %s", name, contract.TrustDir)
		}
	}
	return pod, nil
}

// refresh applies what has changed in the volumes.
func (s *sidecar) refresh() {
	for _, source := range s.sources {
		source.refresh(s.log)
	}
	err := s.writeTrust()
	if err != nil && s.trust.failure == nil {
		s.log.Printf("%s; the relay keeps trying", describeError(err))
	}
	s.trust.failure = err
}

// describeError returns an error as one line.
func describeError(err error) string { return strings.ReplaceAll(fault.Message(err), "\n", "; ") }
