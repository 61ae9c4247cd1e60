package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/crypto/cryptobyte"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
)

// cachePath returns the file that holds the user's tickets.
func cachePath(p *profile) (string, error) {
	builtIn := "/tmp/krb5cc_%{uid}"
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		builtIn = "API:"
	}
	name := cmp.Or(p.getenv("KRB5CCNAME"), expand(cmp.Or(p.setting("default_ccache_name"), builtIn)))
	switch kind, path := splitKind(name); kind {
	case "FILE":
		return path, nil
	case "DIR":
		if file, ok := strings.CutPrefix(path, ":"); ok {
			return file, nil
		}
		primary, err := files.ReadText(filepath.Join(path, "primary"), maxFileSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", unreadableCache(err)
		}
		return filepath.Join(path, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	default:
		problem := fmt.Sprintf("Kerberos tickets are kept in a cache of type %s, and only the types FILE and DIR can be read", kind)
		return "", &Error{NoTicket, problem, "export KRB5CCNAME=FILE:$HOME/.krb5cc, then run kinit"}
	}
}

func unreadableCache(err error) *Error {
	return &Error{
		BadFile, "the Kerberos ticket cache cannot be read: " + fault.Message(err),
		"run kinit, or name another cache in KRB5CCNAME",
	}
}

// readCache returns the ticket-granting ticket that kinit left, even an expired one.
func readCache(p *profile) (*ticket, error) {
	path, err := cachePath(p)
	if err != nil {
		return nil, err
	}
	data, err := files.Read(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{NoTicket, "there is no Kerberos ticket in " + path, adviceNoTicket}
	}
	if err != nil {
		return nil, unreadableCache(err)
	}
	tgt := parseCache(data)
	if tgt == nil {
		return nil, unreadableCache(fmt.Errorf("%s is empty, is cut short, or has no ticket-granting ticket", path))
	}
	if p.isOff("kdc_timesync") {
		tgt.end, tgt.clock = tgt.end.Add(time.Duration(tgt.clock)), 0
	}
	return tgt, nil
}

// parseCache returns the longest-lived ticket-granting ticket in a cache of
// version 3 or 4, or nil. It stops at a partial entry, which another program
// may still be appending. gokrb5's reader panics there, and allocates whatever
// a damaged count asks for.
func parseCache(data []byte) *ticket {
	r := cacheReader{rest: data}
	version := r.number(2)
	var kdcClock clock
	if version == 0x0504 {
		kdcClock = parseCacheHeader(r.take(r.number(2)))
	} else if version != 0x0503 {
		return nil
	}
	owner := r.principal()
	var best *ticket
	for !r.rest.Empty() {
		client := r.principal()
		server := r.principal()
		if version == 0x0503 {
			r.take(2) // the key's type, which this version has twice
		}
		key := types.EncryptionKey{KeyType: int32(r.number(2)), KeyValue: r.data()}
		r.take(8) // the times of the login and of the start
		t := &ticket{client: client, key: key, clock: kdcClock, end: kdcClock.local(time.Unix(r.number(4), 0))}
		r.take(9)    // the limit of renewal, and flags
		r.skipList() // addresses
		r.skipList() // authorization data
		encoded := r.data()
		r.data() // a second ticket
		if r.failed {
			break
		}
		if client != owner || server != ticketGranter(owner.realm, owner.realm) || t.sealed.Unmarshal(encoded) != nil {
			continue
		}
		if best == nil || t.end.After(best.end) {
			best = t
		}
	}
	return best
}

// parseCacheHeader returns the KDC's clock as kinit found it.
func parseCacheHeader(header []byte) clock {
	const timeOffset = 1
	for r := (cacheReader{rest: header}); !r.rest.Empty(); {
		tag := r.number(2)
		field := cacheReader{rest: r.take(r.number(2))}
		if tag == timeOffset {
			return clock(time.Duration(int32(field.number(4))) * time.Second)
		}
	}
	return 0
}

// A cacheReader reads the fields of a ticket cache. Past the end it sets
// failed, and gives zeros.
type cacheReader struct {
	rest   cryptobyte.String
	failed bool
}

func (r *cacheReader) take(size int64) []byte {
	var field []byte
	if !r.rest.ReadBytes(&field, int(size)) {
		r.rest, r.failed = nil, true
	}
	return field
}

func (r *cacheReader) number(size int64) int64 {
	var n int64
	for _, b := range r.take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

func (r *cacheReader) data() []byte { return r.take(r.number(4)) }

func (r *cacheReader) skipList() {
	for n := r.number(4); n > 0 && !r.failed; n-- {
		r.take(2)
		r.data()
	}
}

func (r *cacheReader) principal() principal {
	r.take(4) // the name's type
	count := r.number(4)
	realm := string(r.data())
	var parts []string
	for ; count > 0 && !r.failed; count-- {
		parts = append(parts, string(r.data()))
	}
	return principal{strings.Join(parts, "/"), realm}
}
