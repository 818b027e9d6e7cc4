package server

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// listen takes IP:PORT or unix:PATH. A socket file is open to its owner and group.
func listen(address string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, "unix:")
	if !isSocket {
		return net.Listen("tcp", address)
	}
	path = strings.TrimPrefix(path, "//")
	if path == "" {
		return nil, errors.New("expected a path after unix:, such as unix:/run/plangate.sock")
	}
	if strings.HasPrefix(path, "@") {
		// An abstract socket has no file.
		return net.Listen("unix", path)
	}
	removeDeadSocket(path)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	err = os.Chmod(path, 0o660)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// removeDeadSocket removes a socket that a killed process left behind. If the file
// stays, for whatever reason, listening on it fails and says so.
func removeDeadSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}
