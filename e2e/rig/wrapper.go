package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// Wrapper is a running "decklog run", seen from its client.
type Wrapper struct {
	Cmd    *exec.Cmd
	In     io.WriteCloser
	Out    io.Closer
	Stderr bytes.Buffer // complete once Wait has returned

	t      testing.TB
	lines  *bufio.Reader
	lastID int
	wait   func() error
	hang   *time.Timer // runs out when no line has come for too long
}

// Answer is a response to a tool call.
type Answer struct {
	ID     *int
	Result struct {
		Content []struct{ Text string }
		IsError bool
		Meta    struct {
			Call struct {
				ID, Error  string
				ApprovalID string `json:"approval_id"`
			} `json:"decklog/call"`
		} `json:"_meta"`
	}
	Error struct{ Code int }
}

// Text is the first text of the result.
func (a Answer) Text() string {
	if len(a.Result.Content) == 0 {
		return ""
	}
	return a.Result.Content[0].Text
}

// Code is decklog's code for a failed result.
func (a Answer) Code() string { return a.Result.Meta.Call.Error }

// OK reports whether the call succeeded.
func (a Answer) OK() bool { return a.Error.Code == 0 && !a.Result.IsError }

// Wrap starts "decklog run" around a server and shakes hands.
func (h *Home) Wrap(server ...string) *Wrapper {
	h.t.Helper()
	w := Start(h.t, h.Command(append([]string{"run", "--"}, server...)...))
	w.Greet()
	return w
}

// Start starts a wrapper, which is killed if it hangs or outlives the test.
func Start(t testing.TB, cmd *exec.Cmd) *Wrapper {
	t.Helper()
	w := &Wrapper{Cmd: cmd, t: t, wait: sync.OnceValue(cmd.Wait)}
	// Wait would close a StdoutPipe, and with it the answers not yet read.
	out, outEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer outEnd.Close()
	if w.In, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr, w.Out, w.lines = outEnd, &w.Stderr, out, bufio.NewReaderSize(out, 1<<16)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w.hang = time.AfterFunc(2*Patience, w.Kill)
	t.Cleanup(func() {
		w.hang.Stop()
		w.Kill()
		out.Close()
		w.Wait()
		if t.Failed() && w.Stderr.Len() > 0 {
			t.Logf("stderr: %.2000s", &w.Stderr)
		}
	})
	return w
}

// Greet shakes hands on 2025-11-25.
func (w *Wrapper) Greet() {
	w.t.Helper()
	w.Write(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"rig","version":"1"}}}`)
	if _, ok := w.Next(); !ok {
		w.t.Fatal("no answer to initialize")
	}
	w.Write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

// Write sends a line. A wrapper that is gone shows when its answer is read.
func (w *Wrapper) Write(line string) { _, _ = io.WriteString(w.In, line+"\n") }

// Send makes a call without waiting, and returns its id. Ids count from 1.
func (w *Wrapper) Send(tool, arguments string) int {
	w.lastID++
	w.Write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, w.lastID, tool, arguments))
	return w.lastID
}

// Next returns the next whole response, or false at the end of output.
func (w *Wrapper) Next() (Answer, bool) {
	for {
		line, err := w.lines.ReadBytes('\n')
		if err != nil {
			return Answer{}, false
		}
		w.hang.Reset(2 * Patience)
		var a Answer
		if err := json.Unmarshal(line, &a); err != nil {
			w.t.Errorf("stdout holds what is not protocol: %.200s", line)
		}
		if a.ID != nil || a.Error.Code != 0 {
			return a, true
		}
	}
}

// Call makes a call and waits for its answer.
func (w *Wrapper) Call(tool, arguments string) Answer {
	w.t.Helper()
	id := w.Send(tool, arguments)
	a, ok := w.Next()
	if !ok || a.ID == nil || *a.ID != id {
		w.t.Fatalf("call %d to %s got no answer, but %+v", id, tool, a)
	}
	return a
}

// Kill is kill -9.
func (w *Wrapper) Kill() { _ = w.Cmd.Process.Kill() } // it may have ended by itself

// Wait returns the exit status.
func (w *Wrapper) Wait() int {
	_ = w.wait() // the status says it all
	return w.Cmd.ProcessState.ExitCode()
}

// Close ends the input, and returns the exit status.
func (w *Wrapper) Close() int {
	w.In.Close()
	return w.Wait()
}
