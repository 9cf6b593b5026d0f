//go:build unix

package operator

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

func unzip(t *testing.T, path string) map[string]string {
	archive := accesstest.Must(zip.OpenReader(path))(t)
	defer archive.Close()
	files := map[string]string{}
	for _, f := range archive.File {
		files[f.Name] = string(accesstest.Must(fs.ReadFile(archive, f.Name))(t))
	}
	return files
}

func zipped(t *testing.T, files map[string]string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range files {
		accesstest.Must(accesstest.Must(archive.Create(name))(t).Write([]byte(text)))(t)
	}
	ok(t, archive.Close())
	return out.Bytes()
}

// asAuditor verifies a bundle on a machine that has nothing else.
func asAuditor(t *testing.T, bundle []byte, flags ...string) (said string, passed bool) {
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, "q1.zip"), bundle, 0o600))
	cmd := exec.Command(testenv.Build(t, "./cmd/decklog"), append([]string{"audit", "verify", "q1.zip"}, flags...)...)
	cmd.Dir, cmd.Env = dir, []string{}
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func TestABundleNamesPeopleAsTheyWereCalledThen(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, "store: '"+location+"'")
		s.wrap().Close()
		db := accesstest.Must(store.Open(location))(t)
		defer db.Close()
		for i, name := range []string{"byron", "", "lovelace"} { // a token may have no name
			at := time.Now().Add(time.Duration(i-3) * time.Hour)
			ok(t, db.NoteUses(t.Context(), []store.Use{{Workspace: "default", ID: "ada", ByToken: true, Name: name, Time: at}}))
			ok(t, storetest.Append(t.Context(), db, "default", audit.Event{Kind: audit.Approved, Actor: "ada", Time: at, Call: fmt.Sprint("c", i)}))
		}
		wantSaid := func(wants ...string) {
			s.Home.Run("audit", "bundle", "--out", s.aside("q1.zip"))
			said := string(s.Home.Run("audit", "verify", s.aside("q1.zip")))
			for i, want := range wants {
				if !strings.Contains(said, fmt.Sprint(", ", want, " approved call c", i)) {
					t.Errorf("call %d was not approved by %s:\n%s", i, want, said)
				}
			}
		}
		wantSaid("byron (ada)", "byron (ada)", "lovelace (ada)")
		s.Home.Run("people", "forget", "ada")
		wantSaid("ada", "ada", "ada")
	})
}

func TestAnAuditorNeedsOnlyTheBundleAndTheBinary(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		const secret = "plum" + "pudding"
		s := newSite(t, "store: '"+location+"'\n"+`
servers: {shop: {command: [shop], env: {PASS: `+secret+`}}}
rules:
  - {name: big refunds, tool: change, approval: {wait: 0s}}
  - {name: no echoes, tool: echo, deny: Be quiet.}
`)
		s.wrap().Close()
		s.Home.Run("pause")
		s.Home.Run("resume")
		since := time.Now()
		w := s.wrap()
		w.Call("echo", `{}`)
		w.Call("change", `{}`)
		s.Home.Run("approvals", "approve", rig.Lines[struct{ ID string }](t, s.Home.Run("approvals", "list", "--json"))[0].ID, "--yes")
		if a := w.Call("change", `{}`); !a.OK() {
			t.Fatalf("the approved call: %+v", a)
		}
		w.Close()
		until := time.Now()
		s.Home.Run("pause")
		s.Home.Run("audit", "bundle", "--since", since.Format(time.RFC3339Nano), "--until", until.Format(time.RFC3339Nano), "--out", s.aside("q1.zip"))
		ok(t, os.WriteFile(s.aside("audit.pub"), s.Home.Run("audit", "pubkey"), 0o600))
		bundle, files := accesstest.Must(os.ReadFile(s.aside("q1.zip")))(t), unzip(t, s.aside("q1.zip"))

		said, passed := asAuditor(t, bundle)
		files["said"] = said
		for name, wants := range map[string][]string{
			"said":                  {"none is missing", "fingerprint", "unproved without --pubkey", call.User() + " approved call", `under the rule "big refunds"`},
			"README.html":           {"How to check it", "<td>approved", "<td>big refunds", "<td>ran", "policies/entry-1.yaml"},
			"policies/entry-1.yaml": {"name: big refunds", "PASS:"},
			"refused.jsonl":         {`"rule":"no echoes"`},
			"actors.jsonl":          {call.User()},
		} {
			for _, want := range wants {
				if !passed || !strings.Contains(files[name], want) {
					t.Errorf("no %q in %s:\n%s", want, name, files[name])
				}
			}
		}
		delete(files, "said")
		if strings.Contains(files["entries.jsonl"], "paused") {
			t.Errorf("entries from outside the period:\n%s", files["entries.jsonl"])
		}
		if said, passed := asAuditor(t, zipped(t, files), "--pubkey", s.aside("audit.pub")); !passed || strings.Contains(said, "unproved") {
			t.Errorf("with the key: %s", said)
		}

		unpacked := t.TempDir()
		ok(t, os.CopyFS(unpacked, accesstest.Must(zip.NewReader(bytes.NewReader(bundle), int64(len(bundle))))(t)))
		said, passed = asAuditor(t, bundle, "--pubkey", filepath.Join(unpacked, "audit.pub"), "--checkpoint", filepath.Join(unpacked, "checkpoint.txt"))
		if !passed || !strings.Contains(said, "unproved") || strings.Contains(said, "confirms") {
			t.Errorf("the bundle vouched for itself: %s", said)
		}

		wantFailure := func(what string, bundle []byte) {
			if said, passed := asAuditor(t, bundle); passed || strings.Contains(said, "OK") {
				t.Errorf("%s passed: %s", what, said)
			}
		}
		wantFailure("half of the file", bundle[:len(bundle)/2])
		for name, text := range files {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret", name)
			}
			altered := maps.Clone(files)
			altered[name] = strings.Replace(text, "e", "a", 1)
			wantFailure("an edit of "+name, zipped(t, altered))
			delete(altered, name)
			wantFailure("a copy without "+name, zipped(t, altered))
		}
		files["policies/entry-2.yaml"] = "rules: []"
		wantFailure("an added file", zipped(t, files))
	})
}
