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
	} {
		for form, save := range savedAs {
			t.Run(c.name+"/"+form, func(t *testing.T) {
				wrapped := edited(t, inBin.Install, c.name, save(c.original))
				if wrapped != save(c.want) {
					t.Fatalf("install gives\n%s\nwant\n%s", wrapped, c.want)
				}
				if again := edited(t, inBin.Install, c.name, wrapped); again != wrapped {
					t.Errorf("a second install gives\n%s", again)
				}
				moved := edited(t, Wrapper{Binary: "/opt/decklog", Home: "/h"}.Install, c.name, wrapped)
				if !strings.Contains(moved, `"--home", "/h", "--url"`) {
					t.Errorf("with another home\n%s", moved)
				}
				for _, text := range []string{wrapped, moved} {
					if got := edited(t, inBin.Uninstall, c.name, text); got != save(c.original) {
						t.Errorf("uninstall gives\n%s", got)
					}
				}
			})
		}
	}
}

func TestUninstallAfterTheClientRewroteItsFile(t *testing.T) {
	for name, original := range map[string]string{
		"a.json": `{"servers": {"none": {"command": "a"}, "empty": {"command": "a", "args": []},
			"web": {"type": "http", "url": "https://a.example/", "headers": {"Authorization": "x"}}}}`,
		"a.toml": "[mcp_servers]\nnone = {command = 'a'}\nempty = {command = 'a', args = []}\nweb = {url = 'https://a.example/', bearer_token_env_var = 'T'}",
	} {
		wrapped := decode(t, name, edited(t, inBin.Install, name, original))
		rewritten, err := json.Marshal(wrapped, json.Deterministic(true), jsontext.Multiline(true))
		if isTOML(name) {
			rewritten, err = toml.Marshal(wrapped)
		}
		if err != nil || strings.Count(string(rewritten), inBin.Binary) != 3 {
			t.Fatalf("%v in\n%s", err, rewritten)
		}
		if got := edited(t, inBin.Uninstall, name, string(rewritten)); !reflect.DeepEqual(decode(t, name, got), decode(t, name, original)) {
			t.Errorf("uninstall gives\n%s", got)
		}
	}
}

func TestUnsafeRemoteEntriesAreLeftAlone(t *testing.T) {
	const signed = `"headers": {"Authorization": "x"}, `
	proxied := Wrapper{Network: "HTTPS_PROXY"}
	for _, c := range []struct {
		do            func(File) (Plan, error)
		entry, reason string
	}{
		{inBin.Install, `"url": "https://a.example/mcp", "headers": {"X-Team": "b"}`, "own OAuth"},
		{inBin.Install, signed + `"url": "https://a.example/mcp", "oauth": {}`, `"oauth"`},
		{inBin.Install, signed + `"url": "https://a.example/mcp", "env": {}`, `"env"`},
		{inBin.Install, signed + `"url": "https://a.example/mcp?k=1"`, "secret"},
		{inBin.Install, signed + `"url": "https://a.example/abcdefghijklmnopqrstuvwxyz/mcp"`, "secret"},
		{inBin.Install, signed + `"url": "${BASE}/mcp"`, "secret"},
		{inBin.Install, signed + `"url": "unix:///run/mcp"`, "not an HTTP"},
		{inBin.Install, signed + `"url": "https://a.example/mcp", "type": "sse"`, "HTTP+SSE"},
		{inBin.Install, signed + `"url": "https://a.example/sse", "type": "http"`, "HTTP+SSE"},
		{inBin.Install, signed + `"url": "https://a.example/v1"`, "HTTP+SSE"},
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
