package relay

import (
	"bytes"
	"slices"
)

// These are the parts of TLS records that can be read without any key.
var (
	handshakeStart   = []byte{22, 3}
	changeCipherSpec = []byte{20, 3, 3, 0, 1, 1}

	refusals = [][]byte{
		// The fatal alerts unknown_ca, bad_certificate and certificate_unknown.
		{21, 3, 3, 0, 2, 2, 48}, {21, 3, 3, 0, 2, 2, 42}, {21, 3, 3, 0, 2, 2, 46},
		// An encrypted record that is too short for the message that would finish the
		// handshake is an alert. Go's takes 19 bytes, and Java's, with padding, 35.
		{23, 3, 3, 0, 19}, {23, 3, 3, 0, 35},
	}
)

// A handshakeWatcher looks at a client's first writes into a tunnel, and calls
// refused if the client answers the server's certificate with an alert. It misses
// a client that just hangs up, and a greeting that arrives in pieces.
type handshakeWatcher struct {
	refused       func()
	greeted, done bool
}

func (w *handshakeWatcher) observe(data []byte) {
	data = bytes.TrimPrefix(data, changeCipherSpec)
	if w.done || len(data) == 0 {
		return
	}
	if bytes.HasPrefix(data, handshakeStart) { // A server may ask for a second greeting.
		w.done = bytes.Contains(data, changeCipherSpec) // TLS 1.2 finishes so.
		w.greeted = true
		return
	}
	w.done = true
	if w.greeted && slices.ContainsFunc(refusals, func(alert []byte) bool { return bytes.HasPrefix(data, alert) }) {
		w.refused()
	}
}

// watchHandshake returns the function that is to see what a client sends to addr.
func (r *Relay) watchHandshake(addr string) func([]byte) {
	if r.trustHint == nil {
		return nil
	}
	w := &handshakeWatcher{refused: func() {
		r.hinted.Do(func() { r.log.Print(r.trustHint(addr)) })
	}}
	return w.observe
}
