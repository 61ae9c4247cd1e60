package fault

import (
	"errors"
	"io"
	"net"
)

// IsHangUp reports whether err says that the peer closed or reset the connection.
func IsHangUp(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || ok && !op.Timeout()
}
