package dashboard

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

// notesServer asks a real issuer about each token, and its one tool says whose that is.
type notesServer struct {
	resource, issuer, secret string

	mu      sync.Mutex
	last    string
	refused map[string]bool
}

type introspection struct {
	Active          bool
	Sub, Aud, Scope string
}

func (s *notesServer) introspect(token string) (found introspection) {
	response, err := http.PostForm(strings.Replace(s.issuer, "//", "//server:"+s.secret+"@", 1)+"/token/introspection", url.Values{"token": {token}})
	if err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&found) // then it is not active
	}
	return found
}

func (s *notesServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/about" {
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["notes"]}`, s.resource, s.issuer)
		return
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	found := s.introspect(token)
	if !found.Active || found.Aud != s.resource || found.Scope != "notes" || s.refused[token] {
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	s.last = token
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, map[string]string{
		wire.MethodInitialize: `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}`,
		wire.MethodList:       `{"tools":[{"name":"whoami","inputSchema":{"type":"object"}}]}`,
		wire.MethodCall:       fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, found.Sub),
	}[request.Method])
}

// startIssuer runs a script around oidc-provider, and returns its address.
func startIssuer(t *testing.T, script, argument, variable string) string {
	dir := filepath.Join(testenv.Root(), "e2e", "testdata", "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules", "oidc-provider")); err != nil {
		testenv.Absent(t, "e2e/testdata/node/node_modules (npm ci --ignore-scripts)")
	}
	issuer := exec.Command(testenv.Need(t, "node"), filepath.Join(dir, script), argument)
	issuer.Env = append(os.Environ(), variable)
	_, err := issuer.StdinPipe()
	must(t, err)
	return rig.Listen(t, issuer).URL()
}

func TestBrowserSignsInAtARealIssuer(t *testing.T) {
	t.Parallel()
	b, home := newBrowser(t), rig.NewHome(t, "")
	notes := &notesServer{secret: rand.Text(), refused: map[string]bool{}}
	server := httptest.NewUnstartedServer(notes)
	notes.resource = "http://" + server.Listener.Addr().String() + "/mcp"
	notes.issuer = startIssuer(t, "issuer.mjs", notes.resource, "SERVER_SECRET="+notes.secret)
	server.Start()
	defer server.Close()

	wrapper := rig.Start(t, home.Command("run", "--url", notes.resource))
	wrapper.Greet()
	login := home.StartLogin(rig.ToldToRun(wrapper.Call("whoami", "{}").Text()) + " --no-browser")
	b.open(login.URL())
	b.do(chromedp.SendKeys(chromedp.CSS("[name=login]"), "ada"), chromedp.SendKeys(chromedp.CSS("[name=password]"), rand.Text()))
	b.follow("button[type=submit]")
	b.shows("notes", "offline access")
	b.follow("button[type=submit]")
	b.shows("decklog has the answer")
	must(t, login.Cmd.Wait())

	// The issuer gives a token for this audience only if the refresh names it too.
	for range 3 {
		if answer := wrapper.Call("whoami", "{}"); answer.Text() != "ada" {
			t.Fatalf("the call gave %+v", answer)
		}
		notes.mu.Lock()
		notes.refused[notes.last] = true
		notes.mu.Unlock()
	}
	if len(notes.refused) != 3 || !notes.introspect(notes.last).Active {
		t.Fatalf("%d tokens were used, and the last is %+v", len(notes.refused), notes.introspect(notes.last))
	}
	home.Run("logout", notes.resource)
	if notes.introspect(notes.last).Active {
		t.Error("the token outlives the sign-out")
	}
}
