package podroute

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	resendTime = 200 * time.Millisecond // after which a question counts as lost
	aliasTime  = 600 * time.Millisecond // after which a name's alias is asked for without its addresses
)

var errServerFailure = errors.New("the name server reports a failure")

// ask adds to r the records of one type for its name, and reports whether that name exists.
// A [net.Resolver] would hide an alias whose target does not resolve, and ask every name server.
func (d clusterDNS) ask(ctx context.Context, r *record, kind dnsmessage.Type) (exists bool, err error) {
	reply, err := d.exchange(ctx, r.name, kind)
	if err != nil {
		return false, err
	}
	for _, answer := range reply.Answers {
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			r.addrs = append(r.addrs, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			r.addrs = append(r.addrs, netip.AddrFrom16(body.AAAA))
		case *dnsmessage.CNAMEResource:
			if target := strings.ToLower(strings.TrimSuffix(body.CNAME.String(), ".")); r.alias == "" && !d.isClusterName(target) {
				r.alias = target
			}
		}
	}
	// Of a long answer, the addresses that fit are enough. If none does, the system's resolver gets them.
	r.found = r.found || len(reply.Answers) > 0 || reply.Truncated
	if !r.found && reply.RCode != dnsmessage.RCodeSuccess && reply.RCode != dnsmessage.RCodeNameError {
		return false, errServerFailure
	}
	return reply.RCode == dnsmessage.RCodeSuccess, nil
}

// exchange sends a question by UDP until it has an answer, or ctx ends.
func (d clusterDNS) exchange(ctx context.Context, whole string, kind dnsmessage.Type) (*dnsmessage.Message, error) {
	name, err := dnsmessage.NewName(whole + ".")
	if err != nil {
		return nil, err
	}
	question := dnsmessage.Question{Name: name, Type: kind, Class: dnsmessage.ClassINET}
	header := dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true} //nolint:gosec // It is what package net uses.
	query, err := (&dnsmessage.Message{Header: header, Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(d.server))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buffer := make([]byte, 1232) // Some servers go past the 512 bytes that they may send.
	for {
		if _, err := conn.Write(query); err != nil {
			return nil, err
		}
		_ = conn.SetReadDeadline(time.Now().Add(resendTime)) // The read reports a closed connection.
		for {
			n, err := conn.Read(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil {
				return nil, err
			}
			var reply dnsmessage.Message
			whole := reply.Unpack(buffer[:n]) == nil
			if (whole || reply.Truncated) && reply.Response && reply.ID == header.ID &&
				len(reply.Questions) == 1 && strings.EqualFold(reply.Questions[0].Name.String(), question.Name.String()) {
				return &reply, nil
			}
		}
	}
}
