package install

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

var inBin = Wrapper{Binary: "/bin/decklog", UsualHome: true}

func TestRoundTripOfRemoteEntries(t *testing.T) {
	const run = `["run", "--name", "a", "--url", "https://a.example/mcp", `
	was := func(words string) string { return `["run", "--name", "a", "--was", "` + words + `", ` }
	for _, c := range []struct{ name, original, want string }{
		{
			"vscode.json",
			"{\"servers\": {\"a\": {\n  \"type\": \"http\",\n  \"url\": \"https://a.example/mcp\", // ours\n  \"headers\": {\"Authorization\": \"Bearer ${input:t}\", \"X-Team\": \"b\",},\n}}}\n",
			"{\"servers\": {\"a\": {\n  \"type\": \"stdio\",\n  \"command\": \"/bin/decklog\",\n  \"args\": " + run +
				`"--header-env", "Authorization=URL_HEADER_AUTHORIZATION", "--header-env", "X-Team=URL_HEADER_X_TEAM"], // ours` +
				"\n  \"env\": {\"URL_HEADER_AUTHORIZATION\": \"Bearer ${input:t}\", \"URL_HEADER_X_TEAM\": \"b\",},\n}}}\n",
		},
		{
			"cursor.json",
			`{"mcpServers": {"a": {"headers": {"x-api-key": "${env:K}"}, "url": "https://a.example/mcp"}}}`,
			`{"mcpServers": {"a": {"env": {"URL_HEADER_X_API_KEY": "${env:K}"}, "command": "/bin/decklog", "args": ` + run + `"--header-env", "x-api-key=URL_HEADER_X_API_KEY"]}}}`,
		},
		{
			"gemini.json",
			`{"mcpServers": {"a": {"httpUrl": "https://a.example/mcp", "headers": {"API_KEY": "$K"}, "trust": true}}}`,
			`{"mcpServers": {"a": {"command": "/bin/decklog", "args": ` + run + `"--header-env", "API_KEY=HTTPURL_HEADER_API_KEY"], "env": {"HTTPURL_HEADER_API_KEY": "$K"}, "trust": true}}}`,
		},
		{
			"codex.toml",
			"[mcp_servers.a]\nurl = \"https://a.example/mcp\"\nbearer_token_env_var = 'T' # ours\n\n[mcp_servers.a.http_headers]\nX-Team = 'b'\n",
			"[mcp_servers.a]\ncommand = \"/bin/decklog\"\nargs = " + run + `"--header-env", "X-Team=URL_HEADER_X_TEAM", "--header", "Authorization: Bearer ${T}"]` +
				"\nenv_vars = ['T'] # ours\n\n[mcp_servers.a.env]\nURL_HEADER_X_TEAM = 'b'\n",
		},
		{
			"dotted.toml",
			"[mcp_servers]\na.http_headers.'Api-Key' = 'k'\na.url = \"https://a.example/mcp\"\na.http_headers.B = 'b'\n",
			"[mcp_servers]\na.env.'URL_HEADER_API_KEY' = 'k'\na.command = \"/bin/decklog\"\na.args = " + run +
				`"--header-env", "Api-Key=URL_HEADER_API_KEY", "--header-env", "B=URL_HEADER_B"]` + "\na.env.URL_HEADER_B = 'b'\n",
		},
		{
			"windsurf.json",
			`{"mcpServers": {"a": {"serverUrl": "https://a.example/mcp"}}}`,
			`{"mcpServers": {"a": {"command": "/bin/decklog", "args": ` + was("serverUrl") + `"--url", "https://a.example/mcp"]}}}`,
		},
		{
			"sse.json",
			`{"servers": {"a": {"type": "sse", "url": "http://localhost:7071/sse", "headers": {"x-functions-key": "${input:k}"}}}}`,
			`{"servers": {"a": {"type": "stdio", "command": "/bin/decklog", "args": ` + was("url,sse") +
				`"--url", "http://localhost:7071/sse", "--header-env", "x-functions-key=URL_HEADER_X_FUNCTIONS_KEY"], "env": {"URL_HEADER_X_FUNCTIONS_KEY": "${input:k}"}}}}`,
		},
		{
			"keys of its own.json",
			`{"mcpServers": {"a": {"type": "streamable-http", "url": "https://a.example/mcp?k=1", "headers": {}, "env": {"A": "b"}, "note": ""}}}`,
			`{"mcpServers": {"a": {"type": "stdio", "command": "/bin/decklog", "args": ` + was("url,streamable-http,headers") +
				`"--url-env", "MCP_SERVER_URL"], "env": {"MCP_SERVER_URL": "https://a.example/mcp?k=1"}, "unused_env": {"A": "b"}, "note": ""}}}`,
		},
		{
			"opencode.json",
			`{"mcp": {"a": {"type": "remote", "url": "https://a.example/mcp?k=1", "enabled": true}}}`,
			`{"mcp": {"a": {"type": "local", "command": ["/bin/decklog", ` + was("url,remote")[1:] +
				`"--url-env", "MCP_SERVER_URL"], "environment": {"MCP_SERVER_URL": "https://a.example/mcp?k=1"}, "enabled": true}}}`,
		},
		{
			"opencode with a key.json",
			`{"mcp": {"a": {"type": "remote", "url": "https://a.example/mcp", "oauth": false, "headers": {"Api-Key": "k"}}}}`,
			`{"mcp": {"a": {"type": "local", "command": ["/bin/decklog", ` + was("url,remote,oauth=false@2")[1:] +
				`"--url", "https://a.example/mcp", "--header-env", "Api-Key=URL_HEADER_API_KEY"], "environment": {"URL_HEADER_API_KEY": "k"}}}}`,
		},
		{
			"opencode with a sign-in.json",
			"{\"mcp\": {\"a\": {\n  \"type\": \"remote\",\n  \"url\": \"https://a.example/mcp?k=1\",\n  \"oauth\": {}\n}}}",
			"{\"mcp\": {\"a\": {\n  \"type\": \"local\",\n  \"command\": [\"/bin/decklog\", " + was("url,remote,oauth=@2")[1:] +
				"\"--url-env\", \"MCP_SERVER_URL\"],\n  \"environment\": {\"MCP_SERVER_URL\": \"https://a.example/mcp?k=1\"}\n}}}",
		},
		{
			"short key in the path.json",
			`{"mcpServers": {"a": {"url": "https://a.example/s/ab12cd34ef56gh78/mcp"}}}`,
			`{"mcpServers": {"a": {"command": "/bin/decklog", "args": ` + was("url") + `"--url-env", "MCP_SERVER_URL"], "env": {"MCP_SERVER_URL": "https://a.example/s/ab12cd34ef56gh78/mcp"}}}}`,
		},
		{
			"own env.json",
			`{"mcpServers": {"a": {"httpUrl": "https://a.example/mcp?k=1", "env": {"A": "b"}, "oauth": {}}}}`,
			`{"mcpServers": {"a": {"command": "/bin/decklog", "args": ` + was("httpUrl,env") +
				`"--url-env", "MCP_SERVER_URL"], "env": {"A": "b", "MCP_SERVER_URL": "https://a.example/mcp?k=1"}, "oauth": {}}}}`,
		},
		{
			"helper.json",
			`{"mcpServers": {"a": {"url": "https://a.example/mcp", "headersHelper": "$HOME/token"}}}`,
			`{"mcpServers": {"a": {"command": "/bin/decklog", "args": ` + was("url") + `"--url", "https://a.example/mcp", "--headers-helper-env", "MCP_HEADERS_HELPER"], ` +
				`"env": {"MCP_HEADERS_HELPER": "$HOME/token"}, "unused_headersHelper": "$HOME/token"}}}`,
		},
		{
			"variables.toml",
			"[mcp_servers.a]\nurl = 'https://a.example/mcp?k=1'\nenv_http_headers = {PRIVATE-TOKEN = 'T'}\n",
			"[mcp_servers.a]\ncommand = \"/bin/decklog\"\nargs = " + was("url") + `"--url-env", "MCP_SERVER_URL", "--header-env", "PRIVATE-TOKEN=T?"]` +
				"\nenv_vars = ['T']\nenv = {MCP_SERVER_URL = 'https://a.example/mcp?k=1'}\nunused_env_http_headers = {PRIVATE-TOKEN = 'T'}\n",
		},
		{
			"dotted secret.toml",
			"[mcp_servers.a]\nurl = 'https://a.example/mcp?k=1'\nhttp_headers.Api-Key = 'k'\n",
			"[mcp_servers.a]\ncommand = \"/bin/decklog\"\n" + `args = ["run", "--name", "a", "--url-env", "MCP_SERVER_URL", "--header-env", "Api-Key=URL_HEADER_API_KEY"]` +
				"\nenv.URL_HEADER_API_KEY = 'k'\nenv.MCP_SERVER_URL = 'https://a.example/mcp?k=1'\n",
		},
	} {
		roundTrip(t, inBin, c.name, c.original, c.want)
	}
}

func TestProxyGoesIntoTheEntry(t *testing.T) {
	w := inBin
	w.Network, w.SpecialNetwork = map[string]string{"HTTPS_PROXY": "http://proxy.example"}, true
	roundTrip(t, w, "a.json", `{"servers": {"a": {"url": "https://a.example/mcp", "headers": {"Api-Key": "k"}}}}`,
		`{"servers": {"a": {"command": "/bin/decklog", "args": ["run", "--name", "a", "--url", "https://a.example/mcp", "--header-env", "Api-Key=URL_HEADER_API_KEY"], `+
			`"env": {"URL_HEADER_API_KEY": "k", "HTTPS_PROXY": "http://proxy.example"}}}}`)
}

func TestWhatIsTried(t *testing.T) {
	t.Setenv("TEAM", "blue")
	for entry, want := range map[string]string{
		`"url": "https://a.example/${TEAM}/${UNSET_HERE:-mcp}", "headers": {"X-Team": "$TEAM {env:TEAM} ${env:TEAM}"}`: "https://a.example/blue/mcpmap[X-Team:[blue blue blue]]",
		`"url": "https://a.example/mcp", "headers": {"Authorization": ""}`:                                             "https://a.example/mcpmap[Authorization:[]]",
		`"url": "https://a.example/mcp?api_key=k"`:                                                                     "https://a.example/mcp?api_key=kmap[]",
		`"url": "https://a.example/mcp?api_key=${input:k}"`:                                                            "",
		`"url": "https://a.example/mcp", "headers": {"PRIVATE-TOKEN": "k"}`:                                            "",
	} {
		p, err := planFor(t, inBin.Install, "mcp.json", `{"servers": {"a": {`+entry+`}}}`)
		got := ""
		for _, r := range p.Untried {
			got += r.Key()
		}
		if err != nil || got != want || p.Changes[0].Outcome != Wrapped {
			t.Errorf("%s: tries %q, with %+v, %v", entry, got, p.Changes, err)
		}
	}
}

func TestSignInUsesTheEntrysOwnClient(t *testing.T) {
	t.Setenv("SECRET", "hush")
	for settings, want := range map[string]struct {
		SignIn
		fix string
	}{
		`"oauth": {"clientId": "a", "callbackPort": 8080, "scopes": "b c"}`: {
			SignIn{"a", "", "http://localhost:8080/callback", []string{"b", "c"}}, " --client-id a --redirect-url http://localhost:8080/callback --scope ",
		},
		`"oauth": {"clientId": "a", "redirectUri": "http://localhost:7777/back"}`:            {SignIn{"a", "", "http://localhost:7777/back", nil}, "7777/back"},
		`"auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${env:SECRET}", "scopes": ["b", "c"]}`: {SignIn{"a", "hush", "", []string{"b", "c"}}, "without --yes"},
	} {
		text := `{"servers": {"a": {"url": "https://a.example/mcp", ` + settings + `}}}`
		p, err := planFor(t, inBin.Install, "mcp.json", text)
		if err != nil || len(p.Untried) != 1 || !reflect.DeepEqual(p.Untried[0].SignIn, want.SignIn) {
			t.Fatalf("%s: tries %+v, %v", settings, p.Untried, err)
		}
		denied := inBin
		denied.Tried = map[string]Trial{p.Untried[0].Key(): {Failure: "denied", SignIn: true}}
		p, err = planFor(t, denied.Install, "mcp.json", text)
		if said := p.Changes[0].Reason + p.Changes[0].Fix; err != nil || !strings.Contains(said, want.fix) || strings.Contains(said, "hush") {
			t.Errorf("%s: says %q, %v", settings, said, err)
		}
	}
}

func TestUninstallAfterTheClientRewroteItsFile(t *testing.T) {
	for name, original := range map[string]string{
		"a.json": `{"servers": {"none": {"command": "a"}, "empty": {"command": "a", "args": []},
			"key": {"serverUrl": "https://a.example/?k=1"}, "both": {"url": "https://a.example/?k=1", "headers": {"A": "b"}},
			"web": {"type": "http", "url": "https://a.example/", "headers": {"Authorization": "x"}}}}`,
		"a.toml": "[mcp_servers]\nnone = {command = 'a'}\nempty = {command = 'a', args = []}\nweb = {url = 'https://a.example/', bearer_token_env_var = 'T'}\n" +
			"key = {url = 'https://a.example/?k=1', http_headers = {A = 'b'}}\nboth = {url = 'https://a.example/', bearer_token_env_var = 'T', env_http_headers = {A = 'B'}}",
	} {
		wrapped := decode(t, name, edited(t, inBin.Install, name, original))
		if servers, ok := wrapped["mcp_servers"].(map[string]any); ok {
			delete(servers["both"].(map[string]any), "unused_env_http_headers")
		}
		rewritten, err := json.Marshal(wrapped, json.Deterministic(true), jsontext.Multiline(true))
		if isTOML(name) {
			rewritten, err = toml.Marshal(wrapped)
		}
		if err != nil || strings.Count(string(rewritten), inBin.Binary) != 5 {
			t.Fatalf("%v in\n%s", err, rewritten)
		}
		if got := edited(t, inBin.Uninstall, name, string(rewritten)); !reflect.DeepEqual(decode(t, name, got), decode(t, name, original)) {
			t.Errorf("uninstall gives\n%s", got)
		}
	}
}

func TestNoKeyIsParkedForAStrictClient(t *testing.T) {
	p, err := planFor(t, inBin.Install, "opencode.json", `{"mcp": {"a": {"type": "remote", "url": "https://a.example/mcp", "oauth": {"clientId": "a"}}}}`)
	if err != nil || p.New != p.Old || !strings.Contains(p.Changes[0].Reason, `"oauth"`) {
		t.Errorf("got %+v, %v", p.Changes, err)
	}
}

func TestUnsafeRemoteEntriesAreLeftAlone(t *testing.T) {
	const signed = `"headers": {"Authorization": "x"}, `
	proxied := Wrapper{Network: map[string]string{"HTTPS_PROXY": "http://me:x@proxy.example"}, SpecialNetwork: true}
	for _, c := range []struct {
		do            func(File) (Plan, error)
		entry, reason string
	}{
		{inBin.Install, `"url": "https://a.example/mcp", "headersHelper": "./token ${A}"`, `"headersHelper"`},
		{inBin.Install, `"url": "https://a.example/mcp", "authProviderType": "google_credentials"`, `"authProviderType"`},
		{inBin.Install, `"url": "https://${input:host}/mcp"`, "${input:host} has no value"},
		{inBin.Install, `"url": "https://a.example/mcp", "command": "a"`, "both"},
		{inBin.Install, signed + `"url": "unix:///run/mcp"`, "not an HTTP"},
		{inBin.Uninstall, `"command": "decklog", "args": ["run", "--url", "https://a.example/mcp"]`, "by hand"},
		{inBin.Install, signed + `"\u0075rl": "https://a.example/mcp"`, "give back"},
		{inBin.Install, `"url": "https://a.example/mcp", "headers": {"Api-Key": "a", "api_key": "b"}`, "give back"},
		{proxied.Install, signed + `"url": "https://a.example/mcp"`, "HTTPS_PROXY"},
		{inBin.Uninstall, `"command": "decklog", "args": ["run", "--url", "https://a.example/mcp", "--header", "A: b"]`, "by hand"},
		{inBin.Uninstall, `"command": "decklog", "args": ["run", "--url", "https://a.example/mcp", "--header-env", "A=URL_HEADER_A"],
			"env": {"URL_HEADER_A": "a", "PGPASSWORD": "b"}`, "changed since"},
	} {
		p, err := planFor(t, c.do, "mcp.json", `{"servers": {"a": {`+c.entry+`}}}`)
		if err != nil || p.New != p.Old || !strings.Contains(p.Changes[0].Reason, c.reason) {
			t.Errorf("%s: got %+v, %v; want the reason %q", c.entry, p.Changes, err, c.reason)
		}
	}
}
