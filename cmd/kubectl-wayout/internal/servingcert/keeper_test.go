package servingcert

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

// A replica is a running Keeper.
type replica struct {
	*Keeper
	errors []string
}

func (s *apiServer) newReplica() *replica {
	r := new(replica)
	r.Keeper = &Keeper{secrets: secrets{s: s}, configs: configs{s: s}, onError: func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.errors = append(r.errors, err.Error())
	}}
	return r
}

// start runs a replica until the test ends.
func (s *apiServer) start(t *testing.T) *replica {
	t.Helper()
	r := s.newReplica()
	if err := r.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	go func() { _ = r.Start(t.Context()) }()
	synctest.Wait()
	return r
}

func (r *replica) leaf() *x509.Certificate {
	served, err := r.GetCertificate(nil)
	if err != nil {
		return nil
	}
	return served.Leaf
}

// verify checks a replica's certificate as an API server with that bundle would.
func (r *replica) verify(bundle []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err := r.leaf().Verify(x509.VerifyOptions{DNSName: manifests.ServiceHost, Roots: roots})
	return err
}

// expectTrusted lets time pass. At each step, the replicas must be accepted by
// an API server that is up to date, and by one that is nearly noticeTime behind.
func (s *apiServer) expectTrusted(t *testing.T, duration, step time.Duration, replicas ...*replica) {
	t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(step) {
		synctest.Wait()
		for _, r := range replicas {
			for _, lag := range []time.Duration{0, noticeTime - time.Millisecond} {
				if err := r.verify(s.bundleAt(time.Now().Add(-lag))); err != nil {
					t.Fatalf("%v before the end, an API server that is %v behind: %v", time.Until(end), lag, err)
				}
			}
		}
	}
}

// expectSettled checks that the replicas serve the Secret's certificate, and
// that the bundle holds its CA alone.
func (s *apiServer) expectSettled(t *testing.T, replicas ...*replica) {
	t.Helper()
	synctest.Wait()
	data := s.secretData()
	if diff := cmp.Diff(string(data[caKey]), string(s.bundleAt(time.Now()))); diff != "" {
		t.Errorf("the bundle (-want +got):\n%s", diff)
	}
	for i, r := range replicas {
		if !bytes.Equal(encode(r.leaf().Raw), data[corev1.TLSCertKey]) {
			t.Errorf("replica %d does not serve the Secret's certificate", i)
		}
		if err := r.verify(data[caKey]); err != nil {
			t.Error(err)
		}
		if !r.NotAfter().Equal(r.leaf().NotAfter) {
			t.Errorf("NotAfter is %v, want %v", r.NotAfter(), r.leaf().NotAfter)
		}
	}
}

func TestFirstStartWaitsForNothingAndThenWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newAPIServer(), time.Now()
		a, b := s.start(t), s.start(t)
		s.expectSettled(t, a, b)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v", waited)
		}
		version := s.lastVersion()
		time.Sleep(time.Hour)
		if s.lastVersion() != version || len(a.errors)+len(b.errors) > 0 {
			t.Errorf("%d writes in a quiet hour, and errors %q", s.lastVersion()-version, append(a.errors, b.errors...))
		}
	})
}

func TestReplicasThatRaceAgree(t *testing.T) {
	for _, verb := range []string{"apply secret", "update secret", "patch config"} {
		t.Run("another comes just before "+verb, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				other := s.newReplica()
				s.before[verb] = func() {
					if err := other.Sync(t.Context()); err != nil {
						t.Error(err)
					}
				}
				s.expectSettled(t, s.start(t), other)
			})
		})
	}
}

// A replica that stalls must not take out a CA that was added meanwhile.
func TestStalledReplicaKeepsANewerCA(t *testing.T) {
	for _, verb := range []string{"get config", "get secret", "patch config"} {
		t.Run("before "+verb, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				stalled, other := s.newReplica(), s.newReplica()
				check := func(r *replica) {
					if _, err := r.check(t.Context()); err != nil {
						t.Error(err)
					}
				}
				check(stalled)
				s.editSecret(nil)
				check(stalled)
				time.Sleep(overlapTime) // so its next check takes out the first CA
				s.before[verb] = func() {
					s.editSecret(nil)
					check(other)
				}
				check(stalled)
				if !bytes.Contains(s.bundleAt(time.Now()), s.secretData()[caKey]) {
					t.Error("the newest CA is not in the bundle")
				}
			})
		})
	}
}

func TestSecretHealsWithNoDowntime(t *testing.T) {
	other, err := issue()
	if err != nil {
		t.Fatal(err)
	}
	set := func(key string, value []byte) func(*corev1.Secret) {
		return func(secret *corev1.Secret) { secret.Data[key] = value }
	}
	for name, test := range map[string]struct {
		edit   func(*corev1.Secret)
		report string
	}{
		"deleted":           {nil, ""},
		"emptied":           {func(secret *corev1.Secret) { secret.Data = nil }, ""},
		"no certificate":    {set(corev1.TLSCertKey, []byte("junk")), "certificate input"},
		"another's key":     {set(corev1.TLSPrivateKeyKey, other[corev1.TLSPrivateKeyKey]), "does not match"},
		"no CA":             {set(caKey, nil), "ca.crt holds no certificate"},
		"another's CA":      {set(caKey, other[caKey]), "unknown authority"},
		"from another time": {func(secret *corev1.Secret) { secret.Data = other }, "expired or is not yet valid"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				a, b := s.start(t), s.start(t)
				old := a.leaf()
				time.Sleep(2*overlapTime + time.Second)

				s.editSecret(test.edit)
				s.expectTrusted(t, noticeTime+time.Second, time.Second, a, b)
				if a.leaf().Equal(old) || b.leaf().Equal(old) {
					t.Error("the old certificate is still served")
				}
				s.expectTrusted(t, overlapTime+checkInterval, 30*time.Second, a, b)
				s.expectSettled(t, a, b)
				if got := strings.Join(append(a.errors, b.errors...), "\n"); !strings.Contains(got, test.report) ||
					(got == "") != (test.report == "") {
					t.Errorf("reported %q, want %q", got, test.report)
				}
			})
		})
	}
}

func TestRenewsWithAThirdOfItsLifeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		first := s.newReplica()
		if err := first.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(lifetime*2/3 - time.Hour)
		a, b := s.start(t), s.start(t)
		if !a.leaf().Equal(first.leaf()) {
			t.Fatal("renewed early")
		}
		time.Sleep(time.Until(a.serving.Load().renewAt()) - time.Second)
		s.expectTrusted(t, checkInterval+2*noticeTime, 2*time.Second, a, b)
		time.Sleep(overlapTime + checkInterval)
		s.expectSettled(t, a, b)
		if left := time.Until(a.NotAfter()); left < lifetime-time.Hour {
			t.Errorf("the certificate has %v left", left)
		}
	})
}

func TestExpiredWhileStoppedIsReplacedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		if err := s.newReplica().Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(lifetime + time.Hour)
		began := time.Now()
		s.expectSettled(t, s.start(t))
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestRenewalThatIsInterrupted(t *testing.T) {
	for name, interrupt := range map[string]func(*testing.T, *apiServer) []*replica{
		"by a new replica":   func(t *testing.T, s *apiServer) []*replica { return []*replica{s.start(t)} },
		"by another renewal": func(_ *testing.T, s *apiServer) []*replica { s.editSecret(nil); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				replicas := []*replica{s.start(t), s.start(t)}
				time.Sleep(time.Minute)
				s.editSecret(nil)
				s.expectTrusted(t, noticeTime/2, time.Second, replicas...)
				replicas = append(replicas, interrupt(t, s)...)
				s.expectTrusted(t, 2*noticeTime, time.Second, replicas...)
				time.Sleep(overlapTime + checkInterval)
				s.expectSettled(t, replicas...)
			})
		})
	}
}

func TestOldCertificateStaysWhileTheBundleCannotBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		a := s.start(t)
		time.Sleep(time.Minute)
		s.fail("patch config", errors.New("forbidden"))
		s.editSecret(nil)
		s.expectTrusted(t, 3*noticeTime, time.Second, a)
		s.fail("patch config", nil)
		s.expectTrusted(t, 2*noticeTime, time.Second, a)
		time.Sleep(overlapTime + checkInterval)
		s.expectSettled(t, a)
		if len(a.errors) == 0 || a.errors[0] != "keeping the serving certificate: forbidden" {
			t.Errorf("reported %q", a.errors)
		}
	})
}

func TestBundleHealsAtOnce(t *testing.T) {
	for name, bundle := range map[string][]byte{"empty": nil, "junk": []byte("junk")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				a, b := s.start(t), s.start(t)
				s.editSecret(nil) // In the middle of a renewal, the two serve what the Secret no longer has.
				synctest.Wait()
				if cas, _ := cert.ParseCertsPEM(s.bundleAt(time.Now())); len(cas) != 2 {
					t.Fatalf("the bundle has %d CAs, want 2", len(cas))
				}
				s.setConfig(newConfig(bundle))
				s.expectSettled(t, a, b)
			})
		})
	}
}

func TestMissingWebhookIsReportedAndAwaited(t *testing.T) {
	for name, config := range map[string]*admissionv1.MutatingWebhookConfiguration{"deleted": nil, "emptied": {}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newAPIServer()
				s.setConfig(config)
				a := s.start(t)
				if len(a.errors) == 0 || !strings.Contains(a.errors[0], "no MutatingWebhookConfiguration") {
					t.Errorf("reported %q", a.errors)
				}
				s.setConfig(newConfig(nil))
				s.expectSettled(t, a)
			})
		})
	}
}

func TestWatchIsRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		s.fail("watch", errors.New("unavailable"))
		a := s.start(t)
		s.fail("watch", nil)
		time.Sleep(retryInterval + time.Millisecond)
		s.setConfig(newConfig(nil))
		s.expectSettled(t, a)
	})
}

func TestSyncThatFailsLeavesNoCertificate(t *testing.T) {
	s := newAPIServer()
	s.fail("patch config", context.DeadlineExceeded)
	r := s.newReplica()
	if err := r.Sync(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if _, err := r.GetCertificate(nil); err == nil || !r.NotAfter().IsZero() {
		t.Errorf("there is a certificate, until %v", r.NotAfter())
	}
}

// Sync returns once there is a certificate to serve, or at the first failure.
// Soon after a renewal it takes noticeTime.
func (k *Keeper) Sync(ctx context.Context) error {
	for {
		next, err := k.check(ctx)
		if err != nil || k.serving.Load() != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(next):
		}
	}
}

func TestRenewalKeepsAKeyThatSomeoneAdded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		r := s.start(t)
		first := r.leaf()
		s.editSecret(func(secret *corev1.Secret) { secret.Data = map[string][]byte{"note": []byte("mine")} })
		time.Sleep(overlapTime + 2*checkInterval)
		s.expectSettled(t, r)
		if got := string(s.secretData()["note"]); got != "mine" || r.leaf().Equal(first) {
			t.Errorf("the note is %q, and whether it was renewed is %v", got, !r.leaf().Equal(first))
		}
	})
}

// An upgrade adds entries to a configuration whose first has its bundle already.
func TestEveryEntryGetsTheBundle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAPIServer()
		s.start(t)
		ca := s.secretData()[caKey]
		upgraded, want := newConfig(ca), newConfig(ca)
		for _, name := range []string{manifests.SystemWebhookName, manifests.KeepWebhookName} {
			entry := admissionv1.MutatingWebhook{Name: name}
			upgraded.Webhooks = append(upgraded.Webhooks, entry)
			entry.ClientConfig.CABundle = ca
			want.Webhooks = append(want.Webhooks, entry)
		}
		s.setConfig(upgraded)
		synctest.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		if diff := cmp.Diff(want.Webhooks, s.config.Webhooks); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
