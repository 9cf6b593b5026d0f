package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/testenv"
)

// An interopJob is one session for a client to run.
type interopJob struct {
	Command  []string      `json:"command"`
	Env      []string      `json:"-"`
	Revision string        `json:"revision"` // empty lets the client try the modern era first
	Root     string        `json:"root"`
	Calls    []interopCall `json:"calls"`
}

// An interopTranscript is what a client saw of a session.
type interopTranscript struct {
	Revision string          `json:"revision"`
	Tools    json.RawMessage `json:"tools"`
	Answers  []interopAnswer `json:"answers"`
	Progress []string        `json:"progress"`
}

// An interopAnswer is a result, or a JSON-RPC error.
type interopAnswer struct {
	Result  json.RawMessage `json:"result"`
	Code    int64           `json:"code"`
	Message string          `json:"message"`
}

type interopClient func(context.Context, *testing.T, interopJob) interopTranscript

// interopNode returns the command line for a script under testdata/node.
func interopNode(t *testing.T, script string) []string {
	t.Helper()
	node := testenv.Need(t, "node")
	dir := filepath.Join(testenv.Root(), "e2e", "testdata", "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testenv.Absent(t, "e2e/testdata/node/node_modules (npm ci --ignore-scripts)")
	}
	return []string{node, filepath.Join(dir, script)}
}

func interopTypeScript(ctx context.Context, t *testing.T, job interopJob) (seen interopTranscript) {
	argv := interopNode(t, "client.mjs")
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stderr = job.Env, bytes.NewReader(interopJSON(t, job)), t.Output()
	cmd.WaitDelay = interopPatience
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("client.mjs: %v", err)
	}
	if err := json.Unmarshal(out, &seen); err != nil {
		t.Fatalf("client.mjs printed %q: %v", out, err)
	}
	return seen
}

func interopGo(ctx context.Context, t *testing.T, job interopJob) (seen interopTranscript) {
	progress := make(chan string, 100)
	cmd := exec.Command(job.Command[0], job.Command[1:]...)
	cmd.Env, cmd.Stderr = job.Env, t.Output()
	transport := &mcp.CommandTransport{Command: cmd, TerminateDuration: interopPatience}
	session, err := interopGoClient(job.Root, progress).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: job.Revision})
	if err != nil {
		t.Fatalf("connect: %v", err)
	}
	defer func() {
		if err := session.Close(); err != nil {
			t.Errorf("%s did not end cleanly: %v", job.Command[0], err)
		}
	}()
	list, err := session.ListTools(ctx, nil)
	if err != nil {
		t.Fatalf("list tools: %v", err)
	}
	seen.Revision, seen.Tools = session.InitializeResult().ProtocolVersion, interopJSON(t, list.Tools)
	for _, c := range job.Calls {
		params := &mcp.CallToolParams{Name: c.Tool, Arguments: c.Arguments}
		if c.Progress > 0 {
			params.SetProgressToken(c.Tool)
		}
		result, err := session.CallTool(ctx, params)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			seen.Answers = append(seen.Answers, interopAnswer{Code: refusal.Code, Message: refusal.Message})
			continue
		} else if err != nil {
			t.Fatalf("%s: %v", c.Tool, err)
		}
		seen.Answers = append(seen.Answers, interopAnswer{Result: interopJSON(t, result)})
		for range c.Progress {
			select {
			case step := <-progress:
				seen.Progress = append(seen.Progress, step)
			case <-ctx.Done():
				t.Fatalf("%s: progress stopped after %v", c.Tool, seen.Progress)
			}
		}
	}
	return seen
}

// interopGoClient answers the server's requests as client.mjs does.
//
//nolint:staticcheck // roots and sampling are deprecated, and legacy servers still ask for them
func interopGoClient(root string, progress chan<- string) *mcp.Client {
	client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1.0.0"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "parrot", Content: r.Params.Messages[0].Content}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Alice Example"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			progress <- fmt.Sprintf("%v %v/%v", r.Params.ProgressToken, r.Params.Progress, r.Params.Total)
		},
	})
	client.AddRoots(&mcp.Root{URI: root, Name: "workbench"})
	return client
}

func interopJSON(t *testing.T, value any) json.RawMessage {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}
