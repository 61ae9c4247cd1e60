//go:build !linux

package socket

import (
	"errors"
	"net"
)

// AfterReadable fails, since only a goroutine can wait for a socket on this system.
func AfterReadable(net.Conn, func()) (stop func() bool, err error) { return nil, errors.ErrUnsupported }
