package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/decklog/decklog/e2e/rig"
)

// signInSite is a strict issuer, and a server that takes its tokens: at /mcp, and over
// HTTP+SSE at /sse. The second use of a refresh token ends the grant.
type signInSite struct {
	*testing.T
	issuer, server string
	lifetime       int // of an access token, in seconds
	listTakes      time.Duration
	waiting        atomic.Bool // the library's tool "wait" is running

	mu        sync.Mutex // guards the rest
	asked     url.Values // at the last authorization
	access    map[string]time.Time
	refresh   string
	secrets   []string // all that it has issued
	rotations int
	reuses    int
	users     map[string]bool // the X-Process of each who has sent the newest token
	header    http.Header     // of the last request that the server took
	// onRefresh may answer in the issuer's place, and reports whether it has. It runs without the lock.
	onRefresh func(w http.ResponseWriter, r *http.Request, rotate func() []byte) bool
}

func newSignInSite(t *testing.T, lifetime int) *signInSite {
	s := &signInSite{T: t, lifetime: lifetime, access: map[string]time.Time{}}
	issuer, server := http.NewServeMux(), http.NewServeMux()
	for address, mux := range map[*string]*http.ServeMux{&s.issuer: issuer, &s.server: server} {
		listening := httptest.NewServer(mux)
		t.Cleanup(listening.Close)
		*address = listening.URL
	}
	document := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { signInJSON(w, http.StatusOK, []byte(text)) }
	}
	issuer.Handle("/.well-known/oauth-authorization-server", document(fmt.Sprintf(`{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize",
		"token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register","code_challenge_methods_supported":["S256"]}`, s.issuer)))
	issuer.Handle("/register", document(`{"client_id":"registered"}`))
	issuer.HandleFunc("/authorize", s.authorize)
	issuer.HandleFunc("/token", s.token)

	tools := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	for _, name := range []string{"read", "write", "echo"} {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		tools.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	get := func(*http.Request) *mcp.Server { return tools }
	server.Handle("/.well-known/oauth-protected-resource", document(fmt.Sprintf(`{"resource":"%s/","authorization_servers":[%q],"scopes_supported":["read"]}`, s.server, s.issuer)))
	server.Handle("/mcp", s.protect(mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})))
	s.addVariants(server)
	server.Handle("/sse", s.protect(mcp.NewSSEHandler(get, nil)))
	return s
}

func signInJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have been killed
}

func (s *signInSite) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *signInSite) authorize(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	s.locked(func() { s.asked = q })
	http.Redirect(w, r, q.Get("redirect_uri")+"?code=granted&state="+q.Get("state"), http.StatusFound)
}

func (s *signInSite) token(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("resource") != s.server+"/" {
		s.Errorf("a token was asked for the resource %q", r.FormValue("resource"))
	}
	grant := func() []byte {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case r.FormValue("grant_type") == "client_credentials":
			if id, secret, _ := r.BasicAuth(); id != "gateway" || secret != s.secrets[0] {
				return fmt.Appendf(nil, `{"error":"invalid_client","error_description":"not %s"}`, secret)
			}
			s.asked = r.Form
		case r.FormValue("grant_type") == "authorization_code":
			if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != s.asked.Get("code_challenge") {
				return []byte(`{"error":"invalid_grant"}`)
			}
		case r.FormValue("refresh_token") == s.refresh:
			s.rotations++
		default:
			s.reuses, s.refresh = s.reuses+1, ""
			clear(s.access)
			return fmt.Appendf(nil, `{"error":"invalid_grant","error_description":"%s was used before"}`, r.FormValue("refresh_token"))
		}
		// Like words, so that it is not redaction which keeps them out of messages.
		access := fmt.Sprint("plainaccess", strings.Repeat("a", len(s.secrets)), "end")
		s.refresh, s.users = strings.Replace(access, "access", "refresh", 1), map[string]bool{}
		s.access[access], s.secrets = time.Now().Add(time.Duration(s.lifetime)*time.Second), append(s.secrets, s.refresh, access)
		return fmt.Appendf(nil, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":%d}`, access, s.refresh, s.lifetime)
	}
	s.mu.Lock()
	hook := s.onRefresh
	s.mu.Unlock()
	if hook == nil || r.FormValue("grant_type") != "refresh_token" || !hook(w, r, grant) {
		signInAnswer(w, grant())
	}
}

func signInAnswer(w http.ResponseWriter, body []byte) {
	if strings.HasPrefix(string(body), `{"error"`) {
		signInJSON(w, http.StatusBadRequest, body)
	} else {
		signInJSON(w, http.StatusOK, body)
	}
}

// protect asks for the scope "write" for that tool, and has the tool "echo" fail with the token in the reason.
func (s *signInSite) protect(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the handler refuses a part
		r.Body = io.NopCloser(bytes.NewReader(body))
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		valid, mayWrite := time.Now().Before(s.access[token]), slices.Contains(strings.Fields(s.asked.Get("scope")), "write")
		if valid && token == s.secrets[len(s.secrets)-1] {
			s.users[r.Header.Get("X-Process")], s.header = true, r.Header
		}
		s.mu.Unlock()
		switch {
		case !valid:
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.server+`/.well-known/oauth-protected-resource"`)
			http.Error(w, "unknown: "+token, http.StatusUnauthorized)
		case bytes.Contains(body, []byte(`"write"`)) && !mayWrite:
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		case bytes.Contains(body, []byte(`"echo"`)):
			http.Error(w, "I dislike "+token, http.StatusTeapot)
		case bytes.Contains(body, []byte(`"tools/list"`)):
			time.Sleep(s.listTakes)
			next.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// expire makes the server refuse every access token that there is.
func (s *signInSite) expire() { s.locked(func() { clear(s.access) }) }

func (s *signInSite) login(h *rig.Home, command string) {
	s.Helper()
	stderr, err := h.Login(command)
	if err != nil {
		s.Fatalf("%s: %v\n%s", command, err, stderr)
	}
	s.keepsSecret("login's output", stderr)
}

func (s *signInSite) keepsSecret(where, text string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.secrets {
		if strings.Contains(text, secret) {
			s.Errorf("%s holds %s", where, secret)
		}
	}
}

func signInMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func signInConnect(t *testing.T, transport mcp.Transport, revision string, o *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, o).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	signInMust(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

// signInCall returns what the agent reads.
func signInCall(t *testing.T, session *mcp.ClientSession, tool string) string {
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: struct{}{}})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func signInSays(t *testing.T, said string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(said, part) {
			t.Fatalf("want %q in: %s", part, said)
		}
	}
}
