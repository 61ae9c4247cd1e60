package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

var errNoSettings = errors.New("the webhook has not loaded the cluster's proxy settings yet; see its log")

// A settingsSource has the cluster's proxy settings, as a [cluster.Follower] does.
type settingsSource interface {
	Start(context.Context) error

	// Settings returns the last good settings, as the same pointer until they change.
	Settings() *cluster.Settings

	// Sync reads the settings now.
	Sync(context.Context) error
}

// A snapshot is one version of the settings, and what they put in a namespace's
// Secrets. Only the HMAC key differs between namespaces, so all share one
// snapshot, and with it one copy of the public roots.
type snapshot struct {
	settings *cluster.Settings
	plan     *inject.Plan // for a namespace with no label but that which opts in
	hasProxy bool

	// values has today's meaning of each key of a companion, also of those that only
	// older pods refer to. Such a key must stay, or they could not restart a container,
	// but not with an old password or CA. A key whose value is nil must go.
	values map[string][]byte

	relayKeys []string                     // those that a relay reads
	defaults  map[string]map[string][]byte // the Secrets of defaults that new pods take, by name

	digest [sha256.Size]byte // of values, relayKeys and defaults
}

func newSnapshot(settings *cluster.Settings, relayImage string) (*snapshot, error) {
	// The relay is planned even where new pods get none. Older pods may have one, and
	// only this plan can tell that variables alone lose a Kerberos login.
	able := *settings
	able.NativeSidecars = true
	withRelay, err := podinject.Plan(settings.Rules, able.Relay(cmp.Or(relayImage, "unused")))
	if err != nil {
		return nil, err
	}
	s := &snapshot{settings: settings, plan: withRelay, defaults: map[string]map[string][]byte{}}
	alone, err := withRelay.Alone() // if it fails, only the pods that need it are refused
	if settings.Relay(relayImage) == nil {
		if err != nil {
			return nil, err
		}
		s.plan = alone
	}
	for _, plan := range []*inject.Plan{withRelay, alone} {
		if plan != nil && !plan.Empty() {
			s.defaults[cluster.CompanionSecret+plan.DefaultsSuffix()] = plan.Defaults()
		}
	}
	if err := s.findValues(withRelay); err != nil {
		return nil, err
	}

	hash := sha256.New()
	fmt.Fprintln(hash, s.relayKeys)
	for _, name := range secretNames {
		values := s.defaults[name]
		if name == cluster.CompanionSecret {
			values = s.values
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(hash, "%s %s %x\n", name, key, sha256.Sum256(values[key]))
		}
	}
	hash.Sum(s.digest[:0])
	return s, nil
}

// findValues starts from what each key means with no proxy and no CA, and lays the settings over that.
func (s *snapshot) findValues(withRelay *inject.Plan) error {
	rules := s.settings.Rules
	s.values = map[string][]byte{
		sidecar.SettingsKey: inject.RelaySettings(rules),
		sidecar.Krb5ConfKey: nil,
		sidecar.KeytabKey:   nil,
		inject.CAKey:        {},
	}
	translation, err := dialect.Translate(dialect.Go, rules, dialect.Options{})
	if err != nil {
		return err
	}
	for _, pair := range translation.Environ() {
		if name, value, _ := strings.Cut(pair, "="); slices.Contains(proxyKeys, name) {
			s.values[name] = []byte(value)
			s.hasProxy = s.hasProxy || value != ""
		}
	}
	roots, err := rootsValues(rules.Config().TrustedCA)
	if err != nil {
		return err
	}
	maps.Copy(s.values, roots)

	data := withRelay.Data()
	maps.Copy(s.values, data)
	s.relayKeys = []string{sidecar.SettingsKey}
	for _, key := range optionalRelayKeys {
		if data[key] != nil {
			s.relayKeys = append(s.relayKeys, key)
		}
	}
	return nil
}

// rootsValues returns the trust files of a pod with variables alone. If the CAs are too
// many to fit a Secret beside the public roots, it has none, so that pods keep what they have.
func rootsValues(bundle []byte) (map[string][]byte, error) {
	rules, err := proxy.Config{TrustedCA: bundle}.Compile()
	if err != nil {
		return nil, err
	}
	plan, err := podinject.Plan(rules, nil)
	if err != nil {
		return nil, nil //nolint:nilerr // A pod that needs them is told.
	}
	if plan.Empty() {
		return publicRootsValues()
	}
	return plan.Data(), nil
}

var publicRootsValues = sync.OnceValues(func() (map[string][]byte, error) {
	files, err := truststore.Files(truststore.BuiltInRoots())
	if err == nil {
		files[sidecar.WgetFile] = []byte(truststore.WgetSetting(sidecar.MountDir + "/" + sidecar.RootsFile))
	}
	return files, err
})

// snapshots makes a snapshot of each new version of the settings.
type snapshots struct {
	source     settingsSource
	relayImage string
	log        *slog.Logger
	onError    func(error)

	mu       sync.Mutex
	good     *snapshot
	lastSeen *cluster.Settings // good's, or newer ones that pods cannot be given
}

// current returns the snapshot of the last settings that pods can be given. It is
// nil until there are some, and never afterwards.
func (s *snapshots) current() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings := s.source.Settings()
	if settings == s.lastSeen {
		return s.good
	}
	s.lastSeen = settings
	next, err := newSnapshot(settings, s.relayImage)
	if err != nil {
		s.onError(fmt.Errorf("pods cannot be given the cluster's settings: %w", err))
		return s.good
	}
	s.good = next
	s.log.Info("loaded the settings", "settings", settings.Rules.Config(), "relay", next.plan.HasRelay())
	return next
}

// latest reads the settings again, and reports whether the snapshot is of
// those that the cluster has now.
func (s *snapshots) latest(ctx context.Context) (*snapshot, bool) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := s.source.Sync(ctx) // a failure that lasts is reported by Start
	current := s.current()
	return current, err == nil && current.settings == s.source.Settings()
}
