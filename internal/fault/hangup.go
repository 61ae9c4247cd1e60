package fault

import (
	"errors"
	"io"
	"net"
)

// IsHangUp reports whether err says that the peer closed or reset the connection.
func IsHangUp(err error) bool {
	var op *net.OpError
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &op) && !op.Timeout()
}
