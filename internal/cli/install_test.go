package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["remote-servers"] = startRemoteServers }

// visit is the program "browser", which follows a page's redirects.
func visit() {
	if response, err := http.Get(os.Args[1]); err == nil {
		response.Body.Close()
	}
}

// startRemoteServers sets $REMOTE to an origin with servers of several kinds, whose first request makes the file "contacted".
func startRemoteServers(ts *testscript.TestScript, _ bool, _ []string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "mock"}, nil)
	server.AddTool(&mcp.Tool{Name: "list", InputSchema: map[string]any{"type": "object"}}, nil)
	get := func(*http.Request) *mcp.Server { return server }
	streamable := mcp.NewStreamableHTTPHandler(get, nil)
	refuse := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/metadata"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", streamable)
	mux.Handle("/sse", mcp.NewSSEHandler(get, nil))
	mux.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer granted" {
			streamable.ServeHTTP(w, r)
		} else {
			refuse(w, r)
		}
	})
	for path, document := range map[string]string{
		"/metadata": `{"resource":"ORIGIN/private","authorization_servers":["ORIGIN"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"ORIGIN","authorization_endpoint":"ORIGIN/authorize","token_endpoint":"ORIGIN/token",
			"registration_endpoint":"ORIGIN/register","code_challenge_methods_supported":["S256"]}`,
		"/register": `{"client_id":"a"}`,
		"/token":    `{"access_token":"granted","token_type":"Bearer"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, strings.ReplaceAll(document, "ORIGIN", "http://"+r.Host))
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=a&state="+r.FormValue("state"), http.StatusFound)
	})
	var posts atomic.Int32
	mux.HandleFunc("/late", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1)%3 == 0 { // tools/list
			refuse(w, r)
		} else {
			streamable.ServeHTTP(w, r)
		}
	})
	stateless := mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: true})
	mux.HandleFunc("/modern", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "" {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			stateless.ServeHTTP(w, r)
		}
	})
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Welcome</html>")) })
	contacted := ts.MkAbs("contacted")
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = os.WriteFile(contacted, nil, 0o600)
		mux.ServeHTTP(w, r)
	}))
	ts.Defer(origin.Close)
	ts.Setenv("REMOTE", origin.URL)
}
