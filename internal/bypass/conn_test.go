package bypass

import (
	"errors"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
)

func pipe(network, address string) (client, server net.Conn, stop func(), err error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	client, err = net.Dial(network, listener.Addr().String())
	if err != nil {
		return nil, nil, nil, err
	}
	server, err = Listener{Listener: listener}.Accept()
	return Wrap(client), server, func() { _, _ = client.Close(), server.Close() }, err
}

func TestItIsANetConn(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		t.Run(network, func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) { return pipe(network, address) })
		})
	}
}

func TestAWriteToAClosedPeerFailsAsInPackageNet(t *testing.T) {
	client, server, stop, err := pipe("unix", filepath.Join(t.TempDir(), "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	_ = server.Close()
	_, err = client.Write([]byte("x"))
	if !errors.Is(err, syscall.EPIPE) || !errors.As(err, new(*net.OpError)) {
		t.Errorf("%#v", err)
	}
}
