package stored

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

var newHome = flag.String("make", "", "add a stored home with this `NAME` to testdata")

// Nothing in it runs out for a century.
const configuration = `changed_tools: refuse
rules:
  - tool: ship
    limit: {calls: 3, per: key, every: 36500d}
  - tool: refund
    approval: {wait: 0s, expires: 36500d}
servers:
  depot: {command: [depot]}
`

// maker runs decklog so that it learns nothing of this machine: as a user with
// no name, in a home that it knows only as its working directory.
type maker struct {
	*testing.T
	home *rig.Home
}

func (m maker) command(args ...string) *exec.Cmd {
	cmd := m.home.Command(args...)
	cmd.Dir, cmd.Env = m.home.Dir, append(cmd.Env, "DECKLOG_HOME=/proc/self/cwd", "USER=")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 54321, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 54321, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func (m maker) run(args ...string) []byte {
	cmd := m.command(args...)
	cmd.Stderr = m.Output()
	return accesstest.Must(cmd.Output())(m)
}

func (m maker) write(path string, content []byte) {
	accesstest.Must(0, os.WriteFile(path, content, 0o600))(m)
}

func (m maker) prune(settings string) {
	path := m.home.Path("prune.yaml")
	m.write(path, []byte(settings))
	m.run("prune", "--config", "/proc/self/cwd/prune.yaml")
	accesstest.Must(0, os.Remove(path))(m)
}

func (m maker) sql(db *sql.DB, statement string, args ...any) {
	accesstest.Must(db.Exec(statement, args...))(m)
}

func (m maker) find(g *gateway, calls int) {
	for range calls {
		g.expect("", "find", fmt.Sprintf(`{"order_id":%d,"colour":"grün"}`, g.lastID%10))
	}
}

// TestMake is the generator: go test ./e2e/stored -run Make -make NAME
func TestMake(t *testing.T) {
	if *newHome == "" {
		t.Skip("only with -make")
	}
	out := t.TempDir()
	accesstest.Must(0, os.Mkdir(filepath.Join(out, "home"), 0o700))(t)
	m := maker{t, rig.NewHomeIn(t, filepath.Join(out, "home"), configuration)}
	equip(t, m.home)

	// The key's own secret cannot be kept, so it gets one that a test can build.
	m.run("keys", "create", "agent", "--scope", "read,write,destructive")
	db := accesstest.Must(sql.Open("sqlite", m.home.Path("decklog.db")+"?_pragma=busy_timeout(60000)"))(t)
	db.SetMaxOpenConns(1)
	m.sql(db, `UPDATE api_keys SET hash = ?`, fmt.Sprintf("%x", sha256.Sum256([]byte(apiKey))))

	// Roll-ups begin at 500 rows. Most of those go to the archive.
	g := serve(t, m.command)
	m.find(g, archivedRows)
	const gap = 10 * time.Second // for prune to start in
	lastArchived := time.Now()
	time.Sleep(gap)
	m.find(g, 30)
	g.expect("", "ship", `{"order_id":7}`)
	g.expect("", "ship", `{"order_id":8}`)
	g.expect("approval_pending", "refund", refund)
	m.run("pause")
	testenv.Eventually(t, "the rows are stored", func() bool { return bytes.Count(m.run("export"), []byte("\n")) == g.lastID })
	m.prune(fmt.Sprintf("{retention: %dms, archive: archive}", time.Since(lastArchived).Milliseconds()))
	m.prune("{retention: forever, archive: none}")
	for file, command := range listings {
		m.write(filepath.Join(out, file), m.run(command...))
	}
	m.write(filepath.Join(out, "checkpoint.txt"), m.run("audit", "checkpoint"))
	m.write(filepath.Join(out, "audit.pub"), m.run("audit", "pubkey"))
	m.write(filepath.Join(out, "rows.jsonl"), m.run("export"))

	// With the store locked, the last rows get no further than the journal.
	m.sql(db, `BEGIN IMMEDIATE`)
	m.find(g, journalRows)
	g.kill()
	m.sql(db, `ROLLBACK`)
	var periods int
	if err := db.QueryRow(`SELECT count(*) FROM call_rollups`).Scan(&periods); err != nil || periods == 0 {
		t.Fatalf("there are %d roll-ups: %v", periods, err)
	}
	accesstest.Must(0, db.Close())(t)

	accesstest.Must(0, os.Remove(m.home.Path("key")))(t)
	refuseTraces(t, os.DirFS(out), filepath.Dir(out))
	accesstest.Must(0, os.CopyFS(filepath.Join("testdata", *newHome), os.DirFS(out)))(t) // it replaces no file
}

// refuseTraces fails if a file holds a secret, or a name from this machine.
func refuseTraces(t *testing.T, files fs.FS, scratch string) {
	me := accesstest.Must(user.Current())(t)
	traces := []string{keyFile, "dlk_", scratch, os.TempDir() + "/", me.HomeDir, `"` + me.Username + `"`, accesstest.Must(os.Hostname())(t)}
	accesstest.Must(0, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := accesstest.Must(fs.ReadFile(files, path))(t)
		if strings.HasSuffix(path, ".gz") {
			content = accesstest.Must(io.ReadAll(accesstest.Must(gzip.NewReader(bytes.NewReader(content)))(t)))(t)
		}
		for _, trace := range traces {
			if bytes.Contains(content, []byte(trace)) {
				return fmt.Errorf("%s holds %q", path, trace)
			}
		}
		return nil
	}))(t)
}
