package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const askConfig = `
auth: none
servers: {orders: %s}
rules:
  - {tool: [refund, ask], name: refunds, approval: {ask: client, wait: 2m}}
  - {tool: update_order, approval: {ask: client, wait: 200ms}}
  - {tool: delete_order, approval: {ask: client, wait: 200ms}}
  - {tool: delete_order, approval: {count: 2}}
  - {tool: read_file, approval: {wait: 200ms}}
`

var (
	approvalInQuestion = regexp.MustCompile(`as approval (\w{26})`)

	sayYes     = &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}
	sayNo      = &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": false}}
	sayDecline = &mcp.ElicitResult{Action: "decline"}
)

// A question is an elicitation that a client has open.
type question struct {
	*mcp.ElicitParams
	answer    chan *mcp.ElicitResult
	withdrawn <-chan struct{}
}

func (q question) approval() string { return approvalInQuestion.FindStringSubmatch(q.Message)[1] }

// asked is a client of the official SDK, whose person the test plays.
type asked struct {
	t         *testing.T
	home      *rig.Home
	session   *mcp.ClientSession
	questions chan question
	stop      func()
}

func openAsked(t *testing.T, door behaviourDoor, revision string, options mcp.ClientOptions) *asked {
	server := "{profiles: {careful: {propose: true}}, " + strings.TrimPrefix(door.startUpstream(t), "{")
	c := &asked{t: t, home: rig.NewHome(t, fmt.Sprintf(askConfig, server)), questions: make(chan question, 10)}
	options.ElicitationHandler = func(ctx context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		q := question{r.Params, make(chan *mcp.ElicitResult, 1), ctx.Done()}
		c.questions <- q
		select {
		case result := <-q.answer:
			return result, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-t.Context().Done(): // or a failed test could not close its session
			return nil, t.Context().Err()
		}
	}
	transport, stop := door.open(t, c.home)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, &options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	c.session, c.stop = session, func() { session.Close(); stop() }
	t.Cleanup(c.stop)
	return c
}

func receive[T any](t *testing.T, what string, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(rig.Patience):
		t.Fatal("gave up waiting for", what)
	}
	return v
}

// call starts a call, and returns what waits for its outcome to hold a text.
func (c *asked) call(tool, arguments string) (expect func(text string)) {
	outcome := make(chan string, 1)
	go func() {
		result, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		text, _ := json.Marshal(result)
		outcome <- fmt.Sprint(string(text), err)
	}()
	return func(text string) {
		c.t.Helper()
		if got := receive(c.t, "the answer to "+tool, outcome); !strings.Contains(got, text) || len(c.questions) > 0 {
			c.t.Fatalf("%s %.50s: want %q, got %s, and %d more questions", tool, arguments, text, got, len(c.questions))
		}
	}
}

func (c *asked) question() question {
	c.t.Helper()
	return receive(c.t, "a question", c.questions)
}

func TestEveryDoorAsksInTheClient(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-06-18", "2026-07-28"} {
		modern := revision >= "2026"
		for _, door := range behaviourDoors(t, modern) {
			t.Run(revision+"/"+door.name, func(t *testing.T) {
				if door.remote != nil { // the upstream has no part in the question
					testenv.Slow(t)
				}
				c := openAsked(t, door, revision, mcp.ClientOptions{})

				expect := c.call("refund", `{"order_id":9007199254741235,"password":"hunter2","to":"\u0061\u202e"}`)
				q := c.question()
				input := "{\n  \"order_id\": 9007199254741235,\n  \"password\": \"hunter2\",\n  \"to\": \"a\\u202e\"\n}"
				schema := string(interopJSON(t, q.RequestedSchema))
				if !strings.Contains(q.Message, input) || !strings.Contains(q.Message, "refunds") ||
					!strings.Contains(schema, `"required":["approve"]`) || strings.Contains(schema, "default") {
					t.Errorf("asked %s with %s", q.Message, schema)
				}
				q.answer <- sayYes
				expect(`"password":"hunter2"`)

				expect = c.call("refund", `{"order_id":2}`)
				c.question().answer <- sayNo
				expect("approval_denied")

				expect = c.call("refund", `{"order_id":3}`)
				q = c.question()
				q.answer <- sayDecline
				c.home.Run("approvals", "deny", q.approval(), "--reason", "still pending")
				expect("still pending")

				expect = c.call("refund", `{"order_id":4}`)
				q = c.question()
				c.home.Run("approvals", "deny", q.approval(), "--reason", "came first")
				if modern || strings.HasPrefix(door.name, "mcpgo") || door.name == "mcpsdk/http" { // where no withdrawal is sure to arrive
					q.answer <- sayYes
				} else {
					receive(t, "the question to be withdrawn", q.withdrawn)
				}
				expect("came first")

				c.stop()
				if rows := c.home.Run("export"); bytes.Contains(rows, []byte("hunter2")) || bytes.Contains(rows, []byte("exactly this input")) {
					t.Errorf("the question is in the log: %s", rows)
				}
				var byClient []string
				for _, e := range rig.Lines[struct{ Kind, Actor string }](t, c.home.Run("audit", "export")) {
					if e.Actor == "client:editor" {
						byClient = append(byClient, e.Kind)
					}
				}
				if !slices.Equal(byClient, []string{"approved", "denied"}) {
					t.Errorf("the trail has %q by the client", byClient)
				}
			})
		}
	}
}

func TestTheClientAndAnotherChannelGiveOneDecision(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		c := openAsked(t, behaviourDoors(t, revision >= "2026")[0], revision, mcp.ClientOptions{})
		expect := c.call("refund", `{"order_id":1}`)
		q := c.question()
		c.home.Run("approvals", "approve", q.approval(), "--yes")
		q.answer <- sayNo
		expect(`{"order_id":1}`)

		expect = c.call("refund", `{"order_id":2}`)
		q = c.question()
		q.answer <- sayNo
		expect("approval_denied")
		if said, err := c.home.Command("approvals", "approve", q.approval(), "--yes").CombinedOutput(); err == nil || !bytes.Contains(said, []byte("client:editor denied it")) {
			t.Errorf("the late decider was told %s", said)
		}

		c.stop()
		trail := c.home.Run("audit", "export")
		if bytes.Count(trail, []byte(`"kind":"approved"`)) != 1 || bytes.Count(trail, []byte(`"kind":"denied"`)) != 1 {
			t.Errorf("in %s the trail has %s", revision, trail)
		}
	}
}

func TestTheClientIsAskedOnlyWhereItsAnswerCanCount(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		door := behaviourDoors(t, revision >= "2026")[0]
		c := openAsked(t, door, revision, mcp.ClientOptions{})
		c.call("read_file", `{}`)("approval_pending")
		c.call("delete_order", `{}`)("approval_pending")
		c.call("update_order", `{"note":"`+strings.Repeat("long ", 500)+`"}`)("approval_pending")
		c.call("update_order", `{"lines":[`+strings.Repeat("1,", 50)+`1]}`)("approval_pending")

		linksOnly := &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}}
		openAsked(t, door, revision, mcp.ClientOptions{Capabilities: linksOnly}).call("update_order", `{}`)("approval_pending")
	}
}

func TestARequestStateHoldsForOneAnswerToOneCall(t *testing.T) {
	t.Parallel()
	for _, door := range behaviourDoors(t, true) {
		if !slices.Contains([]string{"gateway/process", "mcpsdk/stdio", "mcpgo/stdio"}, door.name) {
			continue
		}
		t.Run(door.name, func(t *testing.T) {
			c := openAsked(t, door, "2026-07-28", mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
			round := func(tool string, order int, state string, answer *mcp.ElicitResult, want string) string {
				t.Helper()
				params := &mcp.CallToolParams{Name: tool, Arguments: map[string]int{"order_id": order}, RequestState: state}
				if answer != nil {
					params.InputResponses = mcp.InputResponseMap{"decklog_approval": answer}
				}
				result, err := c.session.CallTool(t.Context(), params)
				if err != nil || !bytes.Contains(interopJSON(t, result), []byte(want)) {
					t.Fatalf("want %s, got %s, %v", want, interopJSON(t, result), err)
				}
				return result.RequestState
			}
			const asks, pending, ran = `"inputRequests"`, "approval_pending", `"structuredContent"`
			round("update_order", 1, "", sayYes, pending)
			state := round("update_order", 1, "", nil, asks)
			round("update_order", 1, state+"0", sayYes, asks)
			round("update_order", 2, state, sayYes, asks)
			round("update_order", 1, state, sayDecline, pending)
			state = round("update_order", 1, state, sayYes, asks)
			for _, silence := range []*mcp.ElicitResult{
				{Action: "accept"}, {Action: "accept", Content: map[string]any{"approve": "true"}}, {Action: "cancel", Content: sayYes.Content},
			} {
				round("update_order", 1, round("update_order", 1, "", nil, asks), silence, pending)
			}
			round("update_order", 1, state, sayYes, ran)
			round("update_order", 1, state, sayYes, asks)

			// The tool's own rounds start afresh, and need no second approval.
			state = round("ask", 1, round("ask", 1, "", nil, asks), sayYes, `"requestState":"asked"`)
			round("ask", 1, state, nil, ran)
		})
	}
}

func TestApplyAsksAboutTheProposedInput(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		door := behaviourDoors(t, true)[2]
		door.path += "/careful"
		c := openAsked(t, door, revision, mcp.ClientOptions{})
		proposed, err := c.session.CallTool(t.Context(), &mcp.CallToolParams{Name: "propose", Arguments: json.RawMessage(`{"tool":"refund","arguments":{"order_id":7}}`)})
		if err != nil {
			t.Fatal(err)
		}
		id := behaviourDecode[struct {
			ID string `json:"approval_id"`
		}](t, interopJSON(t, proposed.StructuredContent)).ID
		expect := c.call("apply", fmt.Sprintf(`{"approval_id":%q}`, id))
		q := c.question()
		if q.approval() != id || !strings.Contains(q.Message, `"order_id": 7`) {
			t.Errorf("asked %s", q.Message)
		}
		q.answer <- sayYes
		expect(`{"order_id":7}`)
	}
}

func TestTheTypeScriptClientApproves(t *testing.T) {
	t.Parallel()
	for asks, gets := range map[string]string{"2025-11-25": "2025-11-25", "": "2026-07-28"} {
		home := rig.NewHome(t, fmt.Sprintf(askConfig, "{command: [unused]}"))
		seen := interopTypeScript(t.Context(), t, interopJob{
			Command: []string{testenv.Build(t, "./cmd/decklog"), "run", "--", testenv.Build(t, "./e2e/testdata/behaviour")},
			Env:     home.Env, Revision: asks, Calls: []interopCall{{Tool: "refund", Arguments: json.RawMessage(`{"order_id":7}`)}},
		})
		if seen.Revision != gets || !bytes.Contains(seen.Answers[0].Result, []byte(`{"order_id":7}`)) {
			t.Errorf("in %s the client got %s", seen.Revision, interopJSON(t, seen.Answers))
		}
	}
}
