//go:build linux && (amd64 || arm64)

package bypass

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

type conn struct {
	net.Conn
	raw syscall.RawConn
}

// Wrap takes an open TCP or Unix connection. Deadlines and Close work as before.
func Wrap(socket net.Conn) net.Conn {
	raw, _ := socket.(syscall.Conn).SyscallConn() // Only a nil connection has none.
	return &conn{socket, raw}
}

// transfer is recvfrom or sendto, with no address. b must not be empty.
func transfer(call, fd uintptr, b []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), flags|syscall.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (c *conn) Read(b []byte) (n int, err error) {
	if len(b) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.raw.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_RECVFROM, fd, b, 0)
		return errno != syscall.EAGAIN
	})
	err = c.failure("read", errno, err)
	if err == nil && n == 0 {
		err = io.EOF
	}
	return n, err
}

func (c *conn) Write(b []byte) (n int, err error) {
	var errno syscall.Errno
	err = c.raw.Write(func(fd uintptr) bool {
		errno = 0
		for errno == 0 && n < len(b) {
			var sent int
			sent, errno = transfer(syscall.SYS_SENDTO, fd, b[n:], syscall.MSG_NOSIGNAL)
			n += sent
		}
		return errno != syscall.EAGAIN
	})
	return n, c.failure("write", errno, err)
}

// failure returns the error of the wait for the socket, or else that of the system
// call. It has the form of package net's errors, since callers test for their kinds.
func (c *conn) failure(op string, errno syscall.Errno, waiting error) error {
	if waiting != nil || errno == 0 {
		return waiting
	}
	local := c.LocalAddr()
	return &net.OpError{Op: op, Net: local.Network(), Source: local, Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}

// SyscallConn serves go-redis, which peeks at a connection before each command
// to see whether the server has closed it.
func (c *conn) SyscallConn() (syscall.RawConn, error) { return peeker{c.raw}, nil }

// peeker calls a reader only if there is data, an end or an error to find.
type peeker struct{ syscall.RawConn }

func (p peeker) Read(peek func(fd uintptr) bool) error {
	return p.RawConn.Read(func(fd uintptr) bool {
		_, errno := transfer(syscall.SYS_RECVFROM, fd, make([]byte, 1), syscall.MSG_PEEK)
		return errno == syscall.EAGAIN || peek(fd)
	})
}
