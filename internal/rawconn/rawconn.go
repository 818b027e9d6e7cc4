// Package rawconn reads and writes sockets without telling Go's scheduler.
//
// Go's sockets never block. But a write to a nearby peer takes so long that the
// runtime hands the thread's other work to a new thread, and each ordinary system
// call makes the runtime's monitor poll every 20 µs. Together that costs a tenth
// of the decisions a second.
package rawconn

import (
	"net"
	"time"
)

// Listener wraps the connections that it accepts.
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
