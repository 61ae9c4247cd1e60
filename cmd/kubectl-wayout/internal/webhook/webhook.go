// Package webhook is the admission server that gives new pods the cluster's
// proxy and CAs. docs/reference/kubernetes.md#the-webhook says what pods get.
//
// A request is read in call.go, waits for its turn in review.go, and is decided
// in admit.go. content.go says what the Secrets that pods refer to should hold.
// secrets.go adds what a new pod needs, sweep.go updates the values when the
// settings change, and prune.go removes what no pod needs.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/servingcert"
)

const (
	// reviewTimeout is under the API server's usual 10 seconds, so that a pod's
	// author learns what was slow.
	reviewTimeout = 8 * time.Second
	syncTimeout   = 2 * time.Second // for the settings, within a review

	headerTimeout  = 5 * time.Second
	requestTimeout = 15 * time.Second

	// idleTimeout is over the API server's own, so that it never sends a review
	// on a connection that is being closed.
	idleTimeout = 2 * time.Minute

	// An API server opens a connection for each review in flight, and sends a head
	// of some 300 bytes, or with a token 2 KiB. net/http allows 4 KiB more than it is told.
	maxReviewConns = 1024
	maxHealthConns = 128
	maxHead        = 2 << 10
)

// A certificateSource has the serving certificate, as a [servingcert.Keeper] does.
type certificateSource interface {
	Start(context.Context) error
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	NotAfter() time.Time // zero until there is a certificate
}

// A Webhook is one replica.
type Webhook struct {
	log         *slog.Logger
	metrics     *metrics
	certificate certificateSource
	store       store
	snapshots   *snapshots
	secrets     *secrets
	owners      *lru.Cache // see [Webhook.firstSeen]
	draining    atomic.Bool
	pullSecrets atomic.Pointer[cluster.PullSecrets] // nil while they are being read

	ordinary, large *lane
	held            *room[*call]
	reading         *semaphore.Weighted // of ConfigMaps
}

// New returns a Webhook that has contacted nothing yet. With no relayImage, pods get variables alone.
func New(config *rest.Config, relayImage string, log *slog.Logger) (*Webhook, error) {
	w := &Webhook{log: log, metrics: newMetrics()}
	settings, err := cluster.NewFollower(config, w.reporter(taskSettings))
	if err != nil {
		return nil, err
	}
	certificate, err := servingcert.New(config, w.reporter(taskCertificate))
	if err != nil {
		return nil, err
	}
	store, err := newAPIStore(config, w.reporter(taskWatches))
	if err != nil {
		return nil, err
	}
	w.connect(settings, certificate, store, relayImage)
	return w, nil
}

// connect gives the webhook its three views of the cluster, and its bounds.
func (w *Webhook) connect(settings settingsSource, certificate certificateSource, store store, relayImage string) {
	w.certificate = certificate
	w.store = store
	w.snapshots = &snapshots{source: settings, relayImage: relayImage, log: w.log, onError: w.reporter(taskSettings)}
	w.secrets = newSecrets(store, w.snapshots, w.metrics, w.log)
	w.pullSecrets.Store(new(cluster.PullSecrets))
	w.owners = lru.New(knownOwners)
	w.ordinary, w.large = newLane(ordinaryTurns, ordinaryTurns/2), newLane(1, 1)
	w.held = &room[*call]{capacity: maxHeld}
	w.reading = semaphore.NewWeighted(configMapReads)
}

// reporter returns a function that logs and counts a task's failures.
func (w *Webhook) reporter(t task) func(error) {
	return func(err error) {
		w.metrics.countError(t)
		w.log.Error("a task failed", "task", t, "error", message(err))
	}
}

// Serve answers reviews over TLS on one listener, and probes and scrapes on the
// other. Once ctx ends it goes on for drainTime, since API servers take a while
// to learn that a replica is leaving. It then finishes its requests, closes
// the listeners and returns.
func (w *Webhook) Serve(ctx context.Context, reviews, health net.Listener, drainTime time.Duration) error {
	var running sync.WaitGroup
	defer running.Wait()
	tasksCtx, stopTasks := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTasks()

	reviewServer, healthServer := w.newServer(w.reviewHandler(), maxReviewConns), w.newServer(w.healthHandler(), maxHealthConns)
	reviewServer.TLSConfig = &tls.Config{GetCertificate: w.certificate.GetCertificate}
	if podName, err := os.Hostname(); err == nil && w.snapshots.relayImage != "" {
		w.pullSecrets.Store(nil)
		running.Go(func() { w.readPullSecrets(tasksCtx, podName) })
	}
	pruner := newPruner(w.secrets)
	jobs := []func() error{
		func() error { return reviewServer.ServeTLS(reviews, "", "") },
		func() error { return healthServer.Serve(health) },
		func() error { return w.snapshots.source.Start(tasksCtx) },
		func() error { return w.certificate.Start(tasksCtx) },
		func() error { return w.store.watch(tasksCtx, pruner.changed) },
	}
	ended := make(chan error, len(jobs))
	for _, job := range jobs {
		running.Go(func() { ended <- job() })
	}
	running.Go(func() { w.secrets.follow(tasksCtx, w.reporter(taskSecrets)) })
	running.Go(func() { pruner.run(tasksCtx, w.reporter(taskSecrets)) })
	w.log.Info("listening", "reviews", reviews.Addr().String(), "health", health.Addr().String())

	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
		w.log.Info("shutting down", "after", drainTime)
		w.draining.Store(true)
		time.Sleep(drainTime)
	}
	shutdownCtx, cancel := context.WithTimeout(tasksCtx, requestTimeout)
	defer cancel()
	return errors.Join(err, reviewServer.Shutdown(shutdownCtx), healthServer.Close())
}

// newServer returns a server with limits. It speaks only HTTP/1.1, which
// is what an API server uses for a Service.
func (w *Webhook) newServer(handler http.Handler, maxConns int) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		ConnState:         limitConns(maxConns),
		MaxHeaderBytes:    maxHead,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(w.log.Handler(), slog.LevelWarn),
	}
}

// limitConns returns a server's hook that closes connections past a limit, as a [room] chooses.
func limitConns(limit int) func(net.Conn, http.ConnState) {
	open := &room[net.Conn]{capacity: limit}
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			open.remove(conn)
			return
		}
		raw := conn
		if secure, ok := conn.(*tls.Conn); ok {
			raw = secure.NetConn() // to close TLS is to write, which can block
		}
		open.put(holder[net.Conn]{conn, peerOf(conn.RemoteAddr().String()), 1, func() { _ = raw.Close() }})
	}
}

func (w *Webhook) reviewHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+manifests.MutatePath, w.serveReview)
	mux.HandleFunc("POST "+manifests.KeepPath, manifests.KeepNamespace)
	return mux
}

func (w *Webhook) healthHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+manifests.LivePath, func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprintln(rw, "ok") })
	mux.HandleFunc("GET "+manifests.ReadyPath, w.serveReady)
	mux.HandleFunc("GET "+manifests.MetricsPath, w.serveMetrics)
	return mux
}

func (w *Webhook) serveReady(rw http.ResponseWriter, _ *http.Request) {
	_, hasServices := w.store.watchedServices()
	switch {
	case w.draining.Load():
		http.Error(rw, "the webhook is shutting down", http.StatusServiceUnavailable)
	case w.snapshots.current() == nil:
		http.Error(rw, errNoSettings.Error(), http.StatusServiceUnavailable)
	case w.certificate.NotAfter().IsZero():
		http.Error(rw, "the webhook has no serving certificate yet; see its log", http.StatusServiceUnavailable)
	case w.pullSecrets.Load() == nil:
		http.Error(rw, "the webhook has not read its own pod yet; see its log", http.StatusServiceUnavailable)
	case !hasServices:
		http.Error(rw, "the webhook has not listed the Services yet; see its log", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(rw, "ok")
	}
}

func (w *Webhook) serveMetrics(rw http.ResponseWriter, _ *http.Request) {
	var text bytes.Buffer
	w.metrics.write(&text, w.certificate.NotAfter())
	rw.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = text.WriteTo(rw) // a failed scrape shows at the scraper
}
