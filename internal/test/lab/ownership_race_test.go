package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube/operand"
)

// An ingressWriter is one side of a race. Losing is not an error.
type ingressWriter struct {
	apply  func(context.Context, *networkingv1.Ingress) error
	delete func(context.Context, *networkingv1.Ingress) error
}

type newIngressWriter func(l Lab, config *rest.Config, side string) ingressWriter

func owningWriter(l Lab, config *rest.Config, side string) ingressWriter {
	client := l.ownerClient(config, side)
	lost := func(err error) error {
		if errors.As(err, new(*operand.ConflictError)) {
			return nil
		}
		return err
	}
	return ingressWriter{
		func(ctx context.Context, i *networkingv1.Ingress) error {
			_, err := client.Apply(ctx, i)
			return lost(err)
		},
		func(ctx context.Context, i *networkingv1.Ingress) error {
			_, err := client.Delete(ctx, i)
			return lost(err)
		},
	}
}

// naiveWriter even looks before it writes, which is not enough.
func naiveWriter(l Lab, config *rest.Config, side string) ingressWriter {
	config.UserAgent = "naive component/" + side + " "
	ingresses := l.Clientset(config).NetworkingV1().Ingresses
	theirs := func(ctx context.Context, i *networkingv1.Ingress) bool {
		live, err := ingresses(i.Namespace).Get(ctx, i.Name, metav1.GetOptions{})
		return err == nil && sideOf(live) != side
	}
	lost := func(err error) error {
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		return err
	}
	return ingressWriter{
		func(ctx context.Context, i *networkingv1.Ingress) error {
			if theirs(ctx, i) {
				return nil
			}
			_, err := ingresses(i.Namespace).Create(ctx, i, metav1.CreateOptions{})
			if apierrors.IsAlreadyExists(err) {
				_, err = ingresses(i.Namespace).Update(ctx, i, metav1.UpdateOptions{})
			}
			return lost(err)
		},
		func(ctx context.Context, i *networkingv1.Ingress) error {
			if theirs(ctx, i) {
				return nil
			}
			return lost(ingresses(i.Namespace).Delete(ctx, i.Name, metav1.DeleteOptions{}))
		},
	}
}

// sideOf reads the content, so that the check does not rest on the marks
// that are under test.
func sideOf(i *networkingv1.Ingress) string {
	side, _, _ := strings.Cut(i.Spec.Rules[0].Host, ".")
	return side
}

type raceRecord struct {
	created, deleted map[string]int // objects by the side that made them, from a watch
	deletes          map[string]int // successful requests by sender, from the audit log
	overwritten      int
	agents           map[string]bool
}

// harmed counts objects changed by the other side, and the least number that
// it must have deleted.
func (r raceRecord) harmed() int {
	return r.overwritten + max(r.deleted["a"]-r.deletes["a"], r.deleted["b"]-r.deletes["b"])
}

// recordRace runs play, and tells what became of the Ingress "web".
func (l Lab) recordRace(namespace string, play func()) raceRecord {
	r := raceRecord{created: map[string]int{}, deleted: map[string]int{}, deletes: map[string]int{}, agents: map[string]bool{}}
	audit, ingresses := l.Tail("audit.log"), l.Admin().NetworkingV1().Ingresses(namespace)
	list, err := ingresses.List(l.Context(), metav1.ListOptions{})
	l.Check(err)
	events, err := ingresses.Watch(l.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	l.Check(err)
	defer events.Stop()
	complete := make(chan bool, 1)
	go func() {
		defer close(complete)
		makers := map[types.UID]string{}
		for event := range events.ResultChan() {
			i, ok := event.Object.(*networkingv1.Ingress)
			switch {
			case !ok || i.Name == "end":
				complete <- ok
				return
			case event.Type == watch.Added:
				makers[i.UID] = sideOf(i)
				r.created[sideOf(i)]++
			case event.Type == watch.Deleted:
				r.deleted[makers[i.UID]]++
			case sideOf(i) != makers[i.UID]:
				r.overwritten++
			}
		}
	}()
	play()
	end := webIngress(namespace, "end.test")
	end.Name = "end"
	end, err = ingresses.Create(l.Context(), end, metav1.CreateOptions{})
	l.Check(err)
	logged := func() bool { return strings.Contains(audit(), `"namespace":"`+namespace+`","name":"`+end.Name+`"`) }
	if !<-complete || !simnet.Eventually(logged) {
		l.Fatal("the watch or the audit log ended early")
	}
	for line := range strings.Lines(audit()) {
		var event struct {
			Verb, UserAgent string
			ObjectRef       corev1.ObjectReference
			ResponseStatus  struct{ Code int }
		}
		if !strings.Contains(line, namespace) || json.Unmarshal([]byte(line), &event) != nil || event.ObjectRef.Name != "web" {
			continue
		}
		r.agents[event.UserAgent] = true
		if _, side, _ := strings.Cut(event.UserAgent, " component/"); event.Verb == "delete" && event.ResponseStatus.Code == http.StatusOK {
			r.deletes[side[:1]]++
		}
	}
	return r
}

func (l Lab) raceForIngress(newWriter newIngressWriter, rounds int) raceRecord {
	namespace := l.ownNamespace()
	writers := map[string]ingressWriter{"a": newWriter(l, l.Kubeconfig("direct"), "a"), "b": newWriter(l, l.Kubeconfig("direct"), "b")}
	return l.recordRace(namespace, func() {
		for round := 0; round < rounds && !l.Failed(); round++ {
			var both sync.WaitGroup
			for side, w := range writers {
				both.Go(func() {
					if round%2 == 1 { // in step they race to create; out of step, at every other point
						time.Sleep(rand.N(15 * time.Millisecond))
					}
					first, second := webIngress(namespace, side+".one.test"), webIngress(namespace, side+".two.test")
					err := errors.Join(w.apply(l.Context(), first), w.apply(l.Context(), second), w.delete(l.Context(), second))
					if err != nil {
						l.Errorf("round %d, %s: %v", round, side, err)
					}
				})
			}
			both.Wait()
		}
	})
}

func TestOwnersRaceForAnIngress(t *testing.T) {
	const rounds = 1000
	r := Join(t).raceForIngress(owningWriter, rounds)
	t.Logf("%+v", r)
	if r.harmed() != 0 {
		t.Errorf("%d objects were harmed", r.harmed())
	}
	if r.created["a"]+r.created["b"] < rounds || len(r.agents) != 2 {
		t.Error("want a winner in each round, and two User-Agents")
	}
	for _, side := range []string{"a", "b"} {
		if n := r.created[side]; n < rounds/20 || n == rounds || r.deleted[side] != n || r.deletes[side] != n {
			t.Errorf("%s should win some rounds, lose some, and delete exactly what it made", side)
		}
	}
}

func TestNaiveWritersLoseTheSameRace(t *testing.T) {
	r := Join(t).raceForIngress(naiveWriter, 100)
	t.Logf("%+v", r)
	if r.harmed() == 0 {
		t.Error("the check saw no harm")
	}
}

// beforeWrite runs a function, once, between a client's check and its write.
type beforeWrite struct {
	http.RoundTripper
	run *func()
}

func (b beforeWrite) RoundTrip(req *http.Request) (*http.Response, error) {
	if run := *b.run; run != nil && req.Method != http.MethodGet {
		*b.run = nil
		run()
	}
	return b.RoundTripper.RoundTrip(req)
}

func (l Lab) interruptible(run *func()) *rest.Config {
	config := l.Kubeconfig("direct")
	config.Wrap(func(rt http.RoundTripper) http.RoundTripper { return beforeWrite{rt, run} })
	return config
}

func TestOwnershipBetweenCheckAndWrite(t *testing.T) {
	for kind, newWriter := range map[string]newIngressWriter{"owning": owningWriter, "naive": naiveWriter} {
		for _, scene := range []string{"both find the name free", "replaced before an update", "replaced before a delete"} {
			t.Run(fmt.Sprint(kind, ", ", scene), func(t *testing.T) {
				l, ctx := Join(t), t.Context()
				var interrupt func()
				namespace := l.ownNamespace()
				a, b := newWriter(l, l.interruptible(&interrupt), "a"), newWriter(l, l.Kubeconfig("direct"), "b")
				ours := webIngress(namespace, "a.test")
				r := l.recordRace(namespace, func() {
					if strings.HasPrefix(scene, "replaced") {
						l.Check(a.apply(ctx, ours))
					}
					interrupt = func() {
						l.Check(a.delete(ctx, ours))
						l.Check(b.apply(ctx, webIngress(namespace, "b.test")))
					}
					if strings.HasSuffix(scene, "delete") {
						l.Check(a.delete(ctx, ours))
					} else {
						l.Check(a.apply(ctx, webIngress(namespace, "a.new.test")))
					}
				})
				if want := map[string]int{"owning": 0, "naive": 1}[kind]; r.created["b"] != 1 || r.harmed() != want {
					t.Errorf("want %d harmed: %+v", want, r)
				}
			})
		}
	}
}

func TestOwnershipChangesHandsBeforeAWrite(t *testing.T) {
	l, ctx := Join(t), t.Context()
	var interrupt func()
	a, b := l.ownerClient(l.interruptible(&interrupt), "a"), l.ownerClient(l.Kubeconfig("direct"), "b")
	for name, write := range map[string]func(*networkingv1.Ingress) error{
		"apply":  func(i *networkingv1.Ingress) error { _, err := a.Apply(ctx, i); return err },
		"delete": func(i *networkingv1.Ingress) error { _, err := a.Delete(ctx, i); return err },
		"prune":  func(i *networkingv1.Ingress) error { _, err := a.Prune(ctx, i.Namespace, ingressKind); return err },
	} {
		ours := webIngress(l.ownNamespace(), "a.test")
		l.applies(a, ours, operand.Created)
		theirs := webIngress(ours.Namespace, "b.test")
		interrupt = func() { _, err := b.Adopt(ctx, theirs, labOwner("a")); l.Check(err) }
		changed := webIngress(ours.Namespace, "a.new.test") // applying the same again would write nothing
		if err := write(changed); errors.As(err, new(*operand.ConflictError)) != (name != "prune") {
			t.Errorf("%s: got %v", name, err)
		}
		l.applies(b, theirs, operand.Unchanged)
	}

	ours := webIngress(l.ownNamespace(), "a.test")
	l.applies(a, ours, operand.Created)
	interrupt = func() { l.byHand(ours.Namespace, "delete", "ingress", "web") }
	l.applies(a, webIngress(ours.Namespace, "a.new.test"), operand.Restored)
}
