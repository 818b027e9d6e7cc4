package testenv

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql" // The driver.
)

// SQLPassword is that of every Database. A URL must escape it.
const SQLPassword = "hunter2@/:?#%"

// Database is an SQL server with one empty database. Its zone is not UTC.
type Database struct {
	*Process
	// URL is the database's as a lookup's dsn, or as books.
	URL string
	// DB is for the test's own statements.
	DB *sql.DB
}

// StartMariaDB starts MariaDB.
func StartMariaDB(t testing.TB) *Database {
	t.Helper()
	dir, owner := unprivilegedDir(t)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(Tool(t, program), append([]string{
			"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve",
			"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
		}, args...)...)
		if owner != nil {
			cmd.Args = append(cmd.Args, "--user=nobody")
		}
		return cmd
	}
	setup := filepath.Join(dir, "setup.sql")
	err := os.WriteFile(setup, fmt.Appendf(nil, "CREATE DATABASE shop CHARACTER SET utf8mb4;\n"+
		"GRANT ALL ON *.* TO shop@'127.0.0.1' IDENTIFIED BY '%s';\n", SQLPassword), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	Output(t, command("mariadb-install-db", "--skip-test-db", "--force"))
	port := FreePort()
	d := &Database{URL: databaseURL("mysql", port, "shop")}
	d.Process = Start(t, command("mariadbd", "--bind-address=127.0.0.1", fmt.Sprint("--port=", port),
		"--socket="+filepath.Join(dir, "socket"), "--init-file="+setup, "--default-time-zone=+09:00"))
	d.connect(t, "mysql", fmt.Sprintf("shop:%s@tcp(%s)/shop?interpolateParams=true", SQLPassword, Loopback(port)))
	return d
}

// Shutdown ends the server and its own processes at once.
func (d *Database) Shutdown() {
	d.Signal(syscall.SIGQUIT)
	<-d.exited
}

func databaseURL(scheme string, port int, name string) string {
	return (&url.URL{Scheme: scheme, User: url.UserPassword("shop", SQLPassword), Host: Loopback(port), Path: name}).String()
}

func (d *Database) connect(t testing.TB, driver, dsn string) {
	t.Helper()
	var err error
	d.DB, err = sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.DB.Close() })
	d.Await(t, func() bool { return d.DB.PingContext(t.Context()) == nil })
}

// Exec runs a statement that must succeed.
func (d *Database) Exec(t testing.TB, statement string) {
	t.Helper()
	_, err := d.DB.ExecContext(t.Context(), statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// unprivilegedDir makes a folder for a server that refuses to run as root. The
// owner is nobody if the test is root, and otherwise nil.
func unprivilegedDir(t testing.TB) (dir string, owner *syscall.Credential) {
	t.Helper()
	// Others cannot enter the parent of t.TempDir.
	dir, err := os.MkdirTemp("", "plangate-sql")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Getuid() != 0 {
		return dir, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	err = errors.Join(uidErr, gidErr, os.Chown(dir, uid, gid))
	if err != nil {
		t.Fatal(err)
	}
	return dir, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
