package inject

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
)

// These are stored in clusters. A change to the salt or to the number of rounds
// restarts every injected pod.
const (
	keySalt   = "wayout.dev/revision"
	keyRounds = 600_000
)

// MaxSecretName is the longest [Options.SecretName]. It leaves room for all that may be added to one.
const MaxSecretName = validation.DNS1123SubdomainMaxLength - len(helmEarly+"-relay"+"-relay-ca-env")

// A group is what workloads must have in common to share a Secret.
type group struct {
	namespace string
	relay     bool
	timing    timing
}

// A companion is a Secret, and the workloads that share it. They share because
// the public roots are so large that a Helm release can hold few copies.
type companion struct {
	group
	name      string
	workloads []*workload

	secret, defaults *corev1.Secret // once a workload is injected; there may be no defaults
}

// assignCompanions gives a companion to each workload that is to be injected.
// A workload keeps the one that it has in the input, if that still suits it.
// The others get one for each group.
func (in *inventory) assignCompanions(given string) []*companion {
	var companions []*companion
	byName, byGroup := map[objectName]*companion{}, map[group]*companion{}
	add := func(g group) *companion {
		c := &companion{group: g}
		companions, byGroup[g] = append(companions, c), cmp.Or(byGroup[g], c)
		return c
	}
	for _, w := range in.workloads {
		for _, secret := range w.earlier {
			g := group{w.namespace, slices.Contains(secret.keys("data"), sidecar.SettingsKey), secret.annotations.timing()}
			if isDefaults(secret) || w.plan != nil && w.group() != g {
				continue
			}
			if byName[secret.id()] == nil { // even for a workload that is left alone, whose Secret must keep its form
				byName[secret.id()] = add(g)
				byName[secret.id()].name = secret.GetName()
			}
			w.companion = byName[secret.id()]
		}
	}
	for _, w := range in.workloads {
		if w.plan == nil {
			continue
		}
		if w.companion = cmp.Or(w.companion, byGroup[w.group()]); w.companion == nil {
			w.companion = add(w.group())
		}
		w.companion.workloads = append(w.companion.workloads, w)
	}

	// Where both forms want one name, the relay's has it.
	for _, relay := range []bool{true, false} {
		for _, c := range companions {
			if c.name != "" || c.relay != relay {
				continue
			}
			c.name = c.chooseName(given)
			for byName[objectName{engine.Secret, c.namespace, c.name}] != nil {
				c.name += map[bool]string{true: "-relay", false: "-vars"}[relay]
			}
			byName[objectName{engine.Secret, c.namespace, c.name}] = c
		}
	}
	return companions
}

func (w *workload) group() group {
	return group{w.namespace, w.plan.HasRelay(), w.annotations.timing()}
}

// chooseName names the Secret after one of its workloads, unless the user has
// named it. No other release in the namespace can have that workload, so none
// has this Secret. Jobs and Pods come last, as their names often change with
// each release, and a new name for the Secret restarts all of its pods.
func (c *companion) chooseName(given string) string {
	if given != "" {
		return given + string(c.timing)
	}
	candidates := slices.DeleteFunc(slices.Clone(c.workloads), runsOnce)
	if len(candidates) == 0 {
		candidates = c.workloads
	}
	w := slices.MinFunc(candidates, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(a.name(), b.name()), cmp.Compare(a.kind, b.kind))
	})
	for _, secret := range w.earlier {
		// An earlier run was given this name.
		if !isDefaults(secret) && !strings.Contains(secret.GetName(), "-wayout") && secret.annotations.timing() == c.timing {
			return strings.TrimSuffix(strings.TrimSuffix(secret.GetName(), "-relay"), "-vars")
		}
	}
	name, suffix := cmp.Or(w.name(), "unnamed"), "-"+strings.ToLower(w.kind)+"-wayout"
	if room := MaxSecretName - len(suffix); len(name) > room {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s%x", name[:room-16], sum[:8])
	}
	return name + suffix
}

// revisionKeys has each plan's key, which is slow to derive.
type revisionKeys map[*engine.Plan][]byte

// input returns the Secret to inject a workload with.
func (keys revisionKeys) input(w *workload) (*corev1.Secret, error) {
	if keys[w.plan] == nil {
		key, err := deriveKey(w.plan.Data())
		if err != nil {
			return nil, err
		}
		keys[w.plan] = key
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: w.companion.name},
		Data:       map[string][]byte{engine.RevisionKey: keys[w.plan]},
	}, nil
}

// deriveKey returns the key of the revision's HMAC. A random key would change
// the output on each run, and a fixed one would let whoever can read a pod test
// guesses at the password against its revision. So the key comes from the variables
// that have a login, by a function that makes each guess slow. With the relay
// none has, and the revision does not cover the password.
func deriveKey(data map[string][]byte) ([]byte, error) {
	logins := string(data["http_proxy"]) + "\n" + string(data["https_proxy"])
	rounds := keyRounds
	if logins == "\n" {
		rounds = 1 // there is nothing to guess
	}
	return pbkdf2.Key(sha256.New, logins, []byte(keySalt), rounds, sha256.Size)
}
