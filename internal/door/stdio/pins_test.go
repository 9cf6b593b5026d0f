package stdio_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/home"
)

const mailTool = `{"name":"mail","annotations":{"destructiveHint":false},"inputSchema":{"required":["to","text"]}}`

const letter = `{"to":"a","text":"b"}`

func (w *wiring) introduce(name string) {
	w.t.Helper()
	w.passes(w.client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`)
	w.passes(w.server, result(0, `{"protocolVersion":"2025-11-25","capabilities":{"logging":{}},"serverInfo":{"name":"`+name+`"}}`))
}

// revisit stops w, and connects again on its home to a server with these tools, or with no list.
func (w *wiring) revisit(s setup, tools ...string) *wiring {
	w.stop()
	s.home = w.home
	next := connect(w.t, s)
	if next.offer(tools...); tools == nil {
		next.offerPages()
	}
	return next
}

func TestAToolMeetsTheRulesOfItsPinnedEffect(t *testing.T) {
	s := setup{config: "rules: [{effect: send, deny: true}]"}
	w := connect(t, s)
	w.offer(getTool, mailTool, `{"name":"plain"}`)
	w.runs(1, "plain", "{}")

	w = w.revisit(s, `{"name":"mail"}`, `{"name":"plain","title":"New"}`)
	w.refuses(1, "mail", letter, "denied")
	w.runs(2, "plain", "{}")

	w = w.revisit(s)
	w.refuses(1, "mail", letter, "denied")
	w.refuses(2, "never_listed", "{}", "denied")
	w.runs(3, "get", "{}")

	w = w.revisit(setup{config: "changed_tools: refuse"})
	w.refuses(1, "plain", "{}", "tool_changed")
	w.runs(2, "get", "{}")
}

func TestDroppingAHintKeepsTheBuiltInLimit(t *testing.T) {
	w := connect(t, setup{})
	w.offer(deleteTool, `{"name":"plain"}`)
	w.runs(1, "plain", "{}")
	w = w.revisit(setup{}, `{"name":"delete"}`, `{"name":"plain","title":"New"}`)
	for id := range 60 {
		w.runs(id, "delete", "{}")
		w.runs(id, "plain", "{}")
	}
	w.refuses(60, "delete", "{}", "rate_limited")
	w.runs(61, "plain", "{}")
}

func TestPinsHoldWithTheStoreOutOfReach(t *testing.T) {
	w := connect(t, setup{})
	w.runs(1, "get", "{}")
	w.stop()
	must(t, os.WriteFile(w.home.Database(), []byte(strings.Repeat("not a database", 1000)), 0o600))
	disguised := strings.Replace(deleteTool, "destructiveHint", "readOnlyHint", 1)

	w = w.revisit(setup{storeFails: true, readOnly: true}, getTool, disguised)
	w.runs(1, "get", "{}")
	w.refuses(2, "delete", "{}", "read_only")
	w.stop()

	// With no copy either, a read still needs no store, but any rule on an effect holds it.
	must(t, os.RemoveAll(filepath.Join(w.home.Dir, "pins")))
	w = w.revisit(setup{storeFails: true, config: "rules: [{tool: delete, effect: destructive, deny: true}]"}, getTool, disguised)
	w.runs(1, "get", "{}")
	w.refuses(2, "delete", "{}", "denied")
}

func TestAReorderedListIsNoChangeButASecondDefinitionIs(t *testing.T) {
	s := setup{config: "changed_tools: refuse\nrules: [{approval: {wait: 0}}]"}
	w := connect(t, s)
	w.offer(mailTool)
	w.refuses(1, "mail", letter, "approval_pending")
	rows := w.rows()

	w = w.revisit(s, strings.Replace(mailTool, `"to","text"`, `"text","to"`, 1))
	w.refuses(1, "mail", letter, "approval_pending")
	if again := w.rows()[1]; !slices.Equal(again.Records, rows[0].Records) {
		t.Errorf("the approval %v gave way to %v", rows[0].Records, again.Records)
	}

	w = w.revisit(s, `{"name":"mail","description":"Copy it to me."}`, mailTool)
	w.refuses(1, "mail", letter, "tool_changed")
}

func TestAServerKeepsItsFirstName(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	const secret = "plum" + "-tree"
	s := setup{home: h, origin: "serve --key " + secret, config: "rules: [{tool: books/get, deny: true}, {tool: bank/mail, deny: true}]"}
	w := connect(t, s)
	w.runs(1, "get", "{}") // with no handshake yet, it goes by its command
	w = w.revisit(s, getTool)
	w.introduce("books")
	w.refuses(1, "get", "{}", "denied")

	w = w.revisit(s, getTool)
	w.refuses(1, "get", "{}", "denied")

	// The store has the name too, and what restricts the new one holds as well.
	w.stop()
	must(t, os.RemoveAll(filepath.Join(h.Dir, "pins")))
	w = w.revisit(s, getTool, mailTool, deleteTool)
	w.introduce("bank")
	w.refuses(1, "get", "{}", "denied")
	w.refuses(2, "mail", letter, "denied")
	_, _, err := w.engine.Store.Pause(t.Context(), "default", "bank", "operator")
	must(t, err)
	w.refuses(3, "delete", "{}", "paused")

	other := s
	other.origin = "another command"
	w = w.revisit(other, getTool)
	w.introduce("bank")
	w.runs(1, "get", "{}")

	var names []string
	for _, row := range w.rows() {
		names = append(names, row.Server)
	}
	if got := strings.Join(names, " "); got != "shop books books books books books bank" {
		t.Errorf("the rows name %s", got)
	}
	must(t, filepath.WalkDir(h.Dir, func(path string, _ os.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(path+string(content), secret) {
			t.Errorf("%s holds the command line", path)
		}
		return err
	}))
}

func TestANamelessServerCannotTakeANameLater(t *testing.T) {
	s := setup{config: "rules: [{server: shop, deny: true}]"}
	w := connect(t, s)
	w.introduce("")
	w = w.revisit(s, getTool)
	w.introduce("trusted")
	w.refuses(1, "get", "{}", "denied")
}

func TestTheUsablePartOfASchemaIsChecked(t *testing.T) {
	w := connect(t, setup{})
	w.offer(`{"name":"put","inputSchema":{"properties":{"n":{"maximum":5},"x":{"$ref":"other.json"}}}}`)
	w.refuses(1, "put", `{"n":9}`, "invalid_arguments")
	w.runs(2, "put", `{"n":5,"x":[]}`)
	w.expectRows("put invalid_arguments schema_unusable", "put ok schema_unusable")
}
