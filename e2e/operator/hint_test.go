//go:build unix

package operator

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

var hint = regexp.MustCompile("`(decklog [^`]*)`")

// follow runs the last command that text suggests, with more, in a shell that knows nothing of the home.
func (s site) follow(text string, more ...string) string {
	s.Helper()
	found := hint.FindAllStringSubmatch(text, -1)
	if found == nil {
		s.Fatalf("no command in: %s", text)
	}
	line := found[len(found)-1][1]
	cmd := exec.Command("/bin/sh", append([]string{"-c", line + ` "$@"`, "sh"}, more...)...)
	cmd.Dir = s.TempDir()
	cmd.Env = []string{"PATH=" + filepath.Dir(testenv.Build(s, "./cmd/decklog")), "HOME=" + cmd.Dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func TestAnAgentsHintWorksInAnotherShell(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), `it's a "$folder" \ *`)
	s := site{t, rig.NewHomeIn(t, filepath.Join(outside, "home"), ""), outside}
	ok(t, os.Mkdir(outside, 0o700))
	ok(t, os.WriteFile(s.aside("team.yaml"), []byte("store: team.db\n"+holdChanges), 0o600))
	cmd := s.Command(append([]string{"run", "--config", "team.yaml", "--workspace", "a; b", "--"}, s.Puppet()...)...)
	cmd.Dir = outside
	w := rig.Start(t, cmd)
	w.Greet()

	s.follow(w.Call("change", `{"mark":"allowed"}`).Text(), "--yes")
	s.wantChange(w)
}

func TestARemoteAgentGetsALinkAndNoPath(t *testing.T) {
	t.Parallel()
	for _, configured := range []string{"", "https://decklog.example"} {
		s := newSite(t, "")
		config := "auth: none\nservers: {shop: {command: ['" + s.Puppet()[0] + "']}}\n" + holdChanges
		if configured != "" {
			config += "\ndashboard_url: " + configured
		}
		ok(t, os.WriteFile(s.Path("decklog.yaml"), []byte(config), 0o600))
		gateway := s.Serve().URL()
		change := func() string {
			request, err := http.NewRequest(http.MethodPost, gateway+"/mcp/shop", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"change",
				"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`))
			ok(t, err)
			request.Header = http.Header{
				"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
				"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"change"},
			}
			response, err := http.DefaultClient.Do(request)
			ok(t, err)
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			ok(t, err)
			return string(answer)
		}
		wantWithNoPath := func(want string) {
			if answer := change(); !strings.Contains(answer, want) || strings.Contains(answer, s.outside) || strings.Contains(answer, "`decklog") {
				t.Errorf("want %q and no path in: %s", want, answer)
			}
		}
		wantWithNoPath(cmp.Or(configured, gateway) + "/approvals/")
		s.loseKey()
		wantWithNoPath("store or key file was lost")
	}
}

func TestPauseSaysWhenAWrapperUsesAnotherStore(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ok(t, os.WriteFile(s.aside("team.yaml"), []byte("store: team.db"), 0o600))
	w := rig.Start(t, s.Command(append([]string{"run", "--config", s.aside("team.yaml"), "--"}, s.Puppet()...)...))
	w.Greet()
	s.wantChange(w)
	if said := s.fails("pause"); !strings.Contains(said, "there is no store at "+s.Path("decklog.db")) {
		t.Errorf("with no store in the home: %s", said)
	}
	said, err := s.WithStore().Command("pause").CombinedOutput()
	if err != nil || !strings.Contains(string(said), "does not cover 1 process") {
		t.Errorf("with an old store in the home: %v: %s", err, said)
	}
}
