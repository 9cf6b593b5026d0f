package stored

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

var newHome = flag.String("make", "", "add the stored homes `NAME` and NAME-postgres to testdata")

// Nothing in it runs out for a century.
const configuration = `changed_tools: refuse
rules:
  - tool: ship
    limit: {calls: 3, per: key, every: 36500d}
  - tool: refund
    approval: {wait: 0s, expires: 36500d}
  - {tool: pay, approval: {wait: 0s, expires: 36500d, count: 2}}
  - {tool: report, mark: untrusted}
  - {tool: quote, after: untrusted, deny: Not after a report.}
mark_lifetime: 36500d
tools:
  ship: {bodies: sealed}
auth:
  oidc: {issuer: "${PEOPLE}", audience: "` + accesstest.Audience + `"}
sinks:
  - {name: siem, otlp: "http://` + notesAddress + `"}
servers:
  depot: {command: [depot]}
  notes: {url: "http://` + notesAddress + `/mcp"}
`

// maker runs decklog so that it learns nothing of this machine: as a user with
// no name, in a home that it knows only as its working directory.
type maker struct {
	*testing.T
	home  *rig.Home
	store string // its line of the configuration, if any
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
	m.write(path, []byte(m.store+"retention: "+settings))
	m.run("prune", "--config", "/proc/self/cwd/prune.yaml")
	accesstest.Must(0, os.Remove(path))(m)
}

func (m maker) sql(conn *sql.Conn, statement string, args ...any) {
	accesstest.Must(conn.ExecContext(m.Context(), statement, args...))(m)
}

func (m maker) find(g *gateway, calls int) {
	for range calls {
		g.expect("", "find", fmt.Sprintf(`{"order_id":%d,"colour":"grün"}`, g.lastID%10))
	}
}

// await returns once so many rows are stored.
func (m maker) await(rows int) {
	testenv.Eventually(m, "the rows are stored", func() bool { return bytes.Count(m.run("export"), []byte("\n")) == rows })
}

// TestMake is the generator: go test ./e2e/stored -run Make -make NAME
func TestMake(t *testing.T) {
	if *newHome == "" {
		t.Skip("only with -make")
	}
	t.Run("sqlite", func(t *testing.T) { makeHome(t, *newHome, "") })
	t.Run("postgres", func(t *testing.T) { makeHome(t, *newHome+"-postgres", "store: "+postgresURL+"\n") })
}

func makeHome(t *testing.T, name, store string) {
	out := t.TempDir()
	accesstest.Must(0, os.Mkdir(filepath.Join(out, "home"), 0o700))(t)
	m := maker{t, rig.NewHomeIn(t, filepath.Join(out, "home"), configuration+store), store}
	equip(t, m.home)
	w := newWorld(t, m.home)
	driver, location, lock := "sqlite", m.home.Path("decklog.db")+"?_pragma=busy_timeout(60000)", `BEGIN IMMEDIATE`
	if store != "" {
		driver, location, lock = "pgx", postgresAt(t, m.home), `BEGIN; LOCK calls`
	}

	// It begins under another key file.
	m.write(m.home.Path("key"), bytes.ToUpper([]byte(keyFile)))
	m.run("keys", "create", "trial", "--scope", "read,write,destructive")
	m.write(filepath.Join(out, "former-checkpoint.txt"), m.run("audit", "checkpoint"))
	accesstest.Must(0, os.Rename(m.home.Path("key"), m.home.Path("former")))(t)
	m.write(m.home.Path("key"), []byte(keyFile))
	m.run("rekey", "--old", "former")
	m.run("keys", "rename", rig.Lines[rig.Row](t, m.run("keys", "list", "--json"))[0].ID, "agent")

	// The key's own secret cannot be kept, so it gets one that a test can build.
	db := accesstest.Must(sql.Open(driver, location))(t)
	conn := accesstest.Must(db.Conn(t.Context()))(t)
	m.sql(conn, `UPDATE api_keys SET hash = $1`, fmt.Sprintf("%x", sha256.Sum256([]byte(apiKey))))

	login := rig.Listen(t, m.command("login", "notes", "--client-id", "decklog", "--no-browser"))
	page, err := http.Get(login.URL())
	accesstest.Must(0, err)(t)
	accesstest.Must(0, errors.Join(page.Body.Close(), login.Cmd.Wait()))(t)

	g := serve(t, m.command)
	m.fill(g, w)
	all := maps.Clone(listings)
	maps.Copy(all, laterListings)
	for file, command := range all {
		m.write(filepath.Join(out, file), m.run(command...))
	}
	m.write(filepath.Join(out, "checkpoint.txt"), m.run("audit", "checkpoint"))
	m.write(filepath.Join(out, "audit.pub"), m.run("audit", "pubkey"))
	m.write(filepath.Join(out, "rows.jsonl"), m.run("export"))
	m.run("backup", "../backup")

	// With the store locked, the last rows get no further than the journal.
	g = g.to("depot")
	m.sql(conn, lock)
	m.find(g, journalRows)
	g.kill()
	m.sql(conn, `ROLLBACK`)
	for _, table := range strings.Fields(`call_rollups call_grams tool_definitions sink_cursors audit_checkpoints audit_anchors former_keys key_renames policy_texts`) {
		if err := conn.QueryRowContext(t.Context(), `SELECT 1 FROM `+table).Scan(new(int)); err != nil {
			t.Fatalf("%s: %v", table, err)
		}
	}
	accesstest.Must(0, errors.Join(conn.Close(), db.Close()))(t)

	if store == "" {
		m.zip(filepath.Join(out, "decklog.db.gz"), accesstest.Must(os.ReadFile(m.home.Path("decklog.db")))(t))
	} else {
		dump := accesstest.Must(exec.Command("pg_dump", "--inserts", "--no-owner", location).Output())(t)
		m.zip(filepath.Join(out, "postgres.sql.gz"), regexp.MustCompile(`(?m)^(--|\\|SET ).*\n`).ReplaceAll(dump, nil)) // what only that version's psql reads
	}
	for _, file := range []string{"key", "former", "decklog.db"} {
		accesstest.Must(0, os.RemoveAll(m.home.Path(file)))(t)
	}
	refuseTraces(t, os.DirFS(out), filepath.Dir(out))
	accesstest.Must(0, os.CopyFS(filepath.Join("testdata", name), os.DirFS(out)))(t) // it replaces no file
}

// fill makes the calls. Roll-ups and the index of text take in 256 rows at a time, and most of those go to the archive.
func (m maker) fill(g *gateway, w *world) {
	m.find(g, 256)
	m.await(256)
	m.find(g, archivedRows-256)
	const gap = 10 * time.Second // for prune to start in
	lastArchived := time.Now()
	time.Sleep(gap)

	notes := g.to("notes")
	g.header = http.Header{"Decklog-Run": {"monday"}, "Decklog-Project": {project}}
	g.expect("", "ship", parcel)
	g.expect("", "ship", `{"order_id":8}`)
	g.expect("approval_pending", "refund", refund)
	notes.expect("", "report", `{}`)
	notes.expect("approval_pending", "pay", `{}`)
	m.find(g, 30)
	m.await(g.lastID + notes.lastID)

	w.approve(g, "intruder", "none") // which makes the name known
	w.approve(g, "clerk", stored{T: m.T, Home: m.home}.approvalOf("pay"))
	testenv.Eventually(m, "both people are noted", func() bool { return bytes.Count(m.run("people", "list", "--json"), []byte("\n")) == 2 })
	m.run("people", "block", "intruder")

	before := m.command("hook", "claude-code")
	before.Stdin = hookEvent("PreToolUse")
	accesstest.Must(before.Output())(m)
	m.home.HoldChores()()
	m.run("pause")

	rows := m.home.Rows()
	testenv.Eventually(m, "the sink has the rows", func() bool { return strings.Contains(w.shipped.String(), rows[len(rows)-1].ID) })
	m.prune(fmt.Sprintf("{age: %dms, archive: archive, sealed: forever}", time.Since(lastArchived).Milliseconds()))
	m.prune("{age: forever, archive: none}")
}

func (m maker) zip(path string, content []byte) {
	var zipped bytes.Buffer
	w := accesstest.Must(gzip.NewWriterLevel(&zipped, gzip.BestCompression))(m)
	accesstest.Must(w.Write(content))(m)
	accesstest.Must(0, w.Close())(m)
	m.write(path, zipped.Bytes())
}

// refuseTraces fails if a file holds a secret, or a name from this machine.
func refuseTraces(t *testing.T, files fs.FS, scratch string) {
	me := accesstest.Must(user.Current())(t)
	traces := []string{keyFile, strings.ToUpper(keyFile), notesToken, "eyJhb", "dlk_", scratch, os.TempDir() + "/", me.HomeDir, `"` + me.Username + `"`}
	if host := accesstest.Must(os.Hostname())(t); len(host) > 4 { // random bytes hold any shorter one
		traces = append(traces, host)
	}
	accesstest.Must(0, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := accesstest.Must(fs.ReadFile(files, path))(t)
		if strings.HasSuffix(path, ".gz") {
			content = unzip(t, content)
		} else if path == "backup" { // zipped between its first line and its two sums
			content = unzip(t, content[bytes.IndexByte(content, '\n')+1:len(content)-2*sha256.Size])
		}
		for _, trace := range traces {
			if bytes.Contains(content, []byte(trace)) || bytes.Contains(content, hex.AppendEncode(nil, []byte(trace))) {
				return fmt.Errorf("%s holds %q", path, trace)
			}
		}
		return nil
	}))(t)
}
