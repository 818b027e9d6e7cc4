package sqlitestore

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestNothingInTheProcessDropsTheFilesLock(t *testing.T) {
	for name, act := range map[string]func(path string) error{
		"a second store": func(path string) error { return open(t, path, nil).Close() },
		"a plain read": func(path string) error {
			_, err := os.ReadFile(path)
			return err
		},
	} {
		path := filepath.Join(t.TempDir(), "a.db")
		open(t, path, nil)
		actErr := act(path)

		// Asked this way, the kernel also shows the locks of this process.
		file, openErr := os.Open(path)
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		err := errors.Join(actErr, openErr, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock), file.Close())
		if err != nil || lock.Type == unix.F_UNLCK {
			t.Errorf("after %s the file has no lock: %v", name, err)
		}
	}
}
