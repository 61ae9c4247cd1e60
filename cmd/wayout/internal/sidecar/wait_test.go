//go:build unix

package sidecar

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	contract "github.com/wayout/wayout/internal/sidecar"
)

func TestWaitEndsOnceTheRelayIsReady(t *testing.T) {
	p := newPod(t)
	p.spec.Trust = map[string][]string{"roots-0": nil}
	p.mount(contract.SettingsDir, secret{contract.SettingsKey: `{"format":1}`})
	killed, err := listenForWaiters(filepath.Join(p.dir, contract.StateDir))
	p.check(err)
	killed.SetUnlinkOnClose(false)
	killed.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended, options := make(chan error), p.options()
	go func() { ended <- Run(ctx, options) }()
	p.check(Wait(t.Context(), p.dir))
	_, err = os.Stat(filepath.Join(p.dir, contract.TrustDir, "roots-0", contract.RequestsFile))
	p.check(err)
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.spec.Port))
	p.check(err)
	defer conn.Close()
	stop()
	p.check(<-ended)
}

func TestWaitFailsWithTheCause(t *testing.T) {
	for want, spoil := range map[string]func(*testPod){
		"use a newer image":  func(p *testPod) { p.spec.Format++ },
		"0 is not a port":    func(p *testPod) { p.spec.Port = 0 },
		"is not a directory": func(p *testPod) { p.spec.Trust = map[string][]string{"../settings": nil} },
		"missing or empty":   func(p *testPod) { p.mount(contract.SettingsDir, nil) },
		"cannot write the trust files": func(p *testPod) {
			p.spec.Trust = map[string][]string{"roots-0": nil}
			p.check(os.WriteFile(filepath.Join(p.dir, contract.TrustDir), nil, 0o600))
		},
		"declare that port": func(p *testPod) {
			taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", p.spec.Port))
			p.check(err)
			p.Cleanup(func() { taken.Close() })
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := newPod(t)
			p.mount(contract.SettingsDir, secret{contract.SettingsKey: `{"format":1}`})
			spoil(p)
			ended, options := make(chan error), p.options()
			go func() { ended <- Run(t.Context(), options) }()
			for _, err := range []error{Wait(t.Context(), p.dir), <-ended} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want an error with %q", err, want)
				}
			}
		})
	}
}
