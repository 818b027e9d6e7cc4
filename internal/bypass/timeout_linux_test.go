package bypass

import (
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAnAcceptedConnectionHasTheUserTimeout(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	accepted, err := Listener{Listener: listener, UserTimeout: 20 * time.Second}.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()

	raw, _ := accepted.(syscall.Conn).SyscallConn()
	var milliseconds int
	_ = raw.Control(func(fd uintptr) {
		milliseconds, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
	})
	if err != nil || milliseconds != 20_000 {
		t.Errorf("TCP_USER_TIMEOUT is %d ms, want 20000; error %v", milliseconds, err)
	}
}
