//go:build !linux || !(amd64 || arm64)

package bypass

import "net"

// Wrap changes nothing here: the raw system calls are those of 64-bit Linux.
func Wrap(socket net.Conn) net.Conn { return socket }
