package watch

import (
	"os"
	"syscall"
)

// hasWriter reports whether some process has the file open for writing, in which
// case Linux refuses a read lease. It tells only the file's owner, and root.
func hasWriter(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() // This ends the lease.
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETLEASE, syscall.F_RDLCK)
	return errno == syscall.EAGAIN
}
