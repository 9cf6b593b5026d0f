// Puppet is an MCP server that misbehaves on request, for end-to-end tests.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const tools = `[
{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"fail","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"large","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"hang","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"print","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"exit","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"about","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"change","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false,"openWorldHint":false}}]`

var (
	changes  = flag.String("changes", "", "the `FILE` to which the change tool appends its mark")
	pids     = flag.String("pids", "", "the `FILE` to which the process appends its id")
	hung     = flag.String("hung", "", "the `FILE` to which the hang tool appends a line")
	listen   = flag.String("listen", "", "speak HTTP at this `ADDRESS`, and not stdio")
	pages    = flag.String("pages", "", "a `FILE` of further pages of tools, a JSON array with no spaces on each line")
	stubborn = flag.Bool("stubborn", false, "outlive the end of input, and SIGTERM")
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor, RequestState string
		Arguments                  json.RawMessage
	}
}

func main() {
	if flag.Parse(); *listen != "" {
		log.Fatal(serve(*listen))
	}
	note(*pids, strconv.Itoa(os.Getpid()))
	if *stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		defer time.Sleep(10 * time.Minute)
	}
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 128<<20)
	for in.Scan() {
		var r request
		if err := json.Unmarshal(in.Bytes(), &r); err != nil || r.ID == nil {
			continue
		}
		if result := answer(r); result != "" {
			r.respond(os.Stdout, result)
		}
	}
}

func (r request) respond(w io.Writer, result string) {
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", r.ID, result)
}

func answer(r request) string {
	switch r.Method {
	case "initialize":
		return `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"puppet","version":"1"}}`
	case "tools/list":
		return page(r.Params.Cursor)
	case "tools/call":
		if r.Params.Name == "ask" && r.Params.RequestState == "" {
			return `{"resultType":"input_required","requestState":"asked"}`
		}
		return call(r.Params.Name, r.Params.Arguments)
	}
	return `{}`
}

var list = sync.OnceValue(func() []string {
	further, _ := os.ReadFile(*pages) // there may be none
	return append([]string{strings.ReplaceAll(tools, "\n", "")}, strings.Fields(string(further))...)
})

func page(cursor string) string {
	n, _ := strconv.Atoi(cursor) // the first page has none
	if n+1 < len(list()) {
		return fmt.Sprintf(`{"tools":%s,"nextCursor":"%d"}`, list()[n], n+1)
	}
	return `{"tools":` + list()[n] + `}`
}

func call(tool string, arguments json.RawMessage) string {
	var in struct {
		Mark, Text           string
		Bytes, Status, Times int
	}
	_ = json.Unmarshal(arguments, &in) // each tool takes what it finds
	switch tool {
	case "fail":
		return text(string(arguments), true)
	case "large":
		return `{"content":[{"type":"text","text":"` + strings.Repeat("many words", in.Bytes/10) + `"}]}`
	case "hang":
		note(*hung, "hung")
		return ""
	case "print":
		fmt.Println(in.Text)
	case "exit":
		os.Exit(in.Status)
	case "about":
		dir, _ := os.Getwd()
		about, _ := json.Marshal(struct {
			PID int
			Dir string
			Env []string
		}{os.Getpid(), dir, os.Environ()})
		return text(string(about), false)
	case "change":
		note(*changes, in.Mark)
	// The rest are listed only by a file of pages.
	case "structured":
		return `{"content":[],"structuredContent":{"text":"` + strings.Repeat("a", in.Bytes) + `"}}`
	case "chatter":
		for range in.Times {
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"%s"}}`+"\n", strings.Repeat("a", in.Bytes))
		}
		note(*changes, in.Mark)
	}
	return text(string(arguments), false)
}

func note(path, line string) {
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	_, err = file.WriteString(line + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		log.Fatal(err)
	}
}

func text(s string, failed bool) string {
	quoted, _ := json.Marshal(s)
	return fmt.Sprintf(`{"content":[{"type":"text","text":%s}],"isError":%t}`, quoted, failed)
}
