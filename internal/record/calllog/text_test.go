package calllog

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

func TestGrepFindsTextAsAPersonReadsIt(t *testing.T) {
	row := &Row{
		Tool: "kubectl_delete", Target: `deployment Checkout-API in C:\new`, Error: call.ToolError, ToolCode: "card_expired", Client: "desk",
		Arguments: redact.Stored([]byte(`{"path":"D:\\Users\\tom\\","url":"https:\/\/x.test\/a?b=1\u0026c","sql":"WHERE \"Id\" LIKE '10%_'","city":"ΟΔΟΣ M\u00fcnchen \ud83d\ude00"}`)),
		Result:    redact.Stored([]byte(`{"text":"{\"note\": \"Z\\u00fcrich\", \"dir\": \"E:\\\\tmp\"}","log":"one\nnew\there"}`)),
		Records:   []string{"invoice:INV-0499"}, Truncated: true,
	}
	for _, text := range []string{
		"KUBECTL_del", "inv-0499", "checkout-api", `c:\new`, "tool_error", "card_exp", `d:\users\tom\`, `D:\\Users`, "https://x.test/a?b=1&c",
		`"id" like '10%_'`, "οδος", "MÜNCHEN", "😀", "zürich", `"note": "Z`, `\"note\"`, `e:\tmp`, "one\nnew", "%", `\`,
	} {
		if !(Filter{Grep: text}).Match(row) {
			t.Errorf("%q is not found", text)
		}
	}
	for _, text := range []string{"desk", "invoice", "null", "check.ut", "1%_", "nnew", "there", "u00fc", "deletetool", "c:new"} {
		if (Filter{Grep: text}).Match(row) {
			t.Errorf("%q is found", text)
		}
	}
}

func TestGrepFindsEveryPartOfAString(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 5)), []rune("aZ@[`{nt\\\\\"/ <é\n\x01Я😀")
	for range 5000 {
		text := make([]rune, 1+random.IntN(30))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		body, _ := json.Marshal(string(text))
		from := random.IntN(len(text))
		part := strings.ToUpper(string(text[from : from+1+random.IntN(len(text)-from)]))
		if strings.Trim(part, `\`) != "" && !(Filter{Grep: part}).Match(&Row{Result: redact.Stored(body)}) {
			t.Fatalf("%q is not found in %s", part, body)
		}
	}
}
