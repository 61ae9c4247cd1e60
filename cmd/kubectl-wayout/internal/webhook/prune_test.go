package webhook

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	relayHoldings = "ca-bundle.crt hmac-key relay.json"
	allHoldings   = "ca-bundle.crt hmac-key https_proxy relay.json roots.p12 roots.pem wgetrc"

	// untilPruned is long enough for a look that is due, and the steps that follow it.
	untilPruned = pruneSoon + pruneGrace + 5*pruneDelay
)

// A shop is a namespace that two replicas keep.
type shop struct {
	*fakeStore
	t        *testing.T
	replicas [2]replica
}

func inShop(t *testing.T, name string, test func(shop)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := shop{fakeStore: newFakeStore(), t: t}
			for i := range s.replicas {
				s.replicas[i] = replicaWith(t, s.fakeStore, compile(t, oldProxy, testCA), relayImage)
				pruner := newPruner(s.replicas[i].secrets)
				check(t, s.watch(t.Context(), pruner.changed))
				go pruner.run(t.Context(), func(err error) { t.Error(err) })
			}
			test(s)
		})
	})
}

func (s shop) admit(replica int, pod string) *corev1.Pod {
	return decodePod(s.t, s.replicas[replica].create("shop", pod))
}

func (s shop) after(d time.Duration, want string) {
	s.t.Helper()
	if pass(d); s.holdings() != want {
		s.t.Fatalf("the namespace holds %q, want %q", s.holdings(), want)
	}
}

func TestANamespaceHoldsWhatItsPodsNeed(t *testing.T) {
	inShop(t, "keys and Secrets go with their last pod", func(s shop) {
		relay, host, defaulted := s.admit(0, plainPod), s.admit(1, hostPod), s.admit(0, envFromPod)
		s.setPods(relay, host, defaulted)
		s.after(time.Hour, allHoldings+" -relay-ca-env")
		if s.version != 3 {
			s.t.Errorf("three pods took %d writes", s.version)
		}
		s.setPods(relay, defaulted)
		s.after(untilPruned, relayHoldings+" -relay-ca-env")
		s.setPods(relay)
		s.after(pruneLater+untilPruned, relayHoldings)
		s.setPods()
		s.after(pruneLater+untilPruned, "")
	})

	inShop(t, "a pod that is slow to be stored keeps its keys", func(s shop) {
		relay := s.admit(0, plainPod)
		s.setPods(relay)
		for wait := time.Second; wait < 2*pruneGrace; wait += 3 * time.Second {
			s.admit(0, hostPod) // and a later step refuses it
			pass(wait)
			host := s.admit(1, hostPod)
			s.after(34*time.Second, allHoldings)
			s.setPods(relay, host)
			s.after(untilPruned, allHoldings)
			s.setPods(relay)
			s.after(untilPruned, relayHoldings)
		}
	})

	inShop(t, "a stream of pods with the relay keeps no other key", func(s shop) {
		s.setPods(s.admit(0, plainPod))
		s.admit(0, hostPod)
		for i := range 50 {
			s.admit(i%2, plainPod)
			pass(time.Second)
		}
		s.after(0, relayHoldings)
	})

	inShop(t, "an older replica's pod gets its keys back", func(s shop) {
		relay, host := s.admit(0, plainPod), s.admit(0, hostPod)
		s.setPods(relay)
		for s.holdings() != relayHoldings {
			pass(pruneDelay / 10)
		}
		s.setPods(relay, host)
		s.after(pruneDelay, allHoldings)
	})

	inShop(t, "an older replica's roots stay while it writes", func(s shop) {
		s.setPods(s.admit(0, plainPod), s.admit(0, hostPod))
		old := map[string][]byte{"rendering": []byte("current"), "roots.pem": []byte("older")}
		_, err := s.patch(s.t.Context(), s.secret(companionOf("shop")), old, nil)
		check(s.t, err)
		if s.admit(1, hostPod); s.value("shop", "roots.pem") != "older" {
			s.t.Error("a new pod replaced them")
		}
		s.after(untilPruned, allHoldings)
		if check(s.t, s.replicas[0].secrets.sweep(s.t.Context())); s.value("shop", "roots.pem") == "older" {
			s.t.Error("they stay for good")
		}
	})

	inShop(t, "a replica that lags takes no key from a relay", func(s shop) {
		s.replicas[1].settings.Store(compile(s.t, oldProxy, nil))
		s.replicas[1].settings.syncErr = errRaced
		s.setPods(s.admit(0, plainPod))
		if s.after(time.Hour, relayHoldings); s.version != 1 {
			s.t.Errorf("the replicas made %d writes", s.version)
		}
	})

	inShop(t, "deleted Secrets come back", func(s shop) {
		s.setPods(s.admit(0, hostPod), s.admit(0, envFromPod))
		pass(time.Hour)
		s.edit(func() { clear(s.secrets) })
		s.after(pruneDelay, allHoldings+" -relay-ca-env")
	})

	inShop(t, "no proxy, and no key is lost", func(s shop) {
		s.setPods(s.admit(0, hostPod), s.admit(0, envFromPod))
		for _, r := range s.replicas {
			r.settings.Store(compile(s.t, "", nil))
		}
		s.after(time.Hour, allHoldings+" -relay-ca-env")
	})

	inShop(t, "a namespace that opts out", func(s shop) {
		relay := s.admit(0, plainPod)
		s.setPods(relay, s.admit(0, hostPod))
		pass(time.Hour)
		s.edit(func() { s.optedOut["shop"] = true })
		for _, r := range s.replicas {
			r.settings.Store(compile(s.t, newProxy, testCA))
			check(s.t, r.secrets.sweep(s.t.Context()))
		}
		s.setPods(relay)
		s.after(untilPruned, relayHoldings)
		if strings.Contains(s.value("shop", "relay.json"), "new-password") {
			s.t.Error("it was given the new password")
		}
		s.setPods()
		s.after(untilPruned, "")
		s.takeCalls()
		if pass(time.Hour); s.takeCalls() != "" {
			s.t.Error("it is still looked at")
		}
	})

	inShop(t, "a namespace that opts in again", func(s shop) {
		s.setPods(s.admit(0, plainPod))
		s.edit(func() { s.optedOut["shop"] = true })
		for _, r := range s.replicas {
			r.settings.Store(compile(s.t, newProxy, testCA))
		}
		pass(time.Hour)
		s.edit(func() { s.optedOut["shop"] = false })
		if pass(pruneDelay); !strings.Contains(s.value("shop", "relay.json"), "new-password") {
			s.t.Error("it has the old password")
		}
	})
}
