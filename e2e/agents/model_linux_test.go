package agents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/decklog/decklog/internal/testenv"
)

// An agent runs in a network namespace that has only loopback. This program
// runs there too, as the agent's parent and its model.
const (
	asModel      = "as-model"
	modelAddress = "127.0.0.1:18080"
	modelURL     = "http://" + modelAddress
)

// step is a tool call that the model makes.
type step struct {
	Tool, Arguments string
	Namespace       string // Codex's, for an MCP tool
}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asModel {
		os.Exit(m.Run())
	}
	if err := runBesideModel(os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		log.Fatal(err)
	}
}

// isolated prepares argv to run beside a model that makes the steps, and leaves
// its last request in the file heard.
func isolated(t *testing.T, steps []step, heard string, argv ...string) *exec.Cmd {
	self, _ := os.Executable()
	script, _ := json.Marshal(steps)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), self, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			Setpgid:     true,
		}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		return cmd
	}
	if err := command(asModel, "[]", heard, "true").Run(); err != nil {
		testenv.Absent(t, fmt.Sprintf("support for network namespaces (%v)", err))
	}
	return command(append([]string{asModel, string(script), heard}, argv...)...)
}

func runBesideModel(script, heard string, argv []string) error {
	m := &model{heard: heard}
	if err := json.Unmarshal([]byte(script), &m.steps); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", modelAddress)
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, m)) }()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func raiseLoopback() error {
	if all, err := net.Interfaces(); err != nil || len(all) > 1 && all[1].Flags&net.FlagUp != 0 {
		return fmt.Errorf("not in a new network namespace: %v, %w", all, err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, _ := unix.NewIfreq("lo")
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// model answers each request that offers tools with the next step, and any other with text.
type model struct {
	heard string

	mu    sync.Mutex // guards the rest
	steps []step
	made  int
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var events func(id string, s step) []string
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		events = anthropicEvents
	case strings.HasSuffix(path, "/responses"):
		events = responsesEvents
	case strings.HasSuffix(path, ":streamGenerateContent"):
		events = geminiEvents
	case strings.HasSuffix(path, "/chat/completions"):
		events = chatEvents
	default:
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var request struct{ Tools []json.RawMessage }
	_ = json.Unmarshal(body, &request) // then it offers no tools

	m.mu.Lock()
	defer m.mu.Unlock()
	var next step
	if m.made++; len(request.Tools) > 0 {
		_ = os.WriteFile(m.heard, body, 0o600) // the test misses it
		if len(m.steps) > 0 {
			next, m.steps = m.steps[0], m.steps[1:]
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range events(fmt.Sprint("call_", m.made), next) {
		var event struct{ Type string }
		if json.NewDecoder(bytes.NewBufferString(data)).Decode(&event) == nil && event.Type != "" {
			fmt.Fprintf(w, "event: %s\n", event.Type)
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func anthropicEvents(id string, s step) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
	if s.Tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, s.Tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, s.Arguments), "tool_use"
	}
	return []string{
		`{"type":"message_start","message":{"id":"msg_` + id + `","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func responsesEvents(id string, s step) []string {
	item := fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`, id, s.Tool, s.Arguments)
	switch {
	case s.Tool == "":
		item = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`
	case s.Tool == "apply_patch":
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":%q,"name":%q,"input":%q}`, id, s.Tool, s.Arguments)
	case s.Namespace != "":
		item = fmt.Sprintf(`{"namespace":%q,%s`, s.Namespace, item[1:])
	}
	return []string{
		`{"type":"response.created","response":{"id":"resp_` + id + `"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"resp_` + id + `"}}`,
	}
}

func geminiEvents(_ string, s step) []string {
	part := `{"text":"done"}`
	if s.Tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, s.Tool, s.Arguments)
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}

func chatEvents(id string, s step) []string {
	delta, stop := `{"role":"assistant","content":"done"}`, "stop"
	if s.Tool != "" {
		delta = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, s.Tool, s.Arguments)
		stop = "tool_calls"
	}
	chunk := `{"id":"chat_` + id + `","object":"chat.completion.chunk","created":1,"model":"mock","choices":[{"index":0,`
	return []string{chunk + `"delta":` + delta + `}]}`, chunk + `"delta":{},"finish_reason":"` + stop + `"}]}`, "[DONE]"}
}
