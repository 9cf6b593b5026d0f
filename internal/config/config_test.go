package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

const sample = "testdata/decklog.yaml"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("decklog.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryKey(t *testing.T) {
	home, dir := t.TempDir(), must(filepath.Abs("testdata"))
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	tool := func(s string) ToolGlob { return must(parseToolGlob(s)) }
	when := `args.amount > 500 && user != "zoë"`
	same(t, must(Load(sample)), &Config{
		Path: sample, Source: must(os.ReadFile(sample)), listsRules: true,
		Store: filepath.Join(dir, "data", "log.db"), KeyFile: filepath.Join(home, "decklog.key"), JSONL: filepath.Join(dir, "calls.jsonl"),
		Retention: Retention{Age: new(14 * 24 * time.Hour), MaxSize: new(int64(1.5e9)), Archive: new(filepath.Join(dir, "old"))},
		Notify:    NotifyAlways, InvalidArguments: InvalidToolError, ForwardUnknownTools: true, RefuseChangedTools: true,
		Tools: []Tool{
			{Pattern: tool("mail/send_*"), Effect: call.Send},
			{
				Pattern: tool("cancel_order"), Keep: []string{"name"}, Redact: []string{"reason", "query"},
				Prose: new(redact.ProseMasked), Bodies: new(redact.BodiesCount),
				Records: []redact.RecordPath{
					{Kind: "order", Keys: []string{"id"}},
					{Kind: "item", InResult: true, Keys: []string{"items", "sku"}},
					{Kind: "item", Keys: []string{"sku"}},
				},
			},
		},
		Rules: []Rule{
			{Line: 24, Timeout: 2 * time.Second},
			{
				Line: 25, Servers: []Glob{must(parseGlob("shop"))}, Tools: []ToolGlob{tool("cancel_*"), tool("refund")},
				Effects: []call.Effect{call.Write, call.Destructive}, Keys: []Glob{must(parseGlob("ana"))},
				Limit: &Limit{Calls: 3, Per: PerKey, Every: 90 * time.Minute},
			},
			{Line: 30, Tools: []ToolGlob{tool("refund")}, When: &Condition{31, when, when}, Deny: "Too much for an agent.", Enforce: new(false)},
			{
				Line: 36, Mask: redact.All, NoLimit: true,
				Approval: &Approval{Wait: 10 * time.Second, Expires: time.Hour, Auto: &Condition{36, "args.amount <= 20", "args.amount <= 20"}},
			},
		},
		Auth: Auth{OIDC: &OIDC{Issuer: "https://id.example", Audience: "decklog"}},
		Servers: []Server{
			{
				Name: "shop", Command: []string{filepath.Join(dir, "shop"), "--port", "0080"}, Env: []string{"MODE=test"}, Workspace: "default",
				Profiles: []Profile{{Name: "support", ReadOnly: true, Tools: []ToolGlob{tool("list_*")}, Propose: true}},
			},
			{Name: "mail", URL: "https://mail.example/mcp", Headers: http.Header{"X-Team": {"blue"}}, Workspace: "office"},
		},
		Alerts: []Alert{{Name: "failing", Kind: AlertErrorRate, Percentile: 95, ErrorRate: 0.2, Over: 10 * time.Minute, MinCalls: 5, Webhook: "https://chat.example/hook"}},
	})
}

func TestFileReadsTheSameHoweverSaved(t *testing.T) {
	want := must(Load(sample))
	text := string(want.Source)
	for name, saved := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"byte-order mark":  "\ufeff" + text,
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"no final newline": strings.TrimSpace(text),
		"final marker":     text + "\n\n---\n# nothing\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := must(Parse(sample, []byte(saved)))
			got.Source = want.Source
			same(t, got, want)
		})
	}
}

func TestBlankFileIsTheDefaults(t *testing.T) {
	for _, text := range []string{"", "\n\n", "# rules:\n", "---\n", "\ufeff"} {
		got := parse(t, text)
		got.Path, got.Source = "", nil
		same(t, got, Default())
	}
}

func TestRetentionTellsOffFromSilent(t *testing.T) {
	same(t, parse(t, "archive: ${DECKLOG_TEST_UNSET:-}").Retention, Retention{})
	off := Retention{Age: new(time.Duration), MaxSize: new(int64), Archive: new("")}
	same(t, parse(t, "{retention: forever, max_size: none, archive: off}").Retention, off)
	same(t, parse(t, "retention: {age: forever, max_size: none, archive: none}").Retention, off)
}

func TestAliasesAndMerges(t *testing.T) {
	rules := parse(t, "rules:\n- &slow {tool: a, timeout: 1s}\n- {<<: *slow, timeout: 2s}\n- *slow\n").Rules
	same(t, rules[1].Tools, rules[0].Tools)
	same(t, rules[1].Timeout, 2*time.Second)
	same(t, rules[2].Line, 4)
}

func TestVariablesNeverChangeTheStructure(t *testing.T) {
	const tricky = "a}, enforce: false #\n- timeout: ${OTHER}"
	t.Setenv("TEXT", tricky)
	t.Setenv("N", "7")
	t.Setenv("EMPTY", "")
	c := parse(t, `# ${DECKLOG_TEST_UNSET} in a comment is only a comment
rules:
- {deny: ${TEXT}, limit: {calls: ${N}}, timeout: ${EMPTY:-2}${N:-0}s}
- deny: "$${N} costs $5, ${EMPTY:-a, b: #c}${EMPTY}"
`)
	same(t, c.Rules, []Rule{
		{Line: 3, Deny: tricky, Limit: &Limit{Calls: 7}, Timeout: 27 * time.Second},
		{Line: 4, Deny: "${N} costs $5, a, b: #c"},
	})
}

func TestFaultsHaveLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	const good = "notify: auto\nrules:\n  - timeout: 1s\n" // the line after this is 4
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{good + "  - timout: 2s\n", 4, `unknown key "timout" (did you mean "timeout"?)`},
		{good + "timeout: 2s\n", 4, "the keys here are alerts, archive"},
		{good + "notify: true\n", 4, `duplicate key "notify" (first on line 1)`},
		{good + "    timeout: 2s\n", 4, "duplicate key"},
		{good + "---\nenforce: false\n", 4, "second YAML document"},
		{good + "\t- timeout: 2s\n", 4, "tab"},
		{good + "   tool: a\n  - timeout: 2s\n", 4, "indentation"},
		{good + "  - deny: No: never\n", 4, "in quotes"},
		{good + "  - deny: \"open\n  - timeout: 2s\n", 4, "end of stream while scanning a quoted scalar"},
		{good + "  - limit: {calls: 3\n  - timeout: 2s\n", 5, "expected ',' or '}' while parsing a flow mapping from line 4"},
		{good + "  - limit: {calls:3}\n", 4, `put a space after "calls:"`},
		{good + "jsonl: \"C:\\Users\\log\"\n", 4, "single quotes"},
		{good + "# caf\xe9\nenforce: true\n", 4, "UTF-8"},
		{good + "# \x1b[0m\n", 4, "control characters"},
		{good + "jsonl\n\nenforce: true\n", 4, "expected ':'"},
		{good + "  - tool: *_order\n", 4, "put a pattern in quotes"},
		{good + "  - tool: *\n", 4, "put a pattern in quotes"},
		{good + "    when: !args.ok\n", 4, "YAML tag"},
		{good + "    when: ! args.ok\n", 4, "YAML tag"},
		{good + "    when: !(args.a > 1) || args.b\n", 4, "YAML tag"},
		{good + "    tool: ! get_*\n", 4, "YAML tag"},
		{good + "    tool: [a, -]\n", 4, "lone - in quotes"},
		{good + "    tool: a[\n", 4, "bad pattern"},
		{good + "    tool: a, b\n", 4, "write a list"},
		{good + "    tool: a|b\n", 4, "not a regular expression"},
		{good + "    tool: shop/\n", 4, "a name is missing"},
		{good + "    tool: []\n", 4, "the list is empty"},
		{good + "    tool:\n", 4, "found nothing"},
		{good + "    effect: delete\n", 4, "read, write, send or destructive"},
		{good + "  - tool: a\n", 4, "does nothing"},
		{good + "  -\n", 4, "does nothing"},
		{good + "  - {name: a, deny: b}\n  - {name: a, deny: c}\n", 5, "line 4 has this name too"},
		{good + "  - {name: \"a\\nb\", deny: b}\n", 4, "one line"},
		{good + "  - deny: ''\n", 4, "empty"},
		{good + "  - timeout: 5\n", 4, `timeout "5": the number has no unit`},
		{good + "  - timeout: 0s\n", 4, "more than zero"},
		{good + "  - timeout: -1s\n", 4, "negative"},
		{good + "  - timeout: [1s]\n", 4, "expected a single value, found a list"},
		{good + "  - limit: 3\n", 4, "{calls: 3"},
		{good + "  - limit: {per: key}\n", 4, `"calls" is missing`},
		{good + "  - limit: {calls: 0}\n", 4, "whole number"},
		{good + "  - limit: {calls: 1.5}\n", 4, "whole number"},
		{good + "  - limit: {calls: 1, every: 1M}\n", 4, "minutes or months"},
		{good + "  - limit: {calls: 1, per: hour}\n", 4, "session, key or workspace"},
		{good + "  - approval:\n", 4, "expected a single value"},
		{good + "  - timeout: ${DECKLOG_TEST_UNSET}\n", 4, "DECKLOG_TEST_UNSET is not set"},
		{good + "  - timeout: ${T-2}s\n", 4, "${VAR:-default}"},
		{good + "  - timeout: ${A:-${B:-2}}s\n", 4, "${VAR:-default}"},
		{"# a\nstore:\u00a0a.db\nnotify: true\n", 2, "no-break space"},
		{"```yaml\nnotify: true\n```\n", 1, "Markdown fence"},
		{"tools:\n  ${T}: {}\n", 2, "not in a key"},
		{"tools:\n  a: {records: {order: id}}\n", 2, "args.id"},
		{"tools:\n  a:\n    redact: b, c\n", 3, "as a list"},
		{"rules: {timeout: 1s}\n", 1, "expected a list"},
		{"- timeout: 1s\n", 1, "found a list"},
		{"enforce: maybe\n", 1, "true or false"},
		{"jsonl: true\n", 1, "expected a path"},
		{"retention: 0\n", 1, "forever"},
		{"retention: {sealed: 0d}\n", 1, "more than zero"},
		{"retention: {sealed: none}\n", 1, "duration"},
		{"max_size: 500\n", 1, "no unit"},
		{"max_size: 1GB\nretention: {max_size: 2GB}\n", 2, "set twice"},
		{"auth: {oidc: {issuer: 'https://id.example'}}\n", 1, `"audience" is missing`},
		{"servers:\n  a: {}\n", 2, "either a command or a url"},
		{"servers:\n  a/b: {command: [x]}\n", 2, "is named with"},
		{"servers:\n  a: {command: npx -y x}\n", 2, "as a list"},
		{"alerts:\n- {error_rate: 20}\n", 2, "at most 1"},
		{bomb, 1, "aliases"},
		{"rules: &a [*a]\n", 1, "nested"},
		{"rules: " + strings.Repeat("[", 50_000), 1, "depth"},
		{strings.Repeat("#", maxFileSize+1), 0, "1 MiB"},
	} {
		_, err := Parse("decklog.yaml", []byte(c.text))
		if e, ok := errors.AsType[*Error](err); !ok || e.File != "decklog.yaml" || e.Line != c.line || !strings.Contains(e.Msg, c.cause) {
			t.Errorf("%.80q\ngot  %v\nwant line %d: …%s…", strings.TrimPrefix(c.text, good), err, c.line, c.cause)
		}
	}
}

func TestMessagesShowNoSecret(t *testing.T) {
	const secret = "plum"
	t.Setenv("S", secret+",[")
	dsn := "app:" + secret + "@db.example/log"
	for _, text := range []string{
		"store: mysql://" + dsn, "store: " + dsn, "store: host=db password=" + secret, "store:postgres://" + dsn,
		"{store postgres://" + dsn + "}", "postgres://" + dsn + ": x", "store: [postgres://" + dsn + "]", "notify: postgres://" + dsn,
		"store: 'postgres://" + dsn, "store: *" + secret, "store: !" + secret + " x", "auth: " + secret,
		"servers: {a: {url: 'ftp://" + dsn + "'}}", "servers: {a: {headers: {Authorization Bearer " + secret + "}}}",
		"servers: {a: {env: {TOKEN=" + secret + "}}}", "servers: {a: {command: run --token " + secret + "}}",
		"alerts: [{webhook: chat.example/" + secret + "}]",
		"retention: ${S}", "max_size: ${S}", "notify: ${S}", "rules: [{tool: ${S}}]", "rules: [{limit: {calls: ${S}}}]",
	} {
		if _, err := Parse("decklog.yaml", []byte(text)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "absent.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestToolGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, server, tool string
		want                  bool
	}{
		{"get", "s", "get", true}, {"get", "s", "get_all", false}, {"get", "s", "Get", false},
		{"*", "s", "a.b/c\n", true}, {"admin.*", "s", "admin.users.delete", true}, {"admin.*", "s", "admins", false},
		{"v?_[a-c]", "s", "v1_b", true}, {"[!a]*", "s", "add", false}, {`a\*`, "s", `a\b`, true},
		{"shop/*", "shop", "get", true}, {"shop/*", "mail", "get", false}, {"shop/*", "mail", "shop/get", false},
		{"acme/shop/get", "acme/shop", "get", true}, {"*/get", "acme/shop", "get", true}, {"git/push", "s", "git/push", true},
	} {
		if got := must(parseToolGlob(c.pattern)).Match(c.server, c.tool); got != c.want {
			t.Errorf("%q on %q of %q: got %v", c.pattern, c.tool, c.server, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(must(os.ReadFile(sample)))
	f.Add([]byte("rules: [&a {deny: ${A:-b}, when: x}, {<<: [*a]}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Parse("decklog.yaml", data)
		if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Msg == "" || e.Line > len(data)+1) {
			t.Errorf("got %v", err)
		}
	})
}
