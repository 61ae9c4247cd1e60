package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

const (
	kdcTimeout   = 3 * time.Second // for one message to one KDC, or one look-up
	maxReplySize = 1 << 20
)

// A realm is the key distribution centres (KDCs) of one Kerberos realm.
type realm struct {
	name      string
	addresses []string
	clockSkew time.Duration
}

// findRealm returns the KDCs that krb5.conf lists, or else those in DNS.
func findRealm(ctx context.Context, p *profile, name string) (*realm, error) {
	r := &realm{name: name, clockSkew: p.clockSkew()}
	for _, address := range p.all("realms", name, "kdc") {
		address = strings.TrimPrefix(address, "tcp/")
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
		}
		if !strings.Contains(address, "://") { // A KDC proxy speaks another protocol.
			r.addresses = append(r.addresses, address)
		}
	}
	if r.addresses == nil && !p.isOff("dns_lookup_kdc") {
		ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
		defer cancel()
		_, records, _ := net.DefaultResolver.LookupSRV(ctx, "kerberos", "tcp", name+".")
		for _, record := range records {
			r.addresses = append(r.addresses, net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
		}
	}
	if r.addresses == nil {
		problem := "no Kerberos KDC is known for the realm " + name
		if p.missing != nil {
			problem += ", and there is no file " + strings.Join(p.missing, " or ")
		}
		return nil, &Error{
			Unreachable, problem,
			"check the realm's name, connect to the company's network, or list a kdc by its host name under [realms] in krb5.conf",
		}
	}
	return r, nil
}

// ask sends a request to each KDC in turn, and returns the first reply or
// refusal. Later requests go only to the KDC that answered, so that one try of
// a password cannot count as several.
func (r *realm) ask(ctx context.Context, request interface{ Marshal() ([]byte, error) }) ([]byte, *messages.KRBError, error) {
	encoded, err := request.Marshal()
	if err != nil {
		return nil, nil, errMalformed
	}
	var failures []string
	for _, address := range r.addresses {
		reply, err := roundTrip(ctx, address, encoded)
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", address, withoutAddresses(err)))
			continue
		}
		refusal := new(messages.KRBError)
		if refusal.Unmarshal(reply) != nil {
			r.addresses = []string{address}
			return reply, nil, nil
		}
		if refusal.ErrorCode == errorcode.KDC_ERR_SVC_UNAVAILABLE {
			failures = append(failures, address+": out of service")
			continue
		}
		r.addresses = []string{address}
		// A wrong clock is behind many refusals that do not name it.
		return nil, refusal, checkClock(refusal.STime, r.clockSkew)
	}
	problem := fmt.Sprintf("no Kerberos KDC of %s answered (%s)", r.name, strings.Join(failures, "; "))
	return nil, nil, &Error{Unreachable, problem, "connect to the company's network or VPN; the KDC is reached directly, over TCP"}
}

func withoutAddresses(err error) error {
	var op *net.OpError
	if errors.As(err, &op) {
		return op.Err
	}
	return err
}

// roundTrip exchanges one message over TCP, where each follows its length.
func roundTrip(ctx context.Context, address string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	defer stop()

	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxReplySize {
		return nil, errors.New("the reply is not Kerberos")
	}
	reply := make([]byte, size)
	_, err = io.ReadFull(conn, reply)
	return reply, err
}
