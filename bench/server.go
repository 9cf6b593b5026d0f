package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

const (
	readTool, changeTool, largeTool = "find_orders", "update_order", "dump_orders"
	largeResult                     = 20 << 20
	pipeSize                        = 64 << 10
)

const inputSchema = `{"type":"object","required":["order_id","customer"],"additionalProperties":false,"properties":{` +
	`"order_id":{"type":"integer","minimum":1},"status":{"enum":["pending","paid","shipped"]},"query":{"type":"string","maxLength":200},` +
	`"customer":{"type":"object","properties":{"id":{"type":"string"},"email":{"type":"string"},"country":{"type":"string"}}},` +
	`"items":{"type":"array","items":{"type":"object","properties":{"sku":{"type":"string"},"quantity":{"type":"integer"},"price":{"type":"number"}}}},` +
	`"since":{"type":"string","format":"date-time"},"limit":{"type":"integer","maximum":100}}}`

const toolList = `{"tools":[` +
	`{"name":"` + readTool + `","annotations":{"readOnlyHint":true},"inputSchema":` + inputSchema + `},` +
	`{"name":"` + largeTool + `","annotations":{"readOnlyHint":true},"inputSchema":` + inputSchema + `},` +
	`{"name":"` + changeTool + `","annotations":{"destructiveHint":false,"openWorldHint":false},"inputSchema":` + inputSchema + `}]}`

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}` + "\n"
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"
)

// appendCall adds call number id. Its arguments take about 300 bytes, and hold
// an address to mask and two record ids that differ from call to call.
func appendCall(b []byte, tool string, id int) []byte {
	return fmt.Appendf(b, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":{"order_id":%d,"status":"paid",`+
		`"query":"late deliveries to the north warehouse","customer":{"id":"c-%d","email":"buyer%[4]d@example.org","country":"NO"},`+
		`"items":[{"sku":"KT-2041","quantity":2,"price":39.5},{"sku":"PN-0077","quantity":1,"price":12}],"since":"2026-03-01T00:00:00Z","limit":20}}}`+"\n",
		id, tool, 100_000+id, id*7919%5000)
}

// respond is the whole server: it returns a call's arguments as JSON text.
// A notification gets nil.
func respond(line []byte) []byte {
	var r struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	check(json.Unmarshal(line, &r))
	result := `{}`
	switch {
	case r.ID == nil:
		return nil
	case r.Method == "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`
	case r.Method == "tools/list":
		result = toolList
	case r.Params.Name == largeTool:
		result = `{"content":[{"type":"text","text":"` + strings.Repeat("an order ", largeResult/9) + `"}]}`
	case r.Method == "tools/call":
		result = `{"content":[{"type":"text","text":` + string(must(json.Marshal(string(r.Params.Arguments)))) + `}]}`
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", r.ID, result)
}

// serveStdio answers the requests that arrived together with one write.
func serveStdio([]string) {
	in, out := bufio.NewReaderSize(os.Stdin, pipeSize), bufio.NewWriterSize(os.Stdout, pipeSize)
	for {
		request, err := in.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return
		}
		must(out.Write(respond(request)))
		if in.Buffered() == 0 {
			check(out.Flush())
		}
	}
}

func serveHTTP(args []string) {
	check(http.Serve(must(net.Listen("tcp", args[0])), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else if response := respond(body); response == nil {
			w.WriteHeader(http.StatusAccepted)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(response) // the client notices
		}
	})))
}
