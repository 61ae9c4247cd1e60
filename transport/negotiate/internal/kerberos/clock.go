package kerberos

import "time"

// A clock is a KDC's, as how far it is ahead of this machine's. Every time that
// is sent is the KDC's, as in MIT's library, so a wrong clock here does no harm.
type clock time.Duration

func (c clock) now() time.Time { return time.Now().Add(time.Duration(c)).UTC() }

// local returns what this machine's clock shows at one of the KDC's times.
func (c clock) local(kdcTime time.Time) time.Time { return kdcTime.Add(-time.Duration(c)) }

// setClock takes the KDC's time from a reply, and reports whether the clock that
// the request went by was too far from it. With kdc_timesync off, that is an error.
func (r *realm) setClock(kdcTime time.Time) (wasWrong bool, err error) {
	wasWrong = r.clock.now().Sub(kdcTime).Abs() > r.clockSkew
	switch {
	case r.timeSync:
		r.clock = clock(time.Until(kdcTime).Truncate(time.Second))
	case wasWrong:
		err = skewed(kdcTime)
	}
	return wasWrong, err
}
