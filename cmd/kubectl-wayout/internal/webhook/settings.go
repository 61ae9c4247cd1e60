package webhook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

var errNoSettings = errors.New("the webhook has not loaded the cluster's proxy settings yet; see its log")

// A settingsSource has the cluster's proxy settings, as the result of [cluster.NewFollower] does.
type settingsSource interface {
	Start(context.Context) error

	// Rules returns the last good rules, as the same pointer until they change.
	Rules() *proxy.Rules

	// Sync reads the settings now.
	Sync(context.Context) error
}

// A snapshot is one version of the rules, and what they put in a companion
// Secret. Only the HMAC key differs between namespaces, so all share one
// snapshot, and with it one copy of the public roots.
type snapshot struct {
	rules *proxy.Rules
	plan  *inject.Plan

	// required are the values that every companion must have.
	required map[string][]byte

	// retired are values for the keys that only older pods refer to. Such a key
	// must stay, or those pods could not restart a container, but it must not
	// keep an old password or a CA that is no longer trusted.
	retired map[string][]byte

	digest [sha256.Size]byte // of required and retired
}

func newSnapshot(rules *proxy.Rules, relayImage string) (*snapshot, error) {
	var relay *inject.Relay
	if relayImage != "" {
		relay = &inject.Relay{Image: relayImage}
	}
	plan, err := podinject.Plan(rules, relay)
	if err != nil {
		return nil, err
	}
	s := &snapshot{rules: rules, plan: plan, required: plan.Data()}
	alone, err := plan.Alone()
	if err != nil {
		return nil, err
	}
	maps.Copy(s.required, alone.Data())
	s.retired, err = retiredValues(rules, s.required)
	if err != nil {
		return nil, err
	}

	hash := sha256.New()
	for i, values := range []map[string][]byte{s.required, s.retired} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(hash, "%d %s %x\n", i, key, sha256.Sum256(values[key]))
		}
	}
	hash.Sum(s.digest[:0])
	return s, nil
}

// retiredValues returns today's meaning of each key that is not required: a
// proxy's URL that has no login or is empty, and the public roots alone.
func retiredValues(rules *proxy.Rules, required map[string][]byte) (map[string][]byte, error) {
	values := map[string][]byte{}
	if _, hasCA := required[inject.CAKey]; !hasCA {
		roots, err := publicRootsFiles()
		if err != nil {
			return nil, err
		}
		maps.Copy(values, roots)
		values[inject.CAKey] = []byte{}
	}
	translation, err := dialect.Translate(dialect.Go, rules, dialect.Options{})
	if err != nil {
		return nil, err
	}
	for _, pair := range translation.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if (name == "http_proxy" || name == "https_proxy") && required[name] == nil {
			values[name] = []byte(value)
		}
	}
	return values, nil
}

var publicRootsFiles = sync.OnceValues(func() (map[string][]byte, error) {
	return truststore.Files(truststore.BuiltInRoots())
})

// companionWithKey returns as much of a companion Secret as injection reads.
func companionWithKey(namespace string, hmacKey []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cluster.CompanionSecret},
		Data:       map[string][]byte{inject.RevisionKey: hmacKey},
	}
}

// snapshots makes a snapshot of each new version of the settings.
type snapshots struct {
	source  settingsSource
	log     *slog.Logger
	onError func(error)

	relayImage string

	mu       sync.Mutex
	good     *snapshot
	lastSeen *proxy.Rules // good's rules, or newer ones that pods cannot be given
}

// current returns the snapshot of the last rules that pods can be given. It is
// nil until there are some, and never afterwards.
func (s *snapshots) current() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules := s.source.Rules()
	if rules == s.lastSeen {
		return s.good
	}
	s.lastSeen = rules
	next, err := newSnapshot(rules, s.relayImage)
	if err != nil {
		s.onError(fmt.Errorf("pods cannot be given the cluster's settings: %w", err))
		return s.good
	}
	s.good = next
	s.log.Info("loaded the settings", "settings", rules.Config())
	return next
}

// latest reads the settings again, and reports whether the snapshot is of
// those that the cluster has now.
func (s *snapshots) latest(ctx context.Context) (*snapshot, bool) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := s.source.Sync(ctx) // a failure that lasts is reported by Start
	current := s.current()
	return current, err == nil && current.rules == s.source.Rules()
}
