//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/home"
)

// authInapplicable cannot apply to decklog; docs/reference/remote.md says why.
const authInapplicable = "auth/enterprise-managed-authorization"

// authRefused are the scenarios that must end with no call, and what the person is then told.
var authRefused = map[string]string{
	"auth/resource-mismatch": "which is not this URL", "auth/metadata-issuer-mismatch": "does not match", "auth/scope-retry-limit": "",
	"auth/iss-supported-missing": "is from the issuer", "auth/iss-wrong-issuer": "is from the issuer",
	"auth/iss-unexpected": "is from the issuer", "auth/iss-normalized": "is from the issuer",
}

type authScenario struct {
	Name, Revision, Server string
	ID                     string `json:"client_id"`
	Secret                 string `json:"client_secret"`
	Key                    string `json:"private_key_pem"`
	Assertion              string `json:"valid_jwt"`
}

// TestConformanceAuth is the client in the official suite's auth scenarios: an
// agent behind the real binary, and a person who runs each command that it is told of.
func TestConformanceAuth(t *testing.T) {
	t.Parallel()
	suite, client := conformanceSuite(t), interopNode(t, "scenario.mjs")
	driver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var s authScenario
		if json.NewDecoder(r.Body).Decode(&s) == nil && s.Name != authInapplicable {
			t.Run(strings.TrimPrefix(s.Name, "auth/"), s.run)
		}
	}))
	defer driver.Close()
	command := fmt.Sprintf(`test "${MCP_CONFORMANCE_SCENARIO%%%%/*}" = auth && %s %s %s`, home.Quote(client[0]), home.Quote(client[1]), driver.URL)
	for least, which := range map[int][]string{32: {"--suite", "all"}, 1: {"--scenario", "auth/scope-step-up", "--spec-version", interopModern}} {
		out := t.TempDir()
		args := append([]string{suite[1], "client", "--command", command, "--timeout", "240000", "-o", out}, which...)
		printed, _ := exec.CommandContext(t.Context(), suite[0], args...).CombinedOutput() // it fails for the other scenarios
		passed, checks := map[string]bool{}, 0
		for name, c := range conformanceResults(t, out+"/auth") {
			scenario, _, _ := strings.Cut(name, "/")
			switch {
			case "auth/"+scenario == authInapplicable:
			case c.Status == "FAILURE", c.Status == "WARNING":
				t.Errorf("%s is %s: %s %.500s", name, c.Status, c.ErrorMessage, c.Details)
			case c.Status == "SUCCESS":
				passed[scenario] = true
				checks++
			}
		}
		t.Logf("%v: %d checks pass in %d scenarios", which, checks, len(passed))
		if len(passed) < least {
			t.Errorf("only %d scenarios ran:\n%s", len(passed), printed[max(0, len(printed)-3000):])
		}
	}
}

func (s authScenario) run(t *testing.T) {
	if strings.Contains(s.Name, "client-credentials") || s.Assertion != "" {
		s.runGateway(t)
		return
	}
	h := rig.NewHome(t, "")
	flags := " --client-metadata https://conformance-test.local/client-metadata.json"
	if s.ID != "" {
		h.Env, flags = append(h.Env, "SECRET="+s.Secret), " --client-secret-env SECRET --client-id "+s.ID
	}
	w, meta := rig.Start(t, h.Command("run", "--url", s.Server)), ""
	if s.Revision == interopModern {
		meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + s.Revision + `","io.modelcontextprotocol/clientCapabilities":{},` +
			`"io.modelcontextprotocol/clientInfo":{"name":"agent","version":"1"}}`
	} else {
		w.Greet()
	}
	said := ""
	for logins := 0; ; logins++ {
		said = w.Call("test-tool", "{}"+meta).Text()
		if rig.ToldToRun(said) == "" || logins == 3 {
			break
		}
		if stderr, err := h.Login(rig.ToldToRun(said) + flags); err != nil {
			said = stderr
			break
		}
	}
	want, refused := authRefused[s.Name]
	if refused == (said == "test") || !strings.Contains(said, want) {
		t.Errorf("it ended with: %s", said)
	}
}

func (s authScenario) runGateway(t *testing.T) {
	response, err := http.Get(strings.TrimSuffix(s.Server, "/mcp") + "/.well-known/oauth-protected-resource/mcp")
	signInMust(t, err)
	defer response.Body.Close()
	var metadata struct {
		Issuers []string `json:"authorization_servers"`
	}
	signInMust(t, json.NewDecoder(response.Body).Decode(&metadata))
	proof := "private_key_file: key.pem"
	if s.Secret != "" {
		proof = "client_secret: " + s.Secret
	} else if s.Assertion != "" {
		proof = "assertion_file: key.pem"
	}
	h := rig.NewHome(t, fmt.Sprintf("auth: none\nservers: {s: {url: %q, client_credentials: {issuer: %q, client_id: %s, %s}}}", s.Server, metadata.Issuers[0], s.ID, proof))
	signInMust(t, os.WriteFile(h.Path("key.pem"), []byte("\ufeff"+strings.ReplaceAll(s.Key+s.Assertion+"\n", "\n", "\r\n")), 0o600))
	session := signInConnect(t, &mcp.StreamableClientTransport{Endpoint: h.Serve().URL() + "/mcp/s"}, s.Revision, nil)
	if said := signInCall(t, session, "test-tool"); said != "test" {
		t.Errorf("it ended with: %s", said)
	}
}
