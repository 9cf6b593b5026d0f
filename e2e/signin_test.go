package e2e

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

func TestSignInReachesARunningWrapper(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, path := range []string{"/mcp", "/sse"} {
		t.Run(path[1:], func(t *testing.T) {
			t.Parallel()
			site, h := newSignInSite(t, 3600), rig.NewHome(t, "")
			site.listTakes = 1200 * time.Millisecond // longer than a call waits for a server that has been failing
			var stderr testenv.Buffer
			cmd, changed := h.Command("run", "--url", site.server+path+"?k="+remoteInURL), make(chan struct{}, 10)
			cmd.Stderr = &stderr
			session := signInConnect(t, &mcp.CommandTransport{Command: cmd}, interopLegacy,
				&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
			call := func(tool string, want ...string) string {
				t.Helper()
				said := signInCall(t, session, tool)
				signInSays(t, said, want...)
				site.keepsSecret("an answer", said)
				return rig.ToldToRun(said)
			}
			command := call("read", "did not run", "`decklog login "+site.server+path+" --home ")
			list, err := session.ListTools(t.Context(), nil)
			signInMust(t, err)
			signInSays(t, session.InitializeResult().Instructions, command)
			signInSays(t, list.Tools[0].Description, command)

			site.login(h, command)
			call("read", "done")
			<-changed
			if list, err = session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 3 {
				t.Fatalf("the tools are %+v, %v", list, err)
			}
			call("echo", "I dislike [redacted]")
			site.expire()
			call("read", "done")

			// The store remembers the scope, for a person who types only the URL.
			call("write", "grant more", path+" --scope write")
			site.login(h, command)
			call("write", "done")
			site.locked(func() {
				signInSays(t, site.asked.Get("scope"), "read write")
				site.refresh = "revoked"
			})
			site.expire()
			site.login(h, call("read", "sign in again"))
			call("read", "done")

			h.Run("logout", strings.ToUpper(site.server[:4])+site.server[4:]+path+"/")
			call("read", "must sign in:", command)
			signInMust(t, session.Close())
			signInSays(t, string(h.Run("export")), `"server":"notes"`)
			trail := string(h.Run("audit", "export"))
			if strings.Count(trail, `"signed_in"`) != 3 || strings.Count(trail, `"signed_out"`) != 1 || strings.Count(trail, `"subject":"`+site.server+path+`"`) != 4 {
				t.Errorf("the trail is:\n%s", trail)
			}
			site.keepsSecret("stderr", stderr.String())
			site.keepsSecret("the log", string(h.Run("export")))
			signInMust(t, filepath.WalkDir(h.Dir, func(path string, _ fs.DirEntry, err error) error {
				text, _ := os.ReadFile(path) // or it is a folder
				site.keepsSecret(path, string(text))
				return err
			}))
		})
	}
}

func TestSignInByPasteOrBrowser(t *testing.T) {
	t.Parallel()
	site, h := newSignInSite(t, 3600), rig.NewHome(t, "")
	h.Env = append(h.Env, "BROWSER="+h.Path("browser"))
	testenv.Need(t, "sh")
	signInMust(t, os.WriteFile(h.Path("browser"), []byte("#!/bin/sh\necho \"$1\" >\"$0.opened\"\n"), 0o700))
	cmd := h.Command("login", site.server+"/mcp", "--client-id", "mine")
	typing, err := cmd.StdinPipe()
	signInMust(t, err)
	login := rig.Listen(t, cmd)
	testenv.Eventually(t, "the browser opens", func() bool {
		opened, _ := os.ReadFile(h.Path("browser.opened")) // not there yet
		return string(opened) == login.URL()+"\n"
	})
	elsewhere := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := elsewhere.Get(login.URL())
	signInMust(t, err)
	response.Body.Close()
	answer := response.Header.Get("Location")

	stray, err := http.Get(answer + "x")
	signInMust(t, err)
	stray.Body.Close()
	signInSays(t, stray.Status, "400")
	_, err = io.WriteString(typing, "granted\n"+answer+"x\n\n  '"+answer+"'\r\n")
	signInMust(t, err)
	signInMust(t, cmd.Wait())
	if strings.Count(login.Stderr(), "not this sign-in's answer") != 2 {
		t.Errorf("login said:\n%s", login.Stderr())
	}
	signInSays(t, site.wrap(h, "").Call("read", "{}").Text(), "done")
	signInSays(t, site.wrap(h, "", "--workspace", "other").Call("read", "{}").Text(), "must sign in:", "--workspace other")

	site.login(h, "decklog login "+site.server+"/mcp")
	site.locked(func() { signInSays(t, site.asked.Get("client_id"), "mine") })
}

// wrap starts a wrapper that the server can tell from others.
func (s *signInSite) wrap(h *rig.Home, name string, flags ...string) *rig.Wrapper {
	w := rig.Start(s.T, h.Command(append([]string{"run", "--url", s.server + "/mcp", "--header", "X-Process: " + name}, flags...)...))
	w.Greet()
	return w
}

// interrupt calls during, at the next refresh. With rotated set, the issuer has by then spent the token.
func (s *signInSite) interrupt(rotated bool, during func()) {
	s.expire()
	s.locked(func() {
		s.onRefresh = func(w http.ResponseWriter, _ *http.Request, rotate func() []byte) bool {
			s.locked(func() { s.onRefresh = nil })
			if !rotated {
				during()
				w.WriteHeader(http.StatusServiceUnavailable)
				return true
			}
			answer := rotate()
			during()
			signInAnswer(w, answer)
			return true
		}
	})
}

func TestSignInOutlivesARefreshThatGoesWrong(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	var cases sync.WaitGroup // they only wait, so more run at once than t.Parallel would allow
	defer cases.Wait()
	for name, test := range map[string]func(site *signInSite, h *rig.Home, first, second *rig.Wrapper){
		"the issuer is down": func(site *signInSite, _ *rig.Home, first, second *rig.Wrapper) {
			site.interrupt(false, func() {})
			signInSays(site.T, first.Call("read", "{}").Text(), "did not run", "Retry later")
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
		"a kill before the answer": func(site *signInSite, _ *rig.Home, first, second *rig.Wrapper) {
			site.interrupt(false, first.Kill)
			first.Send("read", "{}")
			first.Wait()
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
		"a kill after the answer": func(site *signInSite, h *rig.Home, first, second *rig.Wrapper) {
			site.interrupt(true, func() { first.Kill(); first.Wait() })
			first.Send("read", "{}")
			first.Wait()
			said := second.Call("read", "{}").Text()
			signInSays(site.T, said, "sign in again")
			site.login(h, rig.ToldToRun(said))
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
		"the client leaves": func(site *signInSite, _ *rig.Home, first, second *rig.Wrapper) {
			site.interrupt(true, func() {
				_ = first.Cmd.Process.Signal(os.Interrupt) // Windows has only the end of input
				first.In.Close()
				time.Sleep(2 * time.Second) // for it to end, if it would
			})
			first.Send("read", "{}")
			first.Wait()
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
		"the store is locked for longer than a lease": func(site *signInSite, h *rig.Home, first, second *rig.Wrapper) {
			db, err := sql.Open("sqlite", "file:"+h.Path("decklog.db")+"?_pragma=busy_timeout(60000)")
			signInMust(site.T, err)
			defer db.Close()
			db.SetMaxOpenConns(1)
			locked := make(chan error)
			site.interrupt(true, func() {
				_, err := db.Exec("BEGIN IMMEDIATE")
				locked <- err
			})
			first.Send("read", "{}")
			signInMust(site.T, <-locked)
			time.Sleep(9 * time.Second)
			second.Send("read", "{}")
			time.Sleep(2 * time.Second)
			_, err = db.Exec("ROLLBACK")
			signInMust(site.T, err)
			second.Next()
			site.expire()
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
		"a sign-in overtakes it": func(site *signInSite, h *rig.Home, first, second *rig.Wrapper) {
			site.interrupt(true, func() { _, _ = h.Login("decklog login " + site.server + "/mcp") }) // the calls show how it went
			signInSays(site.T, first.Call("read", "{}").Text(), "done")
			site.expire()
			signInSays(site.T, second.Call("read", "{}").Text(), "done")
		},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				site, h := newSignInSite(t, 3600), rig.NewHome(t, "")
				site.login(h, "decklog login "+site.server+"/mcp")
				first, second := site.wrap(h, "first"), site.wrap(h, "second")
				signInSays(t, first.Call("read", "{}").Text()+second.Call("read", "{}").Text(), "donedone")
				test(site, h, first, second)
			})
		})
	}
}

func TestSignInRefusesWhatWouldSendTokensAstray(t *testing.T) {
	t.Parallel()
	site, h := newSignInSite(t, 3600), rig.NewHome(t, "")
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another origin was followed") }))
	defer elsewhere.Close()
	open := httptest.NewServer(http.NotFoundHandler())
	defer open.Close()
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer moved.Close()
	for args, want := range map[string]string{
		open.URL + "/mcp":  "does not ask for a sign-in",
		moved.URL + "/mcp": "redirects to another origin",
		"notes":            "expected an http:// or https:// URL",
		site.server + "/mcp --issuer " + elsewhere.URL:       "the server's issuers are",
		site.server + "/mcp --redirect-url http://localhost": "expected a port of this machine",
	} {
		stderr, err := h.Login("decklog login " + args)
		signInSays(t, fmt.Sprint(err, stderr), "exit status", want)
	}

	site.login(h, "decklog login "+site.server+"/mcp")
	site.expire()
	site.locked(func() {
		site.onRefresh = func(w http.ResponseWriter, r *http.Request, _ func() []byte) bool {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			return true
		}
	})
	signInSays(t, site.wrap(h, "").Call("read", "{}").Text(), "no token for it could be had")

	// Another path has a sign-in of its own, and the command leaves out one that may hold a key.
	key := "k7" + rand.Text()
	keyed := httptest.NewServer(site.protect(nil))
	defer keyed.Close()
	w := rig.Start(t, h.Command("run", "--url", keyed.URL+"/s/"+key+"/mcp"))
	w.Greet()
	said := w.Call("read", "{}").Text()
	signInSays(t, said, "`decklog login URL")
	w.Close()
	if strings.Contains(said+w.Stderr.String(), key) {
		t.Errorf("the key is in: %s%s", said, &w.Stderr)
	}
}

func TestSignInThroughTheGateway(t *testing.T) {
	t.Parallel()
	people, machines := newSignInSite(t, 3600), newSignInSite(t, 3600)
	machines.secrets = []string{"plain" + "secret"}
	h := rig.NewHome(t, fmt.Sprintf(`servers:
  people: {url: %q, workspace: team, caller_header: x-request-id}
  machines: {url: %[2]q, workspace: team, client_credentials: {issuer: %[3]q, client_id: gateway, client_secret: %[4]s}}
  wrong: {url: %[2]q, workspace: team, client_credentials: {issuer: %[3]q, client_id: gateway, client_secret: %[4]s2}}
  library: {url: %[5]q, workspace: team}
  astray: {url: %[1]q, workspace: team, client_credentials: {issuer: %[3]q, client_id: gateway, client_secret: %[4]s}}
`, people.server+"/mcp", machines.server+"/mcp", machines.issuer, machines.secrets[0], people.server+"/lazy"))
	key := behaviourDecode[struct{ ID, Secret string }](t, h.Run("keys", "create", "ada-agent", "--scope", "read", "--workspace", "team", "--json"))
	gateway := h.Serve()
	call := func(server, tool string, want ...string) string {
		t.Helper()
		said := signInPost(gateway.URL()+"/mcp/"+server, tool, accesstest.Bearer(key.Secret))
		signInSays(t, said, want...)
		people.keepsSecret("an answer", said)
		machines.keepsSecret("an answer", said)
		return said
	}

	said := call("people", "read", "operator", "`decklog login people`")
	if strings.Contains(said, strings.TrimPrefix(people.server, "http://")) || strings.Contains(said, h.Dir) {
		t.Errorf("the caller learns too much: %s", said)
	}
	people.login(h, rig.ToldToRun(said))
	call("people", "read", "done")
	people.locked(func() {
		if got := fmt.Sprint(people.header["X-Request-Id"], people.header["X-Request-Id-Name"]); got != "["+key.ID+"] [ada-agent]" {
			t.Errorf("the server was told %s", got)
		}
	})
	call("people", "echo", "I dislike [redacted]")
	people.login(h, "decklog login library")
	call("library", "whoami", "member [redacted]")

	call("machines", "read", "done")
	call("machines", "read", "done")
	machines.expire()
	call("machines", "read", "done")
	machines.locked(func() {
		if len(machines.secrets) != 5 || machines.header["X-Request-Id"][0] != "forged" {
			t.Errorf("%d tokens were issued, and the last header was %v", len(machines.secrets)/2, machines.header)
		}
	})
	call("machines", "write", "client_credentials", "write")
	call("wrong", "read", "invalid_client", "client_credentials")
	call("astray", "read", "did not run")
	gateway.Stop()
	signInSays(t, gateway.Stderr(), "the server's issuers are")
	machines.keepsSecret("stderr", gateway.Stderr())
}

// signInPost makes a call with no session, and returns the body or the error.
func signInPost(address, tool string, via http.RoundTripper) string {
	r, _ := http.NewRequest(http.MethodPost, address, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`"}}`)) // the URL is the gateway's own
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "X-Request-Id": {"forged"}, "X-Request-Id-Name": {"forged"}}
	response, err := (&http.Client{Transport: via, Timeout: rig.Patience}).Do(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part fails the test
	return string(body)
}
