package webhook

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

func TestOnlyAChangeMovesTheWholeSecret(t *testing.T) {
	store := newFakeStore()
	r := newReplica(t, store, compile(t, oldProxy, testCA))
	steps := []struct {
		name   string
		before func()
		want   string
	}{
		{"the first pod", func() {}, "metadata get create"},
		{"the second", func() {}, "metadata"},
		{"other rules with the same content", func() { r.settings.rules.Store(compile(t, oldProxy, testCA)) }, "metadata"},
		{"a new password", func() { r.settings.rules.Store(compile(t, newProxy, testCA)) }, "metadata get patch"},
		{"a deleted Secret", func() { clear(store.secrets) }, "metadata get create"},
		{"a restart", func() { r = newReplica(t, store, r.settings.Rules()) }, "metadata get"},
		{"the next", func() {}, "metadata"},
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
	store.beforeWrite = func() { r.settings.rules.Store(compile(t, newProxy, nil)) }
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
				if want := syncErr != nil; mounts != want || stored != want {
					t.Errorf("the pod mounts the roots: %t; they are stored: %t; want both %t", mounts, stored, want)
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
		delete(store.secrets, "gone")
		_, err := store.create(t.Context(), "outsider", nil)
		check(t, err)
		withCA := strings.Count(store.value("shop", "roots.pem"), "BEGIN")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go r.companions.follow(ctx, r.reporter(taskSecrets))
		pass := func(d time.Duration) {
			time.Sleep(d) // the bubble's clock takes no time
			synctest.Wait()
		}
		var hosts strings.Builder
		for i := range 12_000 {
			fmt.Fprintf(&hosts, "host-%d.test,", i)
		}
		tooLong, err := proxy.Config{HTTPSProxy: oldProxy, NoProxy: hosts.String()}.Compile()
		check(t, err)

		type state struct {
			Proxy         string
			Bundle, Roots int
		}
		steps := []struct {
			name  string
			rules *proxy.Rules
			want  state
		}{
			{"a new password", compile(t, newProxy, testCA), state{newProxy, 1, withCA}},
			{"settings that no pod can have", tooLong, state{newProxy, 1, withCA}},
			{"no login", compile(t, "http://proxy.test:3128", testCA), state{"http://proxy.test:3128", 1, withCA}},
			{"nothing", compile(t, "", nil), state{"", 0, withCA - 1}},
		}
		for _, step := range steps {
			r.settings.rules.Store(step.rules)
			pass(pollInterval)
			count := func(key string) int { return strings.Count(store.value("shop", key), "BEGIN") }
			got := state{store.value("shop", "https_proxy"), count(inject.CAKey), count("roots.pem")}
			if diff := cmp.Diff(step.want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", step.name, diff)
			}
		}
		if store.secrets["gone"] != nil || len(r.companions.checked) != 1 || store.value("outsider", "https_proxy") != "" {
			t.Error("a namespace that is gone or has not opted in was kept up to date")
		}

		store.mu.Lock()
		store.err = errors.New("the API server is down")
		store.mu.Unlock()
		r.settings.rules.Store(compile(t, oldProxy, nil))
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

func TestAStoredCompanionLosesTheKeyRendering(t *testing.T) {
	for name, act := range map[string]func(replica){
		"for a new pod": func(r replica) { r.create("shop", plainPod) },
		"in a sweep":    func(r replica) { check(t, r.companions.sweep(t.Context())) },
	} {
		store, rules := newFakeStore(), compile(t, oldProxy, testCA)
		newReplica(t, store, rules).create("shop", plainPod)
		want := store.secrets["shop"].DeepCopy().Data
		store.secrets["shop"].Data["rendering"] = []byte("current")
		act(newReplica(t, store, rules))
		if diff := cmp.Diff(want, store.secrets["shop"].Data); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
