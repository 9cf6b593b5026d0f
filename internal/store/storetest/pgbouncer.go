package storetest

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

// Round robin gives each transaction another session, where there is one.
const bouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
server_login_retry = 1
`

// PgBouncer starts one in transaction mode, with so many sessions to the
// database at location, and returns the URL that leads through it.
func PgBouncer(t testing.TB, location string, sessions int) string {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/pgbouncer") // not on every user's PATH
	if err != nil {
		program = testenv.Need(t, "pgbouncer")
	}
	u, urlErr := url.Parse(location)
	dir, dirErr := os.MkdirTemp("", "decklog-pgbouncer-")
	free, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(urlErr, dirErr, listenErr); err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	config := fmt.Appendf(nil, bouncerConfig, u.Hostname(), u.Port(), free.Addr().(*net.TCPAddr).Port, sessions)

	// It ends when its stdin does, however the test binary ends.
	cmd := exec.Command("sh", "-c", `"$0" -q config & read -r _; kill -KILL $!; rm -rf "$PWD"`, program)
	cmd.Dir = dir
	stdin, err := cmd.StdinPipe()
	err = errors.Join(err, detach(cmd), free.Close(),
		os.WriteFile(filepath.Join(dir, "config"), config, 0o644),
		os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o644))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait()
	})
	u.Host = free.Addr().String()
	testenv.Eventually(t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("tcp", u.Host)
		return err == nil && conn.Close() == nil
	})
	return u.String()
}
