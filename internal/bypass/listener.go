package bypass

import (
	"net"
	"time"
)

// Listener gives each connection that it accepts to Wrap.
type Listener struct {
	net.Listener
	// UserTimeout, if set, closes a TCP connection on Linux whose peer acknowledges
	// nothing for that long. gRPC would set it, but only on a bare *net.TCPConn.
	UserTimeout time.Duration
}

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	tcp, isTCP := accepted.(*net.TCPConn)
	if isTCP {
		setUserTimeout(tcp, l.UserTimeout)
	}
	return Wrap(accepted), nil
}
