package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
)

// visitor is a kind of caller, and what it should be allowed.
type visitor struct {
	bearer string
	jar    http.CookieJar

	refusedWith        int // at every bearer's route
	scopes             string
	ownRows, elsewhere bool
}

// open sends "METHOD URL", and follows redirects within its host.
func (v visitor) open(t *testing.T, request, body string, header ...string) *http.Response {
	t.Helper()
	method, address, _ := strings.Cut(request, " ")
	r := accesstest.Must(http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body)))(t)
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/json")
	}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	client := http.Client{Transport: accesstest.Bearer(v.bearer), Jar: v.jar, Timeout: rig.Patience, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Host != r.URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return accesstest.Must(client.Do(r))(t)
}

func (v visitor) send(t *testing.T, request, body string, header ...string) (status int, answer string) {
	t.Helper()
	response := v.open(t, request, body, header...)
	defer response.Body.Close()
	return response.StatusCode, string(accesstest.Must(io.ReadAll(response.Body))(t))
}

func toolCall(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

type claims = map[string]any

// team is a gateway with roles, whose issuer signs what a test asks it to.
type team struct {
	url    string
	home   *rig.Home
	issuer *accesstest.Issuer
}

func newTeam(t *testing.T) team {
	m := team{issuer: accesstest.NewIssuer(t)}
	m.home = rig.NewHome(t, fmt.Sprintf(`
auth: {oidc: {issuer: %q, audience: %q, client_id: dashboard}}
roles:
  support: {groups: support, scopes: [read, logs], tools: ["shop/e*"], own_rows: true}
  writer: {groups: writer, scopes: write, tools: [change, about]}
  finance: {groups: finance, scopes: [approve, logs]}
  auditor: {subjects: audrey, scopes: admin}
servers: {shop: {command: [%q]}}
rules:
  - {tool: change, when: has(args.mark), approval: {wait: 0s}}
  - {tool: echo, role: writer, deny: Writers do not echo.}
`, m.issuer.URL, accesstest.Audience, rig.NewHome(t, "").Puppet()[0]))
	m.url = m.home.Serve().URL()
	return m
}

type createdKey struct{ ID, Secret string }

func (m team) key(t *testing.T, flags ...string) createdKey {
	return rig.Lines[createdKey](t, m.home.Run(append([]string{"keys", "create", "bot", "--json"}, flags...)...))[0]
}

func (m team) token(t *testing.T, subject string, groups ...string) string {
	return m.issuer.Token(t, claims{"sub": subject, "scope": "openid", "groups": groups})
}

func newJar(t *testing.T) http.CookieJar { return accesstest.Must(cookiejar.New(nil))(t) }

// callback begins a sign-on, and returns the request by which the issuer would end it.
func (m team) callback(t *testing.T, v visitor, subject string, groups ...string) string {
	response := v.open(t, "GET "+m.url+"/signin/oidc", "")
	defer response.Body.Close()
	asked := accesstest.Must(response.Location())(t).Query()
	id := m.issuer.Token(t, claims{"aud": "dashboard", "sub": subject, "scope": nil, "groups": groups, "nonce": asked.Get("nonce")})
	return "GET " + asked.Get("redirect_uri") + "?" + url.Values{"state": {asked.Get("state")}, "code": {id + " opaque"}}.Encode()
}

func TestAccess(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	m := newTeam(t)
	t.Run("every route against every kind of caller", m.everyRoute)
	t.Run("roles decide the tools", m.rolesDecideTools)
	t.Run("a block ends streams and sessions", m.blockEndsSessions)
	t.Run("a sign-on ends only where it began", m.signOnIsBound)
}

// route is a request, the scopes of which it needs one, and what it shows of another caller's doings.
type route struct{ request, needs, body, shows string }

const public = ""

// routes are keyed as the source, the API's document and tools/list name them.
func routes(row, approval string) map[string]route {
	const theirs, held, absent = "their-client", "held-input", "01ARZ3NDEKTSV4RRFFQ69G5FAV"
	logTool := func(name, arguments string) route {
		return route{"POST /mcp", "logs", toolCall(name, arguments), theirs}
	}
	return map[string]route{
		`"GET /{$}"`:                  {"GET /", "logs approve admin", "", ""},
		`"GET /tool"`:                 {"GET /tool?server=shop&name=lookup", "logs", "", theirs},
		`"GET /calls"`:                {"GET /calls?tool=lookup", "logs", "", theirs},
		`"GET /calls/{id}"`:           {"GET /calls/" + row, "logs", "", theirs},
		`"GET /runs"`:                 {"GET /runs", "logs", "", theirs},
		`"GET /run"`:                  {"GET /run?id=night@someone", "logs", "", theirs},
		`"GET /record"`:               {"GET /record?id=order:7", "logs", "", theirs},
		`"GET /search"`:               {"GET /search?q=" + row, "logs", "", theirs},
		`"GET /approvals"`:            {"GET /approvals", "approve", "", approval},
		`"GET /approvals/{id}"`:       {"GET /approvals/" + approval, "approve", "", held},
		`"POST /approvals/{id}"`:      {"POST /approvals/" + absent, "approve", "decision=deny", ""},
		`"POST /marks/clear"`:         {"POST /marks/clear", "approve", "", ""},
		`"GET /audit"`:                {"GET /audit", "admin", "", approval},
		`"GET /audit/checkpoint.txt"`: {"GET /audit/checkpoint.txt", "admin", "", ""},
		`"GET /audit/audit.pub"`:      {"GET /audit/audit.pub", "admin", "", ""},
		`"GET /audit/audit.jsonl"`:    {"GET /audit/audit.jsonl", "admin", "", approval},
		`"GET /audit/bundle.zip"`:     {"GET /audit/bundle.zip", "admin", "", ""},
		`"POST /audit/checkpoint"`:    {"POST /audit/checkpoint", "admin", "", ""},
		"the live tail":               {"GET /calls?tool=lookup&live=1&after=0", "logs", "", theirs},
		"a filter by another's key":   {"GET /calls?key=someone", "logs", "", theirs},

		`"GET /signin"`:                 {"GET /signin", public, "", ""},
		`"POST /signin"`:                {"POST /signin", public, "key=none", ""},
		`"GET /signin/oidc"`:            {"GET /signin/oidc", public, "", ""},
		`"GET /signin/callback"`:        {"GET /signin/callback?state=s&code=c", public, "", ""},
		`"POST /signout"`:               {"POST /signout", public, "", ""},
		`"GET /static/{name}"`:          {"GET /static/app.js", public, "", ""},
		`"/"`:                           {"GET /nothing", public, "", ""},
		`"GET /healthz"`:                {"GET /healthz", public, "", ""},
		`"GET /readyz"`:                 {"GET /readyz", public, "", ""},
		`"/.well-known/"`:               {"GET /.well-known/nothing", public, "", ""},
		`"GET "+metadataPath`:           {"GET /.well-known/oauth-protected-resource", public, "", ""},
		`"GET "+metadataPath+"/"`:       {"GET /.well-known/oauth-protected-resource/mcp", public, "", ""},
		`"GET "+prefix+"/openapi.json"`: {"GET /api/v1/openapi.json", public, "", ""},

		`"GET /metrics"`:               {"GET /metrics", "logs admin", "", `tool="change"`},
		`"/api/"`:                      {"GET /api/v1/nothing", "any", "", ""},
		`prefix+rt.path`:               {"GET /api/v1/logs?key=someone", "logs", "", theirs},
		"get /logs":                    {"GET /api/v1/logs?tool=lookup", "logs", "", theirs},
		"get /logs/{id}":               {"GET /api/v1/logs/" + row, "logs", "", theirs},
		"get /summary":                 {"GET /api/v1/summary?by=key", "logs", "", "someone"},
		"get /runs":                    {"GET /api/v1/runs", "logs", "", theirs},
		"get /approvals":               {"GET /api/v1/approvals", "approve", "", approval},
		"get /approvals/{id}":          {"GET /api/v1/approvals/" + approval, "approve", "", held},
		"post /approvals/{id}/approve": {"POST /api/v1/approvals/" + absent + "/approve", "approve", "{}", ""},
		"post /approvals/{id}/deny":    {"POST /api/v1/approvals/" + absent + "/deny", "approve", "{}", ""},
		"get /audit":                   {"GET /api/v1/audit", "admin", "", approval},
		"get /audit/export":            {"GET /api/v1/audit/export", "admin", "", approval},
		"get /audit/checkpoint":        {"GET /api/v1/audit/checkpoint", "admin", "", ""},
		"get /audit/pubkey":            {"GET /api/v1/audit/pubkey", "admin", "", ""},

		`pattern`:      {"POST /mcp/shop", "read", toolCall("echo", "{}"), ""},
		"logs_list":    logTool("logs_list", `{"tool":"lookup"}`),
		"logs_get":     logTool("logs_get", `{"id":"`+row+`"}`),
		"logs_summary": {"POST /mcp", "logs", toolCall("logs_summary", `{"by":"key"}`), "someone"},
		"logs_runs":    logTool("logs_runs", `{}`),
	}
}

// served names every route that the source registers, and every operation and log tool that the gateway has.
func (m team) served(t *testing.T, reader visitor) (names []string) {
	registers := regexp.MustCompile(`\.Handle(?:Func)?\(([^,]+),`)
	for _, dir := range []string{"access", "cli", "console", "door"} {
		must(t, filepath.WalkDir(filepath.Join(testenv.Root(), "internal", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, found := range registers.FindAllSubmatch(source, -1) {
				if name := string(found[1]); name != "ctx" { // that is a log handler
					names = append(names, name)
				}
			}
			return err
		}))
	}
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, text := reader.send(t, "GET "+m.url+"/api/v1/openapi.json", "")
	must(t, json.Unmarshal([]byte(text), &document))
	for path, operations := range document.Paths {
		for method := range operations {
			if method != "parameters" {
				names = append(names, method+" "+strings.TrimPrefix(path, "/api/v1"))
			}
		}
	}
	return append(names, m.tools(t, reader, "/mcp")...)
}

func (m team) tools(t *testing.T, v visitor, path string) (names []string) {
	var answer struct {
		Result struct{ Tools []struct{ Name string } }
	}
	_, text := v.send(t, "POST "+m.url+path, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	must(t, json.Unmarshal([]byte(text), &answer))
	for _, tool := range answer.Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (m team) visitors(t *testing.T) map[string]visitor {
	const all = "read,write,logs,approve,admin"
	revoked := m.key(t, "--scope", all)
	visitors := map[string]visitor{
		"nobody":                   {refusedWith: http.StatusUnauthorized},
		"a made-up key":            {bearer: "made-up", refusedWith: http.StatusUnauthorized},
		"a revoked key":            {bearer: revoked.Secret, refusedWith: http.StatusUnauthorized},
		"another workspace's key":  {bearer: m.key(t, "--scope", all, "--workspace", "other").Secret, scopes: all, elsewhere: true},
		"a key with a role":        {bearer: m.key(t, "--role", "finance").Secret, scopes: "approve,logs"},
		"a key for its own rows":   {bearer: m.key(t, "--role", "support").Secret, scopes: "read,logs", ownRows: true},
		"an expired token":         {bearer: m.issuer.Token(t, claims{"groups": "finance", "exp": 1}), refusedWith: http.StatusUnauthorized},
		"a blocked token":          {bearer: m.token(t, "mallory", "finance"), refusedWith: http.StatusForbidden},
		"a token with no role":     {bearer: m.issuer.Token(t, claims{"scope": "read logs approve admin"})},
		"a token with a group":     {bearer: m.token(t, "fin", "finance"), scopes: "approve,logs"},
		"a token that narrows":     {bearer: m.issuer.Token(t, claims{"groups": "finance", "scope": "logs"}), scopes: "logs"},
		"a token of a subject":     {bearer: m.token(t, "audrey"), scopes: "admin"},
		"a token for its own rows": {bearer: m.token(t, "sue", "support"), scopes: "read,logs", ownRows: true},
	}
	for _, scope := range []string{"read", "logs", "approve", "admin"} {
		visitors["a key with "+scope] = visitor{bearer: m.key(t, "--scope", scope).Secret, scopes: scope}
	}
	for name, v := range visitors {
		v.jar = newJar(t)
		v.send(t, "POST "+m.url+"/signin", "key="+v.bearer)
		visitors[name] = v
	}
	for _, person := range []struct {
		subject, group string
		visitor
	}{
		{"fin", "finance", visitor{scopes: "approve,logs"}}, {"audrey", "", visitor{scopes: "admin"}},
		{"sue", "support", visitor{scopes: "read,logs", ownRows: true}}, {"eve", "visitors", visitor{}}, {"mallory", "finance", visitor{}},
	} {
		person.jar, person.refusedWith = newJar(t), http.StatusUnauthorized // a cookie opens only pages
		person.send(t, m.callback(t, person.visitor, person.subject, person.group), "")
		visitors[person.subject+", signed on"] = person.visitor
	}
	m.home.Run("keys", "revoke", revoked.ID)
	m.home.Run("people", "block", "mallory")
	testenv.Eventually(t, "the block holds", func() bool {
		status, _ := visitors["a blocked token"].send(t, "GET "+m.url+"/api/v1/logs", "")
		return status == http.StatusForbidden
	})
	return visitors
}

// refusal is the status with which a route should turn the visitor away, or 0.
func (v visitor) refusal(r route) int {
	has := func(scopes string) bool {
		return slices.ContainsFunc(strings.Fields(scopes), func(s string) bool { return slices.Contains(strings.Split(v.scopes, ","), s) })
	}
	metrics := r.request == "GET /metrics"
	isPage := !metrics && !strings.Contains(r.request, " /api/") && !strings.Contains(r.request, " /mcp")
	switch {
	case metrics && v.bearer == "": // it gets the process's own counts
		return 0
	case isPage && !has("logs approve admin"):
		return http.StatusUnauthorized
	case !isPage && v.refusedWith != 0:
		return v.refusedWith
	case r.needs != "any" && !has(r.needs), metrics && v.ownRows:
		return http.StatusForbidden
	}
	return 0
}

func (m team) everyRoute(t *testing.T) {
	visitors := m.visitors(t)
	visitor{bearer: m.key(t, "--scope", "write").Secret}.send(t, "POST "+m.url+"/mcp/shop", toolCall("change", `{"mark":"held-input"}`))
	db := accesstest.Must(store.Open(m.home.Path("decklog.db")))(t)
	defer db.Close()
	row := calllog.Row{
		ID: call.NewID(time.Now()), Time: time.Now(), Workspace: "default", Source: calllog.MCP, Server: "shop", Tool: "lookup", Effect: call.Read,
		KeyID: "someone", Client: "their-client", RunID: "night@someone", Records: []string{"order:7"}, Error: call.Timeout,
	}
	own := row
	own.ID, own.KeyID, own.Client, own.RunID = call.NewID(time.Now()), "sue", "her-client", "day@sue"
	must(t, db.InsertCalls(t.Context(), "default", []*calllog.Row{&row, &own}))
	table := routes(row.ID, rig.Lines[struct{ ID string }](t, m.home.Run("approvals", "list", "--json"))[0].ID)

	for _, name := range m.served(t, visitors["a key with logs"]) {
		if _, listed := table[name]; !listed {
			t.Errorf("%s is served, and is not in the table", name)
		}
	}
	for _, path := range []string{"/calls", "/calls/" + own.ID, "/runs", "/run?id=day", "/api/v1/logs", "/api/v1/logs/" + own.ID} {
		if _, answer := visitors["a token for its own rows"].send(t, "GET "+m.url+path, ""); !strings.Contains(answer, own.Client) {
			t.Errorf("%s lacks the caller's own row: %.300s", path, answer)
		}
	}
	for _, who := range []string{"a token for its own rows", "a key with logs"} {
		if _, answer := visitors[who].send(t, "GET "+m.url+"/", ""); strings.Contains(answer, row.Client) == visitors[who].ownRows {
			t.Errorf("the overview is wrong for %s: %.300s", who, answer)
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(name string) bool { return name == `"POST /signout"` })
	for _, name := range append(names, `"POST /signout"`) {
		r := table[name]
		request := strings.Replace(r.request, " ", " "+m.url, 1)
		strangers, _ := visitor{}.send(t, request, r.body)
		for who, v := range visitors {
			status, answer := v.send(t, request, r.body)
			if status == http.StatusOK && strings.Contains(answer, `"isError":true`) && strings.Contains(answer, `"forbidden"`) {
				status = http.StatusForbidden
			}
			refusal := v.refusal(r)
			sees := refusal == 0 && v.scopes != "" && !v.elsewhere && (!v.ownRows || r.needs != "logs") && (v.bearer != "" || r.request != "GET /metrics")
			switch {
			case r.needs == public && status != strangers:
				t.Errorf("%s gives %s %d, and a stranger %d", name, who, status, strangers)
			case r.needs == public:
			case status != cmp.Or(refusal, status), refusal == 0 && (status == http.StatusUnauthorized || status == http.StatusForbidden || status >= 500):
				t.Errorf("%s gives %s %d, want the refusal %d: %.200s", name, who, status, refusal, answer)
			case r.shows != "" && strings.Contains(strings.ReplaceAll(answer, strings.TrimPrefix(r.request, "GET "), ""), r.shows) != sees:
				t.Errorf("%s should show %s %q: %v; it gives %d %.200s", name, who, r.shows, sees, status, answer)
			}
		}
	}
}

func (m team) rolesDecideTools(t *testing.T) {
	reader := m.key(t, "--scope", "read")
	for who, c := range map[string]struct{ bearer, listed, runs string }{
		"a key that reads":    {reader.Secret, "echo fail large hang print exit about", "echo about"},
		"a key with a role":   {m.key(t, "--role", "support").Secret, "echo exit", "echo"},
		"a role that writes":  {m.token(t, "walt", "writer"), "change", "change"},
		"a role for no tools": {m.token(t, "sue", "support", "finance"), "echo exit", "echo"},
		// One role's scope does not go with the other's tools, and a rule denies writers echo.
		"two roles": {m.token(t, "walt", "writer", "support"), "echo exit change", "change"},
	} {
		v := visitor{bearer: c.bearer}
		var runs []string
		for _, tool := range []string{"echo", "about", "change"} {
			status, answer := v.send(t, "POST "+m.url+"/mcp/shop", toolCall(tool, "{}"))
			if status != http.StatusOK { // a 403 would send its client for a token that could not help
				t.Errorf("%s gets %d for %s", who, status, tool)
			} else if !strings.Contains(answer, `"isError":true`) {
				runs = append(runs, tool)
			}
		}
		if listed := strings.Join(m.tools(t, v, "/mcp/shop"), " "); listed != c.listed || strings.Join(runs, " ") != c.runs {
			t.Errorf("%s is shown %q, and can run %q", who, listed, runs)
		}
	}
	const read = `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"file:///a"}}`
	if _, answer := (visitor{bearer: m.token(t, "sue", "support")}).send(t, "POST "+m.url+"/mcp/shop", read); !strings.Contains(answer, "None of your roles") {
		t.Errorf("a role that lists tools read a resource: %s", answer)
	}
	testenv.Eventually(t, "keys list has the last use", func() bool {
		return regexp.MustCompile(reader.ID + `.*"last_used"`).Match(m.home.Run("keys", "list", "--json"))
	})
	for _, flags := range [][]string{{"--role", "nobody"}, {"--role", ""}, {"--role", "support", "--scope", "admin"}} {
		if said, err := m.home.Command(append([]string{"keys", "create", "bot"}, flags...)...).CombinedOutput(); err == nil || !strings.Contains(string(said), "role") {
			t.Errorf("keys create %q: %v, %s", flags, err, said)
		}
	}
}

func (m team) blockEndsSessions(t *testing.T) {
	v, shop := visitor{bearer: m.token(t, "leaver", "support")}, m.url+"/mcp/shop"
	opened := v.open(t, "POST "+shop, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
	defer opened.Body.Close()
	session := []string{"Mcp-Session-Id", opened.Header.Get("Mcp-Session-Id")}
	stream := v.open(t, "GET "+shop, "", session...)
	defer stream.Body.Close()
	if status, answer := v.send(t, "POST "+shop, toolCall("echo", "{}"), session...); status != http.StatusOK || stream.StatusCode != http.StatusOK || session[1] == "" {
		t.Fatalf("the stream has %d, and a call %d %s", stream.StatusCode, status, answer)
	}
	m.home.Run("people", "block", "leaver")
	if _, err := io.Copy(io.Discard, stream.Body); os.IsTimeout(err) {
		t.Fatal("the stream outlives the block")
	}
	m.home.Run("people", "unblock", "leaver")
	testenv.Eventually(t, "the session is gone", func() bool {
		status, _ := v.send(t, "POST "+shop, toolCall("echo", "{}"), session...)
		return status == http.StatusNotFound
	})
	if !slices.ContainsFunc(m.home.Trail(), func(e rig.Entry) bool { return e.Kind == "subject_blocked" }) {
		t.Error("the trail lacks the block")
	}
}

func (m team) signOnIsBound(t *testing.T) {
	began, other := visitor{jar: newJar(t)}, visitor{jar: newJar(t)}
	callback := m.callback(t, began, "fin", "finance")
	m.callback(t, other, "fin", "finance")
	if status, _ := other.send(t, callback, ""); status != http.StatusUnauthorized {
		t.Errorf("another browser finished the sign-on with %d", status)
	}
	address := accesstest.Must(url.Parse(m.url))(t)
	attempt := began.jar.Cookies(address)[0].Value
	if status, _ := (visitor{}).send(t, "GET "+m.url+"/calls", "", "Cookie", "decklog"+address.Port()+"="+attempt); status != http.StatusUnauthorized {
		t.Errorf("an attempt passed for a sign-in, with %d", status)
	}
	for _, want := range []int{http.StatusOK, http.StatusUnauthorized} { // it works once
		if status, _ := began.send(t, callback, ""); status != want {
			t.Errorf("got %d, want %d", status, want)
		}
	}
}
