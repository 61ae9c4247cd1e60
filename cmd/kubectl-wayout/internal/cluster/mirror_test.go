package cluster

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

// fakeServices lists its Services one to a page, and hands each new watch to the test.
type fakeServices struct {
	corev1client.ServiceInterface
	names   chan []string // the answer to each list; nil fails it
	listing []string
	watches chan *watch.FakeWatcher
}

func (f *fakeServices) Services(string) corev1client.ServiceInterface { return f }

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: "2"}}
}

func (f *fakeServices) List(_ context.Context, options metav1.ListOptions) (*corev1.ServiceList, error) {
	if options.Continue == "" {
		if f.listing = <-f.names; f.listing == nil {
			return nil, errors.New("down")
		}
	}
	i, _ := strconv.Atoi(options.Continue)
	page := &corev1.ServiceList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []corev1.Service{*service(f.listing[i])}}
	if i+1 < len(f.listing) {
		page.Continue = strconv.Itoa(i + 1)
	}
	return page, nil
}

func (f *fakeServices) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	events := watch.NewFake()
	context.AfterFunc(ctx, events.Stop)
	f.watches <- events
	return events, nil
}

func TestServiceWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeServices{names: make(chan []string), watches: make(chan *watch.FakeWatcher)}
		failures := make(chan error, 10)
		w := NewServiceWatcher(api, "", func(err error) { failures <- err })
		go func() { _ = w.Start(t.Context()) }() // it returns only nil
		expect := func(when string, names ...string) {
			t.Helper()
			time.Sleep(time.Second) // the bubble's clock
			var want []inject.Service
			for _, name := range names {
				want = append(want, inject.Service{Namespace: "shop", Name: name})
			}
			if diff := cmp.Diff(want, w.Services()); diff != "" || w.Synced() != (names != nil) {
				t.Errorf("%s, synced=%v (-want +got):\n%s", when, w.Synced(), diff)
			}
		}
		expect("at first")
		api.names <- []string{"web", "db"}
		events := <-api.watches
		events.Add(service("cache"))
		events.Modify(service("web"))
		events.Delete(service("db"))
		events.Action(watch.Bookmark, service(""))
		expect("after events", "cache", "web")

		events.Stop() // the next goes on from there, with no list
		events = <-api.watches
		events.Error(&metav1.Status{Reason: metav1.StatusReasonExpired})
		api.names <- nil
		api.names <- nil
		expect("while lists fail", "cache", "web")
		api.names <- []string{"new"}
		<-api.watches
		expect("after a new list", "new")
		if len(failures) != 1 {
			t.Errorf("one failure was reported %d times", len(failures))
		}
	})
}
