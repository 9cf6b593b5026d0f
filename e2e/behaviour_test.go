package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const behaviourConfig = `
auth: none
servers: {orders: %s}
tools: {read_file: {bodies: sealed}}
rules:
  - {tool: hang, timeout: 50ms}
  - {tool: delete_order, limit: {calls: 1, per: session}}
  - {tool: ask, limit: {calls: 1, per: key}}
  - {server: orders, tool: update_order, when: args.order_id > 500, deny: Ask finance.}
  - {tool: refund, approval: {wait: 1ms}}
  - {tool: read_file, mask_result: secrets}
`

const behaviourTrace = "4bf92f3577b34da6a3ce929d0e0e4736"

var behaviourSecret = "ghp_" + strings.Repeat("aB3dE6", 6)

// A behaviour is a call, and what every front door must make of it.
type behaviour struct {
	tool, arguments string
	before          []string // a command to run first; ID stands for the open approval
	state           string   // marks the second round of a call
	modernOnly      bool

	row    string // tool, effect, error, tool code or result type, records
	answer string // part of what the client gets
}

var behaviours = []behaviour{
	{tool: "get_order", arguments: `{"order_id":9007199254741235}`, row: "get_order read order:9007199254741235", answer: `{"order_id":9007199254741235}`},
	{tool: "get_order", arguments: `{"password":"hunter2"}`, row: "get_order read", answer: "hunter2"},
	{tool: "read_file", arguments: `{"text":"` + behaviourSecret + `"}`, row: "read_file read", answer: `{"text":"[`},
	{tool: "get_order", arguments: `{"order_id":"7"}`, row: "get_order read invalid_arguments order:7", answer: "integer"},
	{tool: "get_order", arguments: `{"n":1,"n":2}`, row: "get_order read invalid_request", answer: "-32600"},
	{tool: "no_such_tool", arguments: `{}`, row: "(unknown) unknown_tool", answer: "-32602"},
	{tool: "fail", arguments: `{}`, row: "fail read tool_error out_of_stock", answer: `"isError":true`},
	{tool: "break", arguments: `{}`, row: "break read upstream_error", answer: "-32603 the database is gone"},
	{tool: "hang", arguments: `{}`, row: "hang read timeout", answer: "timeout"},
	{tool: "update_order", arguments: `{"order_id":7}`, row: "update_order write order:7", answer: `{"order_id":7}`},
	{tool: "update_order", arguments: `{"order_id":501}`, row: "update_order write denied order:501", answer: "Ask finance."},
	{tool: "delete_order", arguments: `{"order_id":1}`, row: "delete_order destructive order:1", answer: `{"order_id":1}`},
	{tool: "delete_order", arguments: `{"order_id":2}`, row: "delete_order destructive rate_limited order:2", answer: "rate limit"},
	{tool: "refund", arguments: `{"order_id":3}`, row: "refund write approval_pending approval:ID order:3", answer: `"approval_id"`},
	{tool: "refund", arguments: `{"order_id":3}`, before: []string{"approvals", "approve", "ID", "--yes"}, row: "refund write approval:ID order:3", answer: `{"order_id":3}`},
	{tool: "ask", arguments: `{}`, modernOnly: true, row: "ask write input_required", answer: `"requestState":"asked"`},
	{tool: "ask", arguments: `{}`, modernOnly: true, state: "asked", row: "ask write", answer: `"structuredContent":{}`},
	{tool: "ask", arguments: `{}`, modernOnly: true, state: "asked", row: "ask write rate_limited", answer: "rate limit"},
	{tool: "update_order", arguments: `{"order_id":7}`, before: []string{"pause"}, row: "update_order write paused order:7", answer: "paused"},
}

// behaviourRow is the part of a row that does not depend on time or transport.
type behaviourRow struct {
	Workspace, Source, Server, Client, Tool, Effect, Error string

	ToolCode          string `json:"tool_code"`
	ResultType        string `json:"result_type"`
	TraceID           string `json:"trace_id"`
	OK, Truncated     bool
	Warnings, Records []string
	Arguments, Result map[string]any
}

func (r behaviourRow) String() string {
	words := append([]string{r.Tool, r.Effect, r.Error, r.ToolCode, r.ResultType}, slices.Concat(r.Warnings, r.Records)...)
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

type behaviourEntry struct{ Kind, Tool, Effect, Outcome string }

// behaviourRecord is all that a front door has written.
type behaviourRecord struct {
	rows  []behaviourRow
	trail []behaviourEntry
}

func TestEveryFrontDoorGivesTheSameRows(t *testing.T) {
	for _, revision := range []string{"2026-07-28", "2025-06-18"}[:testenv.Size(1, 2)] {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			modern := revision >= "2026"
			table := slices.DeleteFunc(slices.Clone(behaviours), func(b behaviour) bool { return b.modernOnly && !modern })
			var first *behaviourRecord
			for _, door := range behaviourDoors(t, modern) {
				t.Run(door.name, func(t *testing.T) {
					got := behave(t, door, revision, table)
					if first == nil {
						first = &got
					}
					for i, row := range got.rows {
						if want := first.rows[i]; !reflect.DeepEqual(row, want) {
							t.Errorf("row %d differs from the first door's:\n got %s\nwant %s", i, interopJSON(t, row), interopJSON(t, want))
							break
						}
					}
					if len(got.trail) < 6 || !slices.Equal(got.trail, first.trail) {
						t.Errorf("the audit trail is\n%v\nand the first door's is\n%v", got.trail, first.trail)
					}
				})
			}
		})
	}
}

// Each door says how to approve in the way that is open to its caller: a command with its home, or a link.
var howToApprove = regexp.MustCompile(`Ask the user to [^"]*, then repeat`)

// behave takes the table through one door, and checks each answer and row.
func behave(t *testing.T, door behaviourDoor, revision string, table []behaviour) behaviourRecord {
	home := rig.NewHome(t, fmt.Sprintf(behaviourConfig, door.startUpstream(t)))
	ctx, cancel := context.WithTimeout(t.Context(), interopPatience)
	defer cancel()
	transport, stop := door.open(t, home)
	client := mcp.NewClient(&mcp.Implementation{Name: "tester", Version: "1"}, &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the revision is %s", got)
	}

	var answers []string
	approval := "ID"
	for _, b := range table {
		if b.before != nil {
			home.Run(strings.Fields(strings.Replace(strings.Join(b.before, " "), "ID", approval, 1))...)
		}
		answer := b.call(ctx, t, session)
		if _, rest, ok := strings.Cut(answer, `"approval_id":"`); ok {
			approval, _, _ = strings.Cut(rest, `"`)
		}
		answers = append(answers, answer)
	}
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	stop()

	lines := slices.Collect(bytes.Lines(home.Run("export")))
	if len(lines) != len(table) {
		t.Fatalf("%d calls left %d rows:\n%s", len(table), len(lines), lines)
	}
	var record behaviourRecord
	for i, b := range table {
		id := behaviourDecode[struct{ ID string }](t, lines[i]).ID
		line := howToApprove.ReplaceAll(lines[i], nil)
		row := behaviourDecode[behaviourRow](t, bytes.ReplaceAll(line, []byte(approval), []byte("ID")))
		if row.String() != b.row || row.Server != "orders" || row.Client != "tester" || row.TraceID != behaviourTrace {
			t.Errorf("want the row %q, got %s", b.row, lines[i])
		}
		if bytes.Contains(lines[i], []byte("hunter2")) || strings.Contains(string(lines[i])+answers[i], behaviourSecret) {
			t.Errorf("a secret is in %s or %s", lines[i], answers[i])
		}
		if b.tool == "read_file" { // in its arguments, and in its result as that was before the mask
			if whole := home.Run("show", id, "--reveal", "--json"); bytes.Count(whole, []byte(behaviourSecret)) < 2 {
				t.Errorf("revealed %s", whole)
			}
		}
		// mcp-go words the error for an unknown tool itself.
		carriesID := !row.OK && (row.Error != "unknown_tool" || !strings.HasPrefix(door.name, "mcpgo"))
		if !strings.Contains(answers[i], b.answer) || strings.Contains(answers[i], id) != carriesID {
			t.Errorf("%s: want %q, and the call id only if it failed; got %s", b.row, b.answer, answers[i])
		}
		// Both SDKs add these to a modern result after their middleware has seen it.
		delete(row.Result, "_meta")
		delete(row.Result, "resultType")
		record.rows = append(record.rows, row)
	}
	home.Run("audit", "verify")
	for line := range bytes.Lines(home.Run("audit", "list", "--json")) {
		if entry := behaviourDecode[behaviourEntry](t, line); entry.Tool != "" {
			record.trail = append(record.trail, entry)
		}
	}
	// An outcome is written off the call's path, so a command's entry may pass it.
	slices.SortFunc(record.trail, func(a, b behaviourEntry) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return record
}

// call returns the result as JSON, or the code and message of a protocol error.
func (b behaviour) call(ctx context.Context, t *testing.T, session *mcp.ClientSession) string {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{
		Name: b.tool, Arguments: json.RawMessage(b.arguments), RequestState: b.state,
		Meta: mcp.Meta{"traceparent": "00-" + behaviourTrace + "-00f067aa0ba902b7-01"},
	})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Sprint(refusal.Code, " ", refusal.Message)
	} else if err != nil {
		t.Fatalf("%s: %v", b.row, err)
	}
	return string(interopJSON(t, result))
}

func behaviourDecode[T any](t *testing.T, line []byte) (v T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return v
}
