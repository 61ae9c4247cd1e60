package relay

import "testing"

func TestHandshakeWatcher(t *testing.T) {
	const (
		hello     = "\x16\x03\x01\x00\x01h"
		change    = "\x14\x03\x03\x00\x01\x01"
		unknownCA = "\x15\x03\x03\x00\x02\x02\x30"
		short     = "\x17\x03\x03\x00\x13"
		finished  = "\x17\x03\x03\x00\x35"
	)
	for name, tt := range map[string]struct {
		writes []string
		want   bool
	}{
		"a plain alert":           {[]string{hello, unknownCA}, true},
		"an encrypted alert":      {[]string{hello, change, short}, true},
		"in one write":            {[]string{hello, change + short}, true},
		"another alert":           {[]string{hello, "\x15\x03\x03\x00\x02\x02\x46"}, false},
		"TLS 1.3 ends as it must": {[]string{hello, change + finished, short}, false},
		"TLS 1.2 sends data":      {[]string{hello, "\x16\x03\x03\x00\x01k" + change, "\x17\x03\x03\x00\x23"}, false},
		"not TLS":                 {[]string{"SSH-2.0", unknownCA}, false},
	} {
		got := false
		w := handshakeWatcher{refused: func() { got = true }}
		for _, data := range tt.writes {
			w.observe([]byte(data))
		}
		if got != tt.want {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}
