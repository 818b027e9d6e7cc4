package bypass

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout fails only on a connection that is closed, which its first read reports.
func setUserTimeout(conn *net.TCPConn, timeout time.Duration) {
	raw, _ := conn.SyscallConn() // Only a nil connection has none.
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
}
