package wire

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
)

func TestAmbiguousFramesAreRefused(t *testing.T) {
	const head = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`
	for raw, want := range map[string]string{
		head + `{"name":"a","arguments":{"s":"\ud83d"}}}`:               "",
		head + `{"name":"a"}}` + "\r":                                   "",
		head + `{"name":"list","Name":"delete"}}`:                       "only by case",
		head + `{"name":"a","argumentſ":{}}}`:                           "only by case",
		head + `{"name":"a","n\u0061me":"b"}}`:                          "twice",
		head + `{"name":"a","arguments":{"n":1,"n":2}}}`:                "twice",
		head + `{"name":7}}`:                                            "name",
		head + `{"name":"a"}`:                                           "not valid JSON",
		head + `{"name":"a"}} {}`:                                       "not valid JSON",
		head + "\r" + `{"name":"a"}}`:                                   "carriage return",
		`{"id":1,"method":"ping","METHOD":"tools/call"}`:                "only by case",
		`{"id":1,"method":["tools/call"]}`:                              "must be a string",
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a"}}`: "needs an id",
		`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`:             "string or a number",
		`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`:                    "",
		`[` + head + `{"name":"a"}}]`:                                   "batch cannot",
		`[[` + head + `{"name":"a"}}]]`:                                 "only JSON-RPC",
		`[]`:                                                            "empty",
		`42`:                                                            "not a JSON-RPC",
		head + `{"name":"a","arguments":` + nested(126) + `}}`:          "",
		head + `{"name":"a","arguments":` + nested(127) + `}}`:          "deeper than 128",
	} {
		f, fault := Line{Data: []byte(raw)}.ParseClient()
		if f.Method == MethodCall {
			fault = ParseCall(f, fault).Fault
		}
		if (fault == nil) != (want == "") || fault != nil && !strings.Contains(fault.Reason, want) {
			t.Errorf("%.90s: fault %v, want %q", raw, fault, want)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestServerLogLinesAreNotFrames(t *testing.T) {
	for raw, want := range map[string]bool{
		`shop v2 ready`:                          false,
		`{"level":"info","method":"GET"}`:        false,
		`{"error":"no such file"}`:               false,
		`[1,2]`:                                  false,
		`{"jsonrpc":"2.0","id":1,"result":NaN}`:  false,
		`{"jsonrpc":"2.0","method":"a"}`:         true,
		`[{"jsonrpc":"2.0","id":1,"result":{}}]`: true,
		"{\"id\":1,\"result\":\"\xff\"}":         true,
	} {
		if _, got := ParseServer([]byte(raw)); got != want {
			t.Errorf("%s: %v, want %v", raw, got, want)
		}
	}
}

func TestOversizeLineKeepsItsID(t *testing.T) {
	long := strings.Repeat(`x\"`, 100_000)
	many := strings.Repeat(`{"a":[1]},`, 50_000)
	for _, result := range []string{`"` + long + `"`, `{"content":[{"text":"` + long + `"}]}`, `[` + many + `1]`, `{"rows":[` + many + `1]}`, nested(100_000)} {
		lr := NewLineReader(strings.NewReader(`{"result":` + result + `,"id":"last"}` + "\n\n{}"))
		lr.limit = 100_000
		line, err := lr.Next()
		if err != nil || !line.Oversize || !jsontext.Value(line.Data).IsValid() || string(Split(line.Data).ID) != `"last"` {
			t.Errorf("%.20s: oversize %v, %v, outline %.200s", result, line.Oversize, err, line.Data)
		}
		if line, _ := lr.Next(); string(line.Data) != "{}" {
			t.Errorf("the next line is %.20q", line.Data)
		}
		if _, err := lr.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("the end is %v", err)
		}
	}
}

func TestStampKeepsTheServersBytes(t *testing.T) {
	const details = `"decklog/call":{"id":"C","trace_id":"T","error":"e"}`
	for raw, want := range map[string]string{
		`{"id":1, "result":{"x":1e2,"content":[ ],"isError":true}}`: `{"id":1, "result":{"x":1e2,"content":[ {"type":"text","text":"decklog call id: C"}],"isError":true,"_meta":{` + details + `}}}`,
		`{"id":1,"error":{"code":1,"message":"no","data":2}}`:       `{"id":1,"error":{"code":1,"message":"no (decklog call id: C)","data":2}}`,
		`{"id":1,"error":{"code":-32022,"message":"no"}}`:           `{"id":1,"error":{"code":-32022,"message":"no"}}`,
	} {
		if got := Stamp(Split([]byte(raw)), Details{ID: "C", TraceID: "T", Error: "e"}, false); string(got.Raw) != want {
			t.Errorf("got  %s\nwant %s", got.Raw, want)
		}
	}
}

func TestEffectFromAnnotations(t *testing.T) {
	for hints, want := range map[string]call.Effect{
		`null`:                      call.Destructive,
		`{"readOnlyHint":"true"}`:   call.Destructive,
		`{"readOnlyHint":true}`:     call.Read,
		`{"destructiveHint":false}`: call.Send,
		`{"destructiveHint":false,"openWorldHint":false}`: call.Write,
	} {
		if got := parseTool([]byte(`{"name":"a","annotations":` + hints + `}`)); got.Effect != want || got.Declared {
			t.Errorf("%s: %s, declared %v; want %s", hints, got.Effect, got.Declared, want)
		}
	}
}

// FuzzMembers holds the in-place reader to what the JSON library reads.
func FuzzMembers(f *testing.F) {
	f.Add([]byte(`{"a" : [1,{"b":"}\\"}] , "c\u0041":"` + strings.Repeat("x", 40) + `\\\"\\","d":-1e3 }`))
	f.Add([]byte(`{"id":1,"method":"tools/call","params":{"name":"`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		frame, fault := ParseClient(raw)
		ParseCall(frame, fault)
		if answer := Error(frame.ID, CodeParseError, "x"); !jsontext.Value(answer.Raw).IsValid(strict) {
			t.Fatalf("the answer is not JSON: %s", answer.Raw)
		}
		var outline Outline
		outline.Add(raw)

		var want map[string]jsontext.Value
		if json.Unmarshal(raw, &want) != nil || want == nil {
			return
		}
		n := 0
		for name, value := range Members(raw) {
			if n++; !bytes.Equal(value, want[string(name)]) {
				t.Fatalf("%q is %s, want %s", name, value, want[string(name)])
			}
		}
		if n != len(want) || !jsontext.Value(outline.Bytes()).IsValid(lenient) {
			t.Fatalf("%d members of %d; outline %s", n, len(want), outline.Bytes())
		}
		if edited := Set(raw, "a", []byte("7")); !jsontext.Value(edited).IsValid() || string(Get(edited, "a")) != "7" {
			t.Fatalf("Set gave %s", edited)
		}
	})
}
