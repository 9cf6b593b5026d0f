package stored

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

// The stored homes depend on these values.
var (
	keyFile = strings.Repeat("stored home ", 4)
	apiKey  = "dlk_" + strings.Repeat("0123456789abcdef", 4)
)

// refund is the input of the open approval. Its address is masked in rows.
const refund = `{"order_id":7,"amount":120,"email":"buyer@example.com"}`

// equip gives a home what a stored one lacks: its key file, and depot on the path.
func equip(t *testing.T, h *rig.Home) {
	accesstest.Must(0, os.WriteFile(h.Path("key"), []byte(keyFile), 0o600))(t)
	h.Env = append(h.Env, "PATH="+filepath.Dir(testenv.Build(t, "./e2e/stored/depot")))
}

// gateway is a running "decklog serve", and one session with it. Calls go this
// way so that they belong to the API key, whichever OS user runs the test.
type gateway struct {
	*testing.T
	base         string
	url, session string
	header       http.Header // for each request
	lastID       int
	kill         func()
}

func serve(t *testing.T, command func(args ...string) *exec.Cmd) *gateway {
	server := rig.Listen(t, command("serve", "--listen", "127.0.0.1:0"))
	return (&gateway{T: t, base: server.URL(), kill: server.Kill}).to("depot")
}

// to begins another session.
func (g *gateway) to(server string) *gateway {
	g = &gateway{T: g.T, base: g.base, url: g.base + "/mcp/" + server, kill: g.kill}
	g.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	g.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return g
}

func (g *gateway) post(message string) []byte {
	g.Helper()
	r := accesstest.Must(http.NewRequest(http.MethodPost, g.url, strings.NewReader(message)))(g)
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	maps.Copy(r.Header, g.header)
	if g.session != "" {
		r.Header.Set("Mcp-Session-Id", g.session)
	}
	client := http.Client{Transport: accesstest.Bearer(apiKey), Timeout: rig.Patience}
	response, err := client.Do(r)
	if err != nil {
		g.Fatal(err)
	}
	defer response.Body.Close()
	body := accesstest.Must(io.ReadAll(response.Body))(g)
	if response.StatusCode >= http.StatusMultipleChoices {
		g.Fatalf("%s got %d %s", message, response.StatusCode, body)
	}
	if g.session == "" {
		g.session = response.Header.Get("Mcp-Session-Id")
	}
	return body
}

// expect makes a call that must end with this code, or succeed if it is empty.
func (g *gateway) expect(code, tool, arguments string) {
	g.Helper()
	g.lastID++
	body := g.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, g.lastID, tool, arguments))
	if i := bytes.LastIndex(body, []byte("data: ")); i >= 0 { // the answer is a stream's last event
		body = body[i+len("data: "):]
	}
	var a rig.Answer
	if err := json.Unmarshal(body, &a); err != nil || a.Code() != code || a.OK() != (code == "") {
		g.Fatalf("%s got %s, want the code %q", tool, body, code)
	}
}
