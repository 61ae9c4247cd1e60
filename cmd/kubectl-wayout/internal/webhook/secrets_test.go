package webhook

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
)

func TestOnlyAChangeCostsARequest(t *testing.T) {
	store := newFakeStore()
	r := replicaWith(t, store, compile(t, oldProxy, testCA), relayImage)
	steps := []struct {
		name   string
		before func()
		want   string
	}{
		{"the first pod", func() {}, "get namespace create"},
		{"the second", func() {}, ""},
		{"other settings with the same content", func() { r.settings.Store(compile(t, oldProxy, testCA)) }, ""},
		{"a new password", func() { r.settings.Store(compile(t, newProxy, testCA)) }, "get namespace patch"},
		{"a deleted Secret", func() { clear(store.secrets) }, "metadata get namespace create"},
		{"a restart", func() { r = replicaWith(t, store, r.settings.Settings(), relayImage) }, "get"},
		{"the next", func() {}, ""},
	}
	for _, step := range steps {
		step.before()
		r.create("shop", plainPod)
		if got := store.takeCalls(); got != step.want {
			t.Errorf("%s: got the calls %q, want %q", step.name, got, step.want)
		}
	}
}

func TestBurstOfFirstPodsWritesOnce(t *testing.T) {
	store := newFakeStore()
	r := newReplica(t, store, compile(t, oldProxy, nil))
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if v := r.admit(t.Context(), parsedRequest(t, plainPod)); v.err != nil {
				t.Error(v.err)
			}
		})
	}
	wg.Wait()
	if calls := store.takeCalls(); strings.Count(calls, "get") != 1 || strings.Count(calls, "create") != 1 {
		t.Errorf("got the calls %q, want one get and one create", calls)
	}
}

func TestLoserOfARaceTakesTheWinnersKey(t *testing.T) {
	store, rules := newFakeStore(), compile(t, oldProxy, nil)
	var won string
	store.beforeWrite = func() { won = newReplica(t, store, rules).create("shop", plainPod) }
	lost := newReplica(t, store, rules).create("shop", plainPod)
	if diff := cmp.Diff(won, lost); diff != "" || store.version != 1 {
		t.Errorf("%d writes, and the pods (-winner +loser):\n%s", store.version, diff)
	}
}

func TestSettingsThatChangeDuringAWriteAreWrittenToo(t *testing.T) {
	store := newFakeStore()
	r := newReplica(t, store, compile(t, oldProxy, nil))
	store.beforeWrite = func() { r.settings.Store(compile(t, newProxy, nil)) }
	r.create("shop", plainPod)
	if got := store.value("shop", "https_proxy"); got != newProxy {
		t.Errorf("the companion has %q", got)
	}
}

func TestLaggingReplicaWritesNoOldSettings(t *testing.T) {
	for name, syncErr := range map[string]error{"it catches up": nil, "it cannot": errors.New("invalid settings")} {
		t.Run(name, func(t *testing.T) {
			store, newRules := newFakeStore(), compile(t, newProxy, nil)
			lagging := newReplica(t, store, compile(t, oldProxy, testCA))
			lagging.settings.inCluster, lagging.settings.syncErr = newRules, syncErr
			newReplica(t, store, newRules).create("shop", plainPod)

			for range 2 {
				pod := lagging.create("shop", plainPod)
				if got := store.value("shop", "https_proxy"); got != newProxy {
					t.Errorf("the companion has %q", got)
				}
				mounts, stored := strings.Contains(pod, "roots.pem"), store.value("shop", "roots.pem") != ""
				if want := syncErr != nil; mounts != want || mounts && !stored {
					t.Errorf("the pod mounts the roots: %t, want %t; they are stored: %t", mounts, want, stored)
				}
			}
		})
	}
}

func TestCompanionsFollowTheSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFakeStore()
		r := newReplica(t, store, compile(t, oldProxy, testCA))
		r.create("shop", plainPod)
		r.create("gone", plainPod)
		delete(store.secrets, companionOf("gone"))
		_, err := store.create(t.Context(), companionOf("outsider"), map[string][]byte{"https_proxy": {}})
		check(t, err)
		withCA := strings.Count(store.value("shop", "roots.pem"), "BEGIN")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go r.secrets.follow(ctx, r.reporter(taskSecrets))
		var hosts strings.Builder
		for i := range 12_000 {
			fmt.Fprintf(&hosts, "host-%d.test,", i)
		}
		tooLong := settingsOf(t, proxy.Config{HTTPSProxy: oldProxy, NoProxy: hosts.String()})

		type state struct {
			Proxy         string
			Bundle, Roots int
		}
		steps := []struct {
			name  string
			rules *cluster.Settings
			want  state
		}{
			{"a new password", compile(t, newProxy, testCA), state{newProxy, 1, withCA}},
			{"settings that no pod can have", tooLong, state{newProxy, 1, withCA}},
			{"no login", compile(t, "http://proxy.test:3128", testCA), state{"http://proxy.test:3128", 1, withCA}},
			{"nothing", compile(t, "", nil), state{"", 0, withCA - 1}},
		}
		for _, step := range steps {
			r.settings.Store(step.rules)
			pass(pollInterval)
			count := func(key string) int { return strings.Count(store.value("shop", key), "BEGIN") }
			got := state{store.value("shop", "https_proxy"), count(inject.CAKey), count("roots.pem")}
			if diff := cmp.Diff(step.want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", step.name, diff)
			}
		}
		if store.secret(companionOf("gone")) != nil || len(r.secrets.checked) != 1 || store.value("outsider", "https_proxy") != "" {
			t.Error("a namespace that is gone or has not opted in was kept up to date")
		}

		store.mu.Lock()
		store.err = errors.New("the API server is down")
		store.mu.Unlock()
		r.settings.Store(compile(t, oldProxy, nil))
		pass(pollInterval)
		store.mu.Lock()
		store.err = nil
		store.mu.Unlock()
		pass(sweepRetry + pollInterval)
		if got := store.value("shop", "https_proxy"); got != oldProxy {
			t.Errorf("after a failed sweep, the companion has %q", got)
		}
		if diff := cmp.Diff(map[task]uint64{taskSettings: 1, taskSecrets: 1}, r.metrics.errors); diff != "" {
			t.Errorf("errors (-want +got):\n%s", diff)
		}
	})
}

func TestRelaysAndDefaultsFollowTheSettings(t *testing.T) {
	store := newFakeStore()
	r := replicaWith(t, store, compile(t, oldProxy, testCA), relayImage)
	r.create("shop", envFromPod)
	r.create("plain", envFromPod)
	relayDefaults := secretID{Namespace: "shop", Name: "wayout-injected-relay-ca-env"}
	plainDefaults := secretID{Namespace: "plain", Name: "wayout-injected-ca-env"}
	before := store.secret(relayDefaults).Data

	kerberos := compile(t, "http://proxy.test:3128", testCA)
	kerberos.Kerberos = map[string][]byte{"krb5.conf": []byte("conf"), "krb5.keytab": []byte("keytab")}
	oldCluster := compile(t, newProxy, nil)
	oldCluster.NativeSidecars = false
	type state struct{ Relay, Keytab, Default string }
	for _, step := range []struct {
		name     string
		settings *cluster.Settings
		want     state
	}{
		{"a new password", compile(t, newProxy, testCA), state{newProxy, "", newProxy}},
		{"Kerberos", kerberos, state{"http://proxy.test:3128", "keytab", "http://proxy.test:3128"}},
		{"no CA", compile(t, oldProxy, nil), state{oldProxy, "", oldProxy}},
		{"no proxy", compile(t, "", testCA), state{}},
		{"a proxy again, and a node without sidecars", oldCluster, state{newProxy, "", newProxy}},
		{"nothing", compile(t, "", nil), state{}},
	} {
		r.settings.Store(step.settings)
		check(t, r.secrets.sweep(t.Context()))
		relay, err := sidecar.Decode[sidecar.Settings]([]byte(store.value("shop", sidecar.SettingsKey)))
		check(t, err)
		defaults := store.secret(plainDefaults)
		got := state{relay.HTTPSProxy, store.value("shop", sidecar.KeytabKey), string(defaults.Data["HTTPS_PROXY"])}
		if diff := cmp.Diff(step.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.name, diff)
		}
		if diff := cmp.Diff(before, store.secret(relayDefaults).Data); diff != "" {
			t.Errorf("%s: the defaults of a pod with the relay changed:\n%s", step.name, diff)
		}
		if _, ok := defaults.Data["no_proxy"]; !ok || len(defaults.Data["SSL_CERT_DIR"]) == 0 {
			t.Errorf("%s: the defaults lost a variable", step.name)
		}
	}
}

func TestASecretTellsWhenItsLoginChanged(t *testing.T) {
	for proxyURL, want := range map[string]bool{
		newProxy:                 true,
		"http://proxy.test:3128": true,
		"http://app:old-password@other.test:3128": false,
	} {
		store := newFakeStore()
		r := newReplica(t, store, compile(t, oldProxy, nil))
		r.create("shop", envFromPod)
		r.settings.Store(compile(t, proxyURL, nil))
		check(t, r.secrets.sweep(t.Context()))
		for id, secret := range store.secrets {
			if _, got := secret.Annotations[cluster.LoginChangedAnnotation]; got != want {
				t.Errorf("with %s, %s has the annotation: %t", proxyURL, id, got)
			}
		}
	}
}
