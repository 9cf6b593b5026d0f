//go:build unix

package operator

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/sealed"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

const (
	sealedWord = "marmalade"
	// The more specific entry takes one tool out again.
	sealedConfig = "auth: none\njsonl: calls.jsonl\ntools: {'*': {bodies: sealed}, fail: {bodies: cleaned}}\n"
)

// edit is arguments of exactly this size, which any decoding would change.
func edit(size int) string {
	const start, end = `{"mark":"m","n":9007199254740993.0,"content":"\u001b[2J\u00e9`, sealedWord + `"}`
	return start + strings.Repeat("x", size-len(start)-len(end)) + end
}

func (s site) reveals() []rig.Entry {
	return slices.DeleteFunc(s.Trail(), func(e rig.Entry) bool { return e.Kind != "revealed" })
}

func (s site) wantNoReveal(id, because string) {
	s.Helper()
	if said := s.fails("show", id, "--reveal"); !strings.Contains(said, because) || strings.Contains(said, sealedWord) {
		s.Errorf("want %q, got %.500s", because, said)
	}
}

// wantHidden looks for the plain text, and for the journal's member.
func (s site) wantHidden(where string, text []byte) {
	s.Helper()
	if len(text) == 0 || bytes.Contains(text, []byte(sealedWord)) || bytes.Contains(text, []byte(`"sealed":`)) {
		s.Errorf("%s has %.500q", where, text)
	}
}

func TestSealedBodiesAreShownOnlyByAnAuditedReveal(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, sealedConfig+"store: '"+location+"'")
		w := s.wrap()
		w.Call("fail", edit(100))
		w.Call("change", edit(sealed.MaxBody+1))
		w.Call("change", edit(sealed.MaxBody))
		w.Call("change", edit(200))
		w.Kill() // so that the last may be only in the journal
		w.Wait()
		ok(t, filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(sealedWord)) {
				t.Errorf("%s has the plain text", path)
			}
			return err
		}))
		rows := s.Rows()
		unsealed, tooLarge, largest, small := rows[0].ID, rows[1].ID, rows[2].ID, rows[3].ID
		for _, command := range []string{"export", "export --format csv", "show " + small, "show --json " + small, "audit export"} {
			s.wantHidden(command, s.Home.Run(strings.Fields(command)...))
		}
		s.wantHidden("the jsonl file", accesstest.Must(os.ReadFile(s.Path("calls.jsonl")))(t))
		if found := s.Home.Run("logs", "--json", "--grep", sealedWord); len(found) > 0 {
			t.Errorf("--grep found %s", found)
		}

		got := rig.Lines[rig.Row](t, s.Home.Run("show", largest, "--reveal", "--json"))[0]
		if string(got.Arguments) != edit(sealed.MaxBody) || !got.Truncated { // the result, which quotes them, is too large
			t.Errorf("revealed %d bytes: %.100s", len(got.Arguments), got.Arguments)
		}
		said, err := s.Command("show", tooLarge, "--reveal").CombinedOutput()
		if s.wantHidden("a body past the limit", said); err != nil || !bytes.Contains(said, []byte("The limit is 1 MiB")) {
			t.Errorf("%v: %s", err, said)
		}
		hinted := accesstest.Must(s.Command("show", small).CombinedOutput())(t)
		if text := s.follow(string(hinted)); strings.Count(text, sealedWord) != 2 || strings.Contains(text, "\x1b") {
			t.Errorf("revealed %q", text)
		}
		s.wantNoReveal(unsealed, "no sealed bodies")

		driver := "sqlite"
		if strings.HasPrefix(location, "postgres") {
			driver = "pgx"
		}
		db := accesstest.Must(sql.Open(driver, location))(t)
		defer db.Close()
		execute := func(statement string) { accesstest.Must(db.Exec(statement))(t) }
		execute(`ALTER TABLE audit_heads RENAME TO aside`)
		s.wantNoReveal(small, "audit trail")
		execute(`ALTER TABLE aside RENAME TO audit_heads`)
		execute(fmt.Sprintf(`UPDATE sealed_bodies SET box = (SELECT box FROM sealed_bodies WHERE id = '%s') WHERE id = '%s'`, small, largest))
		s.wantNoReveal(largest, "cannot be decrypted")
		s.replaceKey()
		s.wantNoReveal(small, rekeyHint)
		ok(t, os.Rename(s.aside("key"), s.Path("key")))

		entries := rig.Lines[struct{ Actor string }](t, s.Home.Run("audit", "list", "--json", "--limit", "1"))
		want := []rig.Entry{{Kind: "revealed", Call: largest}, {Kind: "revealed", Call: tooLarge}, {Kind: "revealed", Call: small}}
		if got := s.reveals(); !slices.Equal(got, want) || entries[0].Actor != call.User() {
			t.Errorf("the trail has %v, the last by %v", got, entries)
		}

		ok(t, os.WriteFile(s.aside("brief.yaml"), []byte("retention: {age: 1ms, archive: old}\nstore: '"+location+"'"), 0o600))
		var pruned struct{ Removed, Sealed int }
		ok(t, json.Unmarshal(s.Home.Run("prune", "--json", "--config", s.aside("brief.yaml")), &pruned))
		if pruned.Removed != 4 || pruned.Sealed != 3 {
			t.Errorf("pruned %+v", pruned)
		}
		s.wantHidden("the archive", accesstest.Must(exec.Command("sh", "-c", `gzip -dc "$0"/*.gz`, s.aside("old")).Output())(t))
	})
}

func TestAGatewayShowsNoSealedBody(t *testing.T) {
	t.Parallel()
	var spans testenv.Buffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&spans, r.Body) }))
	defer collector.Close()
	s := newSite(t, "")
	s.Env = append(s.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	ok(t, os.WriteFile(s.Path("decklog.yaml"), []byte(sealedConfig+"servers: {shop: {command: ['"+s.Puppet()[0]+"']}}"), 0o600))
	gateway, client := s.Serve(), http.Client{Jar: accesstest.Must(cookiejar.New(nil))(t)}
	fetch := func(path, tool, arguments string) []byte {
		request := accesstest.Must(http.NewRequest(http.MethodGet, gateway.URL()+path, nil))(t)
		if tool != "" {
			request = accesstest.Must(http.NewRequest(http.MethodPost, gateway.URL()+path, strings.NewReader(
				`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)))(t)
			request.Header.Set("Content-Type", "application/json")
		}
		response, err := client.Do(request)
		ok(t, err)
		defer response.Body.Close()
		return accesstest.Must(io.ReadAll(response.Body))(t)
	}
	signIn := regexp.MustCompile(`/signin\?token=\w+\n`)
	testenv.Eventually(t, "there is a link to sign in", func() bool { return signIn.MatchString(gateway.Stderr()) })
	fetch(strings.TrimSpace(signIn.FindString(gateway.Stderr())), "", "")
	fetch("/mcp/shop", "change", edit(200))
	var page struct{ Items []rig.Row }
	ok(t, json.Unmarshal(fetch("/api/v1/logs", "", ""), &page))
	id := page.Items[0].ID
	for where, text := range map[string][]byte{
		"the API": fetch("/api/v1/logs/"+id, "", ""), "the dashboard": fetch("/calls/"+id, "", ""), "the log tools": fetch("/mcp", "logs_get", `{"id":"`+id+`"}`),
	} {
		if s.wantHidden(where, text); !bytes.Contains(text, []byte("9007199254740993")) {
			t.Errorf("%s does not show the call: %.500s", where, text)
		}
	}
	gateway.Stop()
	s.wantHidden("telemetry", []byte(spans.String()))
	if text := s.Home.Run("show", id, "--reveal"); !bytes.Contains(text, []byte(sealedWord)) {
		t.Errorf("revealed %s", text)
	}
}
