package extproc

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc/peer"
)

// Listener lets the service tell the loss of Envoy from a client that has left. gRPC
// cancels a stream alike in both cases, so on any other listener both count as the latter.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &connection{Conn: accepted, streams: map[*stream]struct{}{}}, nil
}

// connection knows the streams that it carries.
type connection struct {
	net.Conn
	mu      sync.Mutex
	streams map[*stream]struct{}
}

// address leads from a stream to its connection, of which gRPC shows only the addresses.
type address struct {
	net.Addr
	connection *connection
}

func (c *connection) LocalAddr() net.Addr { return address{c.Conn.LocalAddr(), c} }

// Close marks the streams that Envoy had not ended. gRPC calls it before it cancels them.
func (c *connection) Close() error {
	c.mu.Lock()
	for s := range c.streams {
		if s.envoy.Context().Err() == nil {
			s.lostEnvoy.Store(true)
		}
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

// connectionOf returns nil if the stream's connection is not from a Listener.
func connectionOf(ctx context.Context) *connection {
	ends, found := peer.FromContext(ctx)
	if !found {
		return nil
	}
	local, _ := ends.LocalAddr.(address)
	return local.connection
}

func (c *connection) add(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[s] = struct{}{}
}

func (c *connection) remove(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.streams, s)
}
