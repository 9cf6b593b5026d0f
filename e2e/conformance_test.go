package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const conformanceServer = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"

// conformanceOptional are checks of SSE features that a server need not have. The
// suite skips them behind stdio, where a lone answer is plain JSON.
var conformanceOptional = []string{
	"server-server-sse-multiple-streams/server-sse-streams-functional",
	"server-server-sse-polling/server-sse-retry-field",
}

// TestConformance runs the official suite straight against the Go SDK's
// conformance server, then through the gateway with that server on HTTP and on
// stdio. Each check that passes directly must pass through the gateway.
func TestConformance(t *testing.T) {
	suite := conformanceSuite(t)
	server := testenv.Build(t, conformanceServer)
	for _, revision := range []string{interopLegacy, interopModern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			// The suite changes the server's tools, so each run gets a new one.
			direct := conformanceChecks(t, suite, revision, conformanceListen(t, server, revision))
			maps.DeleteFunc(direct, func(_ string, c conformanceCheck) bool { return c.Status != "SUCCESS" })
			if len(direct) < 50 {
				t.Fatalf("only %d checks pass directly", len(direct))
			}
			for _, upstream := range []string{"http", "stdio"} {
				t.Run(upstream, func(t *testing.T) {
					entry := fmt.Sprintf("command: [%q]", server)
					if upstream == "http" {
						entry = "url: " + conformanceListen(t, server, revision)
					}
					through := conformanceChecks(t, suite, revision, conformanceGateway(t, entry))
					passed := 0
					for _, name := range slices.Sorted(maps.Keys(direct)) {
						if c := through[name]; c.Status == "SUCCESS" {
							passed++
						} else if upstream == "http" || !slices.Contains(conformanceOptional, name) || c.Status != "" && c.Status != "INFO" {
							t.Errorf("%s passes directly, but through the gateway is %q: %s %.500s", name, c.Status, c.ErrorMessage, c.Details)
						}
					}
					t.Logf("%d of the %d checks that pass directly", passed, len(direct))
				})
			}
		})
	}
}

func conformanceSuite(t *testing.T) []string {
	suite := interopNode(t, "node_modules/@modelcontextprotocol/conformance/dist/index.js")
	if exec.Command(suite[0], "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() != nil {
		testenv.Absent(t, "Node 22")
	}
	return suite
}

type conformanceCheck struct {
	ID, Status, ErrorMessage string
	Details                  json.RawMessage
}

// conformanceChecks runs the suite, and returns its checks as "scenario/check".
func conformanceChecks(t *testing.T, suite []string, revision, url string) map[string]conformanceCheck {
	out := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*interopPatience)
	defer cancel()
	// The exit status leaves out some scenarios, so only the files count.
	printed, err := exec.CommandContext(ctx, suite[0], suite[1], "server", "--url", url, "--requirements", revision, "-o", out).CombinedOutput()
	all := conformanceResults(t, out)
	if len(all) == 0 || ctx.Err() != nil {
		t.Fatalf("the suite did not finish: %v\n%s", err, printed)
	}
	return all
}

func conformanceResults(t *testing.T, out string) map[string]conformanceCheck {
	scenarios, _ := os.ReadDir(out) // the caller misses them
	timestamp := regexp.MustCompile(`-\d{4}-\d\d-\d\dT.*`)
	all := make(map[string]conformanceCheck)
	for _, scenario := range scenarios {
		var checks []conformanceCheck
		text, err := os.ReadFile(filepath.Join(out, scenario.Name(), "checks.json"))
		if err == nil {
			err = json.Unmarshal(text, &checks)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range checks {
			name := timestamp.ReplaceAllString(scenario.Name(), "") + "/" + c.ID
			for all[name].ID != "" { // some checks share an id
				name += "'"
			}
			all[name] = c
		}
	}
	return all
}

// conformanceListen starts the server on HTTP and returns its URL.
func conformanceListen(t *testing.T, server, revision string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0") // the server cannot report a port that it chose
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	free.Close()
	cmd := exec.CommandContext(t.Context(), server, "-http="+address, fmt.Sprint("-stateless=", revision == interopModern))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
	for deadline := time.Now().Add(interopPatience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			return "http://" + address + "/"
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// conformanceGateway starts decklog serve with one server, and returns its URL there.
func conformanceGateway(t *testing.T, entry string) string {
	return rig.NewHome(t, "auth: none\nservers:\n  everything:\n    "+entry+"\n").Serve().URL() + "/mcp/everything"
}
