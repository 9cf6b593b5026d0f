package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/internal/testenv"
)

// server is a PostgreSQL of the test binary's own.
type server struct {
	port      int
	password  string
	databases atomic.Int64

	orders  io.WriteCloser // to the keeper
	replies io.Reader
}

// keeper runs the server for as long as its stdin is open. So the server and
// its files go when the test binary does, however that ends.
const keeper = `
bin=$1 dir=$2 port=$3 frozen=
trap '' INT HUP TERM PIPE
stop() { "$bin/pg_ctl" -D "$dir/data" -m immediate -w stop; }
start() {
	"$bin/pg_ctl" -D "$dir/data" -w start -o "-p $port -h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c max_connections=300"
}
freeze() { # the postmaster first, so that it starts no more children
	frozen=$(head -n 1 "$dir/data/postmaster.pid") && kill -STOP "$frozen" || return
	frozen="$frozen $(grep -ls "^PPid:.$frozen\$" /proc/[0-9]*/status | cut -d / -f 3)"
	kill -STOP $frozen || true # a child may just have ended
}
thaw() { [ -z "$frozen" ] || kill -CONT $frozen; frozen=; }
create() {
	echo "$PASSWORD" >"$dir/password" &&
		"$bin/initdb" -D "$dir/data" -U decklog -A password --pwfile "$dir/password" -E UTF8 --no-locale --no-sync
}
follow() { PGPASSWORD=$PASSWORD "$bin/pg_basebackup" -h 127.0.0.1 -p "$1" -U decklog -D "$dir/data" -R -c fast --no-sync; }
promote() { "$bin/pg_ctl" -D "$dir/data" -w promote; }
demote() { touch "$dir/data/standby.signal" && start; }
while read -r order argument; do
	if "$order" "$argument" </dev/null >>"$dir/log" 2>&1; then printf y; else printf n; tail -c 2000 "$dir/log"; break; fi
done
exec >/dev/null 2>&1
thaw
stop
rm -rf "$dir"
`

var programs = sync.OnceValue(func() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if path, err := exec.LookPath("pg_ctl"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return ""
	}
	path, _ := filepath.EvalSymlinks(found[len(found)-1]) // not every program may be linked
	return filepath.Dir(path)
})

var shared = sync.OnceValues(func() (*server, error) { return launch(rand.Text(), "create") })

// Postgres returns the URL of a new, empty database on loopback. With
// DECKLOG_TEST_PGBOUNCER set, it leads through PgBouncer.
func Postgres(t testing.TB) string {
	t.Helper()
	location := DirectPostgres(t)
	if os.Getenv("DECKLOG_TEST_PGBOUNCER") != "" {
		return PgBouncer(t, location, 4)
	}
	return location
}

// DirectPostgres is Postgres, never through PgBouncer.
func DirectPostgres(t testing.TB) string {
	t.Helper()
	s := need(t)
	name := fmt.Sprint("test", s.databases.Add(1))
	conn, err := pgx.Connect(t.Context(), s.url("postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if _, err := conn.Exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

// StopPostgres crashes the server, until start is called or the test ends.
// All tests share that server, so this one must not be parallel.
func StopPostgres(t testing.TB) (start func()) {
	t.Helper()
	return interrupt(t, "stop", "start")
}

// FreezePostgres is like StopPostgres, but the server hangs: its connections
// stay open, new ones are accepted, and none is answered.
func FreezePostgres(t testing.TB) (thaw func()) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the tests find PostgreSQL's processes in /proc")
	}
	return interrupt(t, "freeze", "thaw")
}

func interrupt(t testing.TB, begin, end string) (resume func()) {
	t.Helper()
	s := need(t)
	if err := s.order(begin); err != nil {
		t.Fatal(err)
	}
	resume = sync.OnceFunc(func() {
		if err := s.order(end); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(resume)
	return resume
}

func needPrograms(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the tests start PostgreSQL with a POSIX shell")
	}
	if programs() == "" {
		testenv.Absent(t, "PostgreSQL")
	}
}

func need(t testing.TB) *server {
	t.Helper()
	needPrograms(t)
	s, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// launch starts a server on the files that an order makes.
func launch(password, order string) (*server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{port: free.Addr().(*net.TCPAddr).Port, password: password}
	defer free.Close()
	dir, err := os.MkdirTemp("", "decklog-postgres-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", keeper, "keeper", programs(), dir, fmt.Sprint(s.port))
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PASSWORD="+s.password)
	var inErr, outErr error
	s.orders, inErr = cmd.StdinPipe()
	s.replies, outErr = cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr, detach(cmd)); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := s.order(order); err != nil {
		return nil, err
	}
	free.Close()
	return s, s.order("start")
}

func (s *server) order(order string) error {
	if _, err := fmt.Fprintln(s.orders, order); err != nil {
		return err
	}
	reply := make([]byte, 1)
	if _, err := s.replies.Read(reply); err != nil || reply[0] == 'y' {
		return err
	}
	log, _ := io.ReadAll(s.replies)
	return fmt.Errorf("PostgreSQL: %s failed:\n%s", order, log)
}

func (s *server) url(database string) string {
	return fmt.Sprintf("postgres://decklog:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}
