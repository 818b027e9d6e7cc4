// Package rawconn reads and writes sockets without telling Go's scheduler.
//
// A socket never blocks, but a write to a nearby peer takes long enough for the
// runtime to hand the thread's work to another, and any ordinary system call sets
// its monitor polling every 20 µs. That costs a tenth of the decisions a second.
package rawconn

import "net"

// Listener wraps the connections that it accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Wrap(accepted), nil
}
