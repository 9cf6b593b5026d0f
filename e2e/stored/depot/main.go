// Depot is the stdio server of the stored homes. They pin its tools, so never change one.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

const tools = `{"tools":[` +
	`{"name":"find","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},` +
	`{"name":"ship","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false,"openWorldHint":false}},` +
	`{"name":"refund","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}}]}`

func main() {
	for in := json.NewDecoder(os.Stdin); ; {
		var r struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		if in.Decode(&r) != nil {
			return
		}
		result := `{}`
		switch r.Method {
		case "initialize":
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"depot","version":"1"}}`
		case "tools/list":
			result = tools
		case "tools/call":
			result = fmt.Sprintf(`{"content":[],"structuredContent":%s}`, r.Params.Arguments)
		}
		if r.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", r.ID, result)
		}
	}
}
