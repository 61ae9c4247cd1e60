//go:build soak

package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestSoakServe(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	s, source := l.serve(l.ntlmVariables(l.Get("NTLM_PASSWORD"))), l.startSource()
	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	defer cancel()
	var wg sync.WaitGroup
	every := func(period time.Duration, do func()) {
		wg.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(period):
					do()
				}
			}
		})
	}

	var restarts, requests, excused atomic.Int64 // restarts is odd during one
	load := func(request func() error) {
		every(50*time.Millisecond, func() {
			before := restarts.Load()
			err := request()
			requests.Add(1)
			switch {
			case err == nil:
			case before%2 == 1 || before != restarts.Load():
				excused.Add(1)
			default:
				t.Errorf("with the proxy up: %v", err)
			}
		})
	}
	// Short tunnels come and go, and long ones are cut by each restart.
	for _, draws := range []int{1, 1, 1, 50, 50, 50} {
		load(func() error {
			conn, err := tunnelTo(s.addr, source)
			if err != nil {
				return err
			}
			defer conn.Close()
			for i := 0; i < draws && err == nil; i++ {
				time.Sleep(20 * time.Millisecond)
				err = draw(conn, 16)
			}
			return err
		})
	}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: s.addr})}}
	load(func() error {
		resp, err := client.Get("http://outside.test/")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("got %s", resp.Status)
		}
		_, err = io.Copy(io.Discard, resp.Body)
		return err
	})
	every(*soakTime/7, func() {
		restarts.Add(1)
		l.Restart("squid-ntlm")
		restarts.Add(1)
	})
	var memory, descriptors []int
	every(*soakTime/100, func() {
		if restarts.Load()%2 == 0 {
			open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Process.Pid))
			descriptors = append(descriptors, len(open))
			memory = append(memory, l.memoryKiB(s.Process.Pid, "RssAnon"))
		}
	})
	wg.Wait()

	t.Logf("%d requests, %d failed during %d restarts", requests.Load(), excused.Load(), restarts.Load()/2)
	if restarts.Load() < 4 || requests.Load() < 2*excused.Load() {
		t.Error("too little happened")
	}
	l.expectText(s.log(), "the proxy itself cannot be reached")
	middle := func(samples []int) int { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
	for name, samples := range map[string][]int{"anonymous KiB": memory, "descriptors": descriptors} {
		n := len(samples)
		early, late := middle(samples[n/5:2*n/5]), middle(samples[4*n/5:])
		t.Logf("%s: %d in the second fifth, %d in the last", name, early, late)
		if late > early*5/4+5 {
			t.Errorf("%s grew", name)
		}
	}
}
