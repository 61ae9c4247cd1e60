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

	clock     clock
	clockSkew time.Duration // how far from its clock a KDC lets ours be
	timeSync  bool          // clock follows the KDC's replies
}

// findRealm returns the KDCs that krb5.conf lists, or else those in DNS.
func findRealm(ctx context.Context, p *profile, name string) (*realm, error) {
	r := &realm{name: name, clockSkew: p.clockSkew(), timeSync: !p.isOff("kdc_timesync")}
	for _, address := range p.all("realms", name, "kdc") {
		address = strings.TrimPrefix(strings.TrimPrefix(address, "tcp/"), "udp/")
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
		}
		if !strings.Contains(address, "://") { // A KDC proxy speaks another protocol.
			r.addresses = append(r.addresses, address)
		}
	}
	if r.addresses == nil && !p.isOff("dns_lookup_kdc") {
		r.addresses = lookUpKDCs(ctx, p.resolver, name)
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

// lookUpKDCs returns the addresses in a realm's SRV records. Many realms list only those for UDP.
func lookUpKDCs(ctx context.Context, resolver *net.Resolver, name string) (addresses []string) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	for _, protocol := range []string{"tcp", "udp"} {
		_, records, _ := resolver.LookupSRV(ctx, "kerberos", protocol, name+".")
		for _, record := range records {
			if record.Target != "." { // That says that there is none.
				addresses = append(addresses, net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
			}
		}
		if addresses != nil {
			break
		}
	}
	return addresses
}

// ask sends the request that encode makes, and once more if a refusal shows that
// it went by a wrong clock, which is behind many that do not name it. It is not
// for a request that holds a password's proof.
func (r *realm) ask(ctx context.Context, encode func() ([]byte, error)) ([]byte, *messages.KRBError, error) {
	for again := false; ; again = true {
		reply, refusal, err := r.send(ctx, encode)
		if refusal == nil {
			return reply, nil, err
		}
		if wasWrong, err := r.setClock(refusal.STime); err != nil || !wasWrong || again {
			return nil, refusal, err
		}
	}
}

// send sends a request to each KDC in turn, and returns the first reply or
// refusal. Later requests go only to the KDC that answered, so that one try of
// a password cannot count as several.
func (r *realm) send(ctx context.Context, encode func() ([]byte, error)) ([]byte, *messages.KRBError, error) {
	encoded, err := encode()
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
		return nil, refusal, nil
	}
	problem := fmt.Sprintf("no Kerberos KDC of %s answered (%s)", r.name, strings.Join(failures, "; "))
	return nil, nil, &Error{Unreachable, problem, "connect to the company's network or VPN; the KDC is reached directly"}
}

func withoutAddresses(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// roundTrip exchanges one message over TCP, where each follows its length, or
// over UDP if the KDC takes no connection.
func roundTrip(ctx context.Context, address string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil && ctx.Err() == nil {
		conn, err = new(net.Dialer).DialContext(ctx, "udp", address)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	defer stop()

	if _, isUDP := conn.(*net.UDPConn); isUDP {
		if _, err := conn.Write(request); err != nil { // It is sent once, since each proof may count.
			return nil, err
		}
		reply := make([]byte, 1<<16)
		n, err := conn.Read(reply)
		return reply[:n], err
	}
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
