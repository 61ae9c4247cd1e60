package fault

import (
	"errors"
	"io/fs"
	"net"
	"syscall"
	"testing"
)

func TestSameIgnoresOnlyWhatBelongsToOneAttempt(t *testing.T) {
	read := func(from, to int, cause error) error {
		return &net.OpError{
			Op: "read", Net: "tcp", Err: cause,
			Source: &net.TCPAddr{IP: net.IPv6loopback, Port: from}, Addr: &net.TCPAddr{IP: net.IPv6loopback, Port: to},
		}
	}
	lookup := func(from int) error {
		return &net.DNSError{Name: "api.test", Err: read(from, 53, syscall.ECONNREFUSED).Error()}
	}
	open := func(path string) error { return &fs.PathError{Op: "open", Path: path, Err: fs.ErrPermission} }
	for _, tt := range []struct {
		a, b error
		want bool
	}{
		{nil, nil, true},
		{nil, errors.New("<nil>"), false},
		{read(40001, 443, syscall.ECONNRESET), read(40002, 443, syscall.ECONNRESET), true},
		{read(40001, 443, syscall.ECONNRESET), read(40001, 6443, syscall.ECONNRESET), false},
		{read(40001, 443, syscall.ECONNRESET), read(40001, 443, syscall.ETIMEDOUT), false},
		{lookup(40001), lookup(40002), true},
		{open("/run/.out.wayout-17"), open("/run/.out.wayout-4029"), true},
		{open("/run/out1"), open("/run/out2"), false},
		{open("/s/..2026_01_02_03_04_05.17/key"), open("/s/..2026_01_02_03_05_06.4029/key"), true},
		{open("/s/..2026_01_02_03_04_05.17/key"), open("/s/..2026_01_02_03_04_05.17/id"), false},
		{errors.New("current time 2026-01-02T03:04:05Z is after 2025"),
			errors.New("current time 2026-01-02T03:04:06Z is after 2025"), true},
		{errors.New("stream ID 3; INTERNAL_ERROR"), errors.New("stream ID 5; INTERNAL_ERROR"), true},
		{errors.New("line 3: no value"), errors.New("line 5: no value"), false},
	} {
		if got := Same(tt.a, tt.b); got != tt.want {
			t.Errorf("Same(%v, %v) = %v", tt.a, tt.b, got)
		}
	}
}
