// Package sqlitefile opens a SQLite file that several pools and processes write to.
package sqlitefile

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
)

// File is the absolute path of a file that exists.
type File string

// creating keeps one Create from locking a new file that another has not closed yet.
var creating sync.Mutex

// Create makes the file if it is absent, as SQLite would let everyone read it. It never
// opens a file that exists: closing that would drop the POSIX locks that the process holds on it.
func Create(path string) (File, error) {
	if path == "" {
		return "", errors.New("write sqlite:PATH, with the path of a file")
	}
	// These locks hold even if other code in the process opens and closes the file. Only
	// Linux has them, and a program that has already used the driver keeps POSIX locks.
	_, _ = sqlite.OFDLocking(true)

	creating.Lock()
	defer creating.Unlock()
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createEmpty(path)
	}
	if err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(path)
	return File(absolute), err
}

func createEmpty(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Durable returns a pool whose commits survive a loss of power. A writer waits for the file for up to timeout.
func (f File) Durable(timeout time.Duration) *sql.DB { return f.connect("FULL", timeout) }

// Quick is like Durable, but its commits do not wait for the disk. They survive a killed process.
func (f File) Quick(timeout time.Duration) *sql.DB { return f.connect("NORMAL", timeout) }

func (f File) connect(synchronous string, timeout time.Duration) *sql.DB {
	address := url.URL{Scheme: "file", Path: string(f)}
	address.RawQuery = fmt.Sprintf("_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=journal_mode(WAL)&_pragma=synchronous(%s)",
		timeout.Milliseconds(), synchronous)
	db, _ := sql.Open("sqlite", address.String()) // It cannot fail, as the driver is registered.
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	return db
}
