package redact

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func quoted(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func textResult(text string) []byte {
	return []byte(`{"content":[{"type":"text","text":` + quoted(text) + `}]}`)
}

func stored(arguments string, r Rules) string {
	return string(Clean(Call{Arguments: []byte(arguments)}, r).Arguments.JSON())
}

func repeatJoined(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestArguments(t *testing.T) {
	for _, c := range [][2]string{
		{`{"apiKey":"pear-1180", "max_tokens": 256}`, `{"apiKey":"[secret]","max_tokens":256}`},
		{`{"tokens":["a"],"pin":1234,"auth":{"a":1},"token":null}`, `{"tokens":"[secret]","pin":"[secret]","auth":"[secret]","token":null}`},
		{`{"has_password":true,"password":true}`, `{"has_password":true,"password":"[secret]"}`},
		{`{"user":{"id":5,"last_name":"Ito","phone":2025550188}}`, `{"user":{"id":5,"last_name":"[redacted]","phone":"[redacted]"}}`},
		{`{"oldText":"hi","content_type":"a/b"}`, `{"oldText":"[redacted]","content_type":"a/b"}`},
		{`{"q":"kim\u0040example.org","pa\u0073sword":"x"}`, `{"q":"[email]","password":"[secret]"}`},
		{`{"a@example.org":1,"b@example.org":2,"k":1,"k":2}`, `{"[email]":1,"[email]#2":2,"k":1,"k#2":2}`},
		{`[{"name":"Authorization","value":"x"},{"Value":"x","Key":"db_password"}]`, `[{"name":"Authorization","value":"[secret]"},{"Value":"[secret]","Key":"db_password"}]`},
		{`[{"name":"Content-Type","value":"a/b"},{"name":"Kim","value":3}]`, `[{"name":"Content-Type","value":"a/b"},{"name":"[redacted]","value":3}]`},
		{`{"h":[["Accept","a"], [ "X-Api-Key", "x"]]}`, `{"h":[["Accept","a"],["X-Api-Key","[secret]"]]}`},
		{`{"a":["token","id"],"b":[["token","id","n"]]}`, `{"a":["token","id"],"b":[["token","id","n"]]}`},
		{`{"args":["--token","x","--port","80"]}`, `{"args":["--token","[secret]","--port","80"]}`},
		{`{"p":"{\"pin\": 12, \"a\":\"x\\\"y\\n\"}"}`, `{"p":"{\"pin\":\"[secret]\",\"a\":\"x\\\"y\\n\"}"}`},
		{`{"p":` + quoted(quoted(`{"pin":1}`)) + `}`, `{"p":` + quoted(quoted(`{"pin":"[secret]"}`)) + `}`},
		{`{"p":"[1, 2]","q":"[INFO] up"}`, `{"p":"[1, 2]","q":"[INFO] up"}`},
		{`{"p":"{\"pin\": \"12\", oops"}`, `{"p":"{\"pin\": \"[secret]\", oops"}`},
		{`[9007199254740993123,1.50,-0,1E+400]`, `[9007199254740993123,1.50,-0,1E+400]`},
		{"\"a\xffb\\ud800\\ud83d\\ude00\\u0000\"", "\"a\uFFFDb\uFFFD😀\\u0000\""},
		{`{"password":"x"`, `"[malformed: 15 bytes]"`},
		{`{"a":1,}`, `"[malformed: 8 bytes]"`},
		{`[01]`, `"[malformed: 4 bytes]"`},
		{`{} x`, `"[malformed: 4 bytes]"`},
		{``, `null`},
	} {
		if got := stored(c[0], Rules{}); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestEachCutLeavesAMark(t *testing.T) {
	for name, c := range map[string][2]string{
		"string": {quoted(strings.Repeat("é", 513)), quoted(strings.Repeat("é", 512) + "[cut]")},
		"list":   {"[" + repeatJoined(25, "%d") + "]", "[" + repeatJoined(20, "%d") + `,"[cut: 5 more items]"]`},
		"object": {"{" + repeatJoined(51, `"k%d":0`) + "}", "{" + repeatJoined(50, `"k%d":0`) + `,"[cut]":"[cut: 1 more key]"}`},
		"depth":  {strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6), strings.Repeat("[", 10) + `"[cut]"` + strings.Repeat("]", 10)},
		"number": {strings.Repeat("1", 600), `"[cut]"`},
	} {
		got := Clean(Call{Arguments: []byte(c[0])}, Rules{})
		if body := got.Arguments.JSON(); string(body) != c[1] || !got.Truncated || !Altered(body) {
			t.Errorf("%s: got %s, truncated %v", name, body, got.Truncated)
		}
	}
	atLimits := "[" + repeatJoined(19, "%d") + "," + quoted(strings.Repeat("é", 512)) + "]"
	if got := Clean(Call{Arguments: []byte(atLimits)}, Rules{}); got.Truncated || Altered(got.Arguments.JSON()) {
		t.Errorf("a body at the limits was cut: %s", got.Arguments.JSON())
	}
}

func TestResults(t *testing.T) {
	failed := func(text string) Call { return Call{Result: textResult(text), Failed: true} }
	for name, c := range map[string]struct {
		call  Call
		rules Rules
		want  string
	}{
		"prose":        {Call{Result: textResult("Dear Kim\n")}, Rules{}, string(textResult("[redacted: 9 bytes]"))},
		"prose masked": {Call{Result: textResult("to k@example.org")}, Rules{Prose: ProseMasked}, string(textResult("to [email]"))},
		"failure":      {failed("no k@example.org"), Rules{}, string(textResult("no [email]"))},
		"prose none":   {failed("no Kim"), Rules{Prose: ProseNone}, string(textResult("[redacted: 6 bytes]"))},
		"JSON text":    {Call{Result: textResult(`{"s": "paid", "email": "x"}`)}, Rules{}, string(textResult(`{"s":"paid","email":"[redacted]"}`))},
		"quoted prose": {Call{Result: textResult(`"[1] Kim"`)}, Rules{}, string(textResult(`"[redacted: 7 bytes]"`))},
		"structured": {
			Call{Result: []byte(`{"content":[],"structuredContent":{"content":"x","n":1},"isError":false}`)}, Rules{},
			`{"content":[],"structuredContent":{"content":"[redacted]","n":1},"isError":false}`,
		},
		"binary": {
			Call{Result: []byte(`{"content":[{"type":"image","mimeType":"image/png","data":"AAAA"},{"resource":{"uri":"file:///a","text":"Kim"}}]}`)}, Rules{},
			`{"content":[{"type":"image","mimeType":"image/png","data":"[redacted: 4 bytes]"},{"resource":{"uri":"file:///a","text":"[redacted: 3 bytes]"}}]}`,
		},
		"a server's name": {
			Call{Result: []byte(`{"_meta":{"name":"Kim","io.modelcontextprotocol/serverInfo":{"name":"shop","email":"x"}}}`)}, Rules{},
			`{"_meta":{"name":"[redacted]","io.modelcontextprotocol/serverInfo":{"name":"shop","email":"[redacted]"}}}`,
		},
		"input required": {
			Call{Result: []byte(`{"resultType":"input_required","requestState":"abc"}`)}, Rules{},
			`{"resultType":"input_required","requestState":"[redacted: 3 bytes]"}`,
		},
		"error": {
			Call{Error: []byte(`{"code":-32602,"message":"bad k@example.org","data":{"token":"x"}}`)}, Rules{},
			`{"code":-32602,"message":"bad [email]","data":{"token":"[secret]"}}`,
		},
		"count":      {Call{Result: textResult(`{"rows":[1,[2,2],3]}`)}, Rules{Bodies: BodiesCount}, `"[redacted: 3 items]"`},
		"count text": {Call{Result: textResult(`hello`)}, Rules{Bodies: BodiesCount}, `"[redacted: 1 item]"`},
		"none":       {failed("why"), Rules{Bodies: BodiesNone}, `"[redacted]"`},
	} {
		if got := string(Clean(c.call, c.rules).Result.JSON()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestHugeJSONTextIsStillCleanedAsJSON(t *testing.T) {
	text := `{"rows":[` + repeatJoined(50_000, `{"id":%d,"name":"Kim"}`) + `]}`
	got := Clean(Call{Result: textResult(text)}, Rules{})
	want := textResult(`{"rows":[` + repeatJoined(20, `{"id":%d,"name":"[redacted]"}`) + `,"[cut]"],"[cut]":"[cut]"}`)
	if string(got.Result.JSON()) != string(want) || !got.Truncated {
		t.Errorf("got %s", got.Result.JSON())
	}
}

func TestKeepAndRedact(t *testing.T) {
	rules := Rules{Keep: []string{"name", "body"}, Redact: []string{"query", "is_member"}}
	got := stored(`{"Name":"x","first_name":"x","body":"to k@example.org","searchQueries":["x"],"isMember":true,"query_time":1}`, rules)
	want := `{"Name":"x","first_name":"[redacted]","body":"to [email]","searchQueries":"[redacted]","isMember":"[redacted]","query_time":1}`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestRemovedStringsDoNotComeBackInTheResult(t *testing.T) {
	letter := strings.Repeat("Dear Kim, hello. ", 1000)
	for name, c := range map[string][3]string{
		"secret":        {`{"apiKey":"pear-1180"}`, "key pear-1180 is wrong", "key [secret] is wrong"},
		"name":          {`{"name":"Kim Ito"}`, "no Kim Ito here", "no [redacted] here"},
		"short":         {`{"pin":"plum"}`, "no plum here", "no plum here"},
		"number":        {`{"pin":918273}`, "918273?", "[secret]?"},
		"escaped":       {`{"pin":"p\u0065ar\"s"}`, `pear"s?`, "[secret]?"},
		"nested":        {`{"credentials":{"a":["pear-1180"]}}`, "pear-1180?", "[secret]?"},
		"in a URL":      {`{"u":"db://a:pear-1180@h/x"}`, "pear-1180?", "[secret]?"},
		"after scheme":  {`{"Authorization":"Token pear-1180"}`, "pear-1180?", "[secret]?"},
		"in JSON text":  {`{"body":"{\"a\":\"pear tree\"}"}`, "pear tree?", "[redacted]?"},
		"overlapping":   {`{"pin":"abcdef","otp":"defghi"}`, "abcdefghi", "[secret]"},
		"common start":  {`{"pin":"abcde","otp":"abcdefgh"}`, "abcdefgX", "[secret]fgX"},
		"long":          {`{"text":"` + letter + `"}`, "bad: " + letter, "bad: [redacted][cut]"},
		"past the list": {`[` + repeatJoined(5000, `{"pin":"pear-%d."}`) + `]`, "pear-4999.", "[secret]"},
		"past the body": {`{` + repeatJoined(40, `"k%d":"`+letter+`"`) + `,"pin":"pear-1180"}`, "pear-1180", "[secret]"},
		"past the text": {`{"q":"` + letter + ` password=pear-1180"}`, "pear-1180", "[secret]"},
		"past the depth": {
			strings.Repeat(`{"a":`, 30) + `{"pin":"pear-1180"}` + strings.Repeat("}", 30), "pear-1180", "[secret]",
		},
		"malformed":  {`{"a":oops,"pin":"pear-1180"}`, "near pear-1180", "near [secret]"},
		"as a key":   {`{"pin":"pear-1180"}`, `{"pear-1180":1}`, `{"[secret]":1}`},
		"as number":  {`{"pin":"918273"}`, `[918273,9182730]`, `["[secret]",9182730]`},
		"a protocol": {`{"name":"content"}`, "x", "x"},
	} {
		got := Clean(Call{Arguments: []byte(c[0]), Result: textResult(c[1]), Failed: true}, Rules{}).Result.JSON()
		if string(got) != string(textResult(c[2])) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestRecords(t *testing.T) {
	configured := Rules{Records: []RecordPath{{Kind: "order", Keys: []string{"refs", "no"}}, {Kind: "slip", InResult: true, Keys: []string{"n"}}}}
	for _, c := range []struct {
		tool, arguments, result string
		change                  bool
		rules                   Rules
		want                    string
	}{
		{tool: "delete_order", arguments: `{"id":7}`, want: "order:7"},
		{tool: "shop.listOrdersByDay", arguments: `{"ids":[1,"b",1]}`, want: "order:1 order:b"},
		{tool: "companies_delete", arguments: `{"data":{"id":1}}`, want: "company:1"},
		{tool: "refund", arguments: `{"id":1}`, want: "refund:1"},
		{arguments: `{"lineItemId":1,"userIDs":[2],"boxes":[{"id":3}],"paid":4,"id":5}`, want: "line_item:1 user:2 box:3 record:5"},
		{arguments: `{"session_id":"a","user_id":"k@example.org","address":{"id":1},"x_id":"","y_id":null,"z_id":"a b"}`},
		{arguments: `{"pad":[` + repeatJoined(500, "%d") + `,{"order_id":9007199254740993}]}`, want: "order:9007199254740993"},
		{tool: "get_order", result: `{"id":8}`},
		{tool: "create_order", result: `{"id":8}`, change: true, want: "order:8"},
		{tool: "create_order", arguments: `{"pin":"pear-1180"}`, result: `{"id":"pear-1180"}`, change: true},
		{tool: "create_order", arguments: `{"cart_id":1}`, result: `{"id":8}`, change: true, rules: Rules{Bodies: BodiesCount}, want: "cart:1 order:8"},
		{arguments: `{"user_id":1,"refs":[{"no":2},{"no":"c"}]}`, result: `{"n":4}`, rules: configured, want: "order:2 order:c slip:4"},
	} {
		got := Clean(Call{Tool: c.tool, Arguments: []byte(c.arguments), Result: textResult(c.result), Change: c.change}, c.rules).Records
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s %.80s: got %v, want %s", c.tool, c.arguments, got, c.want)
		}
	}
}

func TestToolCode(t *testing.T) {
	for text, want := range map[string]string{
		`{"error":"out_of_stock"}`:                  "out_of_stock",
		`{"error":"failed","code":"no_stock"}`:      "no_stock",
		`{"error":{"code":"no_stock"}}`:             "no_stock",
		`{"error":"Out of stock","code":404}`:       "",
		`{"code":"pear_1180"}`:                      "",
		`{"secret":{"code":"abc"}}`:                 "",
		`{"code":"` + "ghp" + `_abcdefghij012345"}`: "",
	} {
		for _, rules := range []Rules{{}, {Bodies: BodiesNone}} {
			call := Call{Arguments: []byte(`{"pin":"pear_1180"}`), Result: textResult(text), Failed: true}
			if got := Clean(call, rules).ToolCode; got != want {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	}
	if got := Clean(Call{Error: []byte(`{"code":-1,"data":{"code":"busy"}}`)}, Rules{}).ToolCode; got != "busy" {
		t.Errorf("an error's data: got %q", got)
	}
	if got := Clean(Call{Result: textResult(`{"code":"en"}`)}, Rules{}).ToolCode; got != "" {
		t.Errorf("a success: got %q", got)
	}
}

func TestValueNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                "no JSON value",
		"{\n  \"pear\": x\n": "line 2, column 11",
		"{}\n{}":             "line 2, column 1: more text",
	} {
		if _, _, err := Value([]byte(text), Rules{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pear") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
