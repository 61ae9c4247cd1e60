package socket

import (
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

var routes = netlink{protocol: unix.NETLINK_ROUTE}

// A routeMessage is a question or an answer about one destination, as in rtnetlink(7).
type routeMessage struct {
	Header unix.NlMsghdr
	Route  unix.RtMsg
}

// IsLocal reports whether a connection to addr would end on this machine. It asks for
// the route, since a prefix on lo or a local route covers addresses that no interface has.
func IsLocal(addr netip.Addr) (bool, error) {
	var request struct {
		Message     routeMessage
		Attribute   unix.RtAttr
		Destination [16]byte // the kernel reads the first four for IPv4
	}
	request.Message = routeMessage{
		Header: unix.NlMsghdr{Len: uint32(len(bytesOf(&request))), Type: unix.RTM_GETROUTE, Flags: unix.NLM_F_REQUEST},
		Route:  unix.RtMsg{Family: unix.AF_INET6, Dst_len: 128},
	}
	request.Attribute = unix.RtAttr{Len: unix.SizeofRtAttr + 16, Type: unix.RTA_DST}
	if addr.Is4() {
		request.Message.Route = unix.RtMsg{Family: unix.AF_INET, Dst_len: 32}
		request.Message.Header.Len -= 12
		request.Attribute.Len -= 12
	}
	copy(request.Destination[:], addr.AsSlice())

	answer, err := ask[routeMessage](&routes, request)
	noWay := []unix.Errno{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL} // No route, or one that refuses or discards.
	if r, ok := errors.AsType[refusal](err); ok && slices.Contains(noWay, r.Errno) {
		return false, nil
	}
	return answer.Route.Type == unix.RTN_LOCAL || answer.Route.Type == unix.RTN_ANYCAST, err
}
