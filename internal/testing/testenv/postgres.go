package testenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // The driver.
)

// Postgres is a PostgreSQL that a test can stop, crash, freeze and restart.
type Postgres struct {
	Database
	program, dir string
	owner        *syscall.Credential
	port         int
	// frozen has the server's own processes that Freeze has stopped.
	frozen []int
}

// StartPostgres starts PostgreSQL.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	program, err := filepath.EvalSymlinks(Tool(t, "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	p := &Postgres{program: program, port: FreePort()}
	p.URL = databaseURL("postgres", p.port, "postgres")
	p.dir, p.owner = unprivilegedDir(t)
	err = os.WriteFile(filepath.Join(p.dir, "password"), []byte(SQLPassword), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	Output(t, p.command(filepath.Join(filepath.Dir(program), "initdb"),
		"-D", "data", "-U", "shop", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"))
	p.Restart(t)
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Restart starts the server again on its port and its data, after Stop or Crash.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Process = Start(t, p.command(p.program, "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-F", "-c", "timezone=Asia/Tokyo"))
	t.Cleanup(p.Crash)
	p.connect(t, "pgx", p.URL)
}

// Stop ends the sessions, writes all data and ends the server.
func (p *Postgres) Stop() { p.end(syscall.SIGINT) }

// Crash ends the server and its own processes at once. The next start recovers from the log.
func (p *Postgres) Crash() { p.end(syscall.SIGQUIT) }

func (p *Postgres) end(signal syscall.Signal) {
	p.Thaw()
	p.Signal(signal)
	<-p.exited
}

// Freeze makes the server answer nothing until Thaw. Its connections stay open.
func (p *Postgres) Freeze(t testing.TB) {
	t.Helper()
	conn, err := p.DB.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// Each session has a process of its own, and a stopped server starts no more.
	p.Signal(syscall.SIGSTOP)
	rows, err := conn.QueryContext(t.Context(), "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var pid int
		err = rows.Scan(&pid)
		if err != nil {
			break
		}
		p.frozen = append(p.frozen, pid)
	}
	err = errors.Join(err, rows.Err())
	if err != nil {
		t.Fatal(err)
	}
	p.signalFrozen(syscall.SIGSTOP)
}

// Thaw lets a frozen server go on.
func (p *Postgres) Thaw() {
	p.signalFrozen(syscall.SIGCONT)
	p.frozen = nil
	p.Signal(syscall.SIGCONT)
}

func (p *Postgres) signalFrozen(signal syscall.Signal) {
	for _, pid := range p.frozen {
		_ = syscall.Kill(pid, signal) // The session may have ended.
	}
}
