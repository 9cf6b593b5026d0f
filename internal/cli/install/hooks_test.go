package install

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/door/hook"
)

func hooksOf(client string, do func(File) (Plan, error)) func(File) (Plan, error) {
	return func(f File) (Plan, error) {
		f.Hook = client
		return do(f)
	}
}

func TestHooksAreInEachClientsForm(t *testing.T) {
	w := Wrapper{Binary: "/my bin/decklog", Home: "/h"}
	for client, want := range map[string]string{
		"claude-code": `"PreToolUse": [{"hooks": [{"type": "command", "command": "'/my bin/decklog' hook claude-code --home /h", "timeout": 600}]}]`,
		"codex":       `"PreToolUse": [{"hooks": [{"type": "command", "command": "'/my bin/decklog' hook codex --home /h", "timeout": 600}]}]`,
		"gemini":      `"BeforeTool": [{"hooks": [{"type": "command", "command": "'/my bin/decklog' hook gemini --home /h", "timeout": 600000}]}]`,
		"copilot":     `"preToolUse": [{"type": "command", "bash": "'/my bin/decklog' hook copilot --home /h", "timeoutSec": 600}]`,
		"cursor":      `"preToolUse": [{"command": "'/my bin/decklog' hook cursor --home /h", "timeout": 600}]`,
	} {
		made, err := w.Install(File{Path: filepath.Join(t.TempDir(), "a.json"), Hook: client, HooksOnly: true})
		if err != nil || !made.Absent {
			t.Fatal(made, err)
		}
		got := decode(t, "a.json", made.New)
		for event, list := range decode(t, "a.json", "{"+want+"}") {
			if !reflect.DeepEqual(got["hooks"].(map[string]any)[event], list) || (got["version"] == 1.0) != (client == "copilot" || client == "cursor") {
				t.Errorf("%s gets\n%s", client, made.New)
			}
		}
		if undone, err := planFor(t, hooksOf(client, w.Uninstall), "a.json", made.New); err != nil || !undone.Remove {
			t.Errorf("%s is left with %q, %v", client, undone.New, err)
		}
	}
}

func TestHooksRoundTripInAnyLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	gaps := []string{"", "", " ", "\n", "\n\t", "\r\n  ", `/* a, ] */`, "// a, b\n"}
	for _, client := range hook.Clients() {
		for _, shape := range []string{ // "~" is a gap
			`~`, `~{~}~`, "\ufeff~", `{~"version": 1~}`, `{~"hooks":~{~}~,~"version": 1}`, `{~"theme": "dark"~,~}`,
			`{"hooks": {~"EVENT": [~]~}}`, `{~"hooks": {~"Stop": [~]~}~}`,
			`{"mcpServers": {"a": {"command": "a"}},~"hooks": {~"EVENT": [~{"hooks": [{"command": "mine"}]}~,~{"command": "log | decklog hook x"}~]~}~}`,
		} {
			for range 6 {
				original := strings.ReplaceAll(shape, "EVENT", client.Events[0].Name)
				for strings.Contains(original, "~") {
					original = strings.Replace(original, "~", gaps[random.IntN(len(gaps))], 1)
				}
				hooked := edited(t, hooksOf(client.Name, inBin.Install), "a.json", original)
				for _, event := range client.Events {
					list := decode(t, "a.json", hooked)["hooks"].(map[string]any)[event.Name].([]any)
					if last := fmt.Sprint(list[len(list)-1]); !strings.Contains(last, "/bin/decklog hook "+client.Name) {
						t.Fatalf("install makes %q of %q", hooked, original)
					}
				}
				if again := edited(t, hooksOf(client.Name, inBin.Install), "a.json", hooked); again != hooked {
					t.Fatalf("a second install makes %q of %q", again, hooked)
				}
				if p, err := planFor(t, hooksOf(client.Name, inBin.Uninstall), "a.json", hooked); err != nil || p.New != original || p.Remove {
					t.Fatalf("uninstall makes\n%q of\n%q, want\n%q (%v, removed: %v)", p.New, hooked, original, err, p.Remove)
				}
			}
		}
	}
}

func TestUninstallRemovesOnlyOurHooks(t *testing.T) {
	const ours, mine = `{"command": "/old/decklog --home /h hook codex"}`, `{"command": "mine"}`
	for text, want := range map[string]string{
		`{ "hooks": { "A": [ {"hooks": [OURS]} ] }, "theme": 1 }`:                 `{ "theme": 1 }`,
		`{ "hooks": { "A": [ {"hooks": [OURS]}, MINE ], "B": [ OURS ] } }`:        `{ "hooks": { "A": [ MINE ] } }`,
		`{ "hooks": { "A": [ OURS ], "B": [ OURS ], "C": [ MINE ] } }`:            `{ "hooks": { "C": [ MINE ] } }`,
		`{ "hooks": { "A": [ {"matcher": "x", "hooks": [OURS, MINE, OURS]} ] } }`: `{ "hooks": { "A": [ {"matcher": "x", "hooks": [MINE]} ] } }`,
		`{ "hooks": { "A": [ /* why */ OURS ] } }`:                                `{ "hooks": { "A": [ /* why */  ] } }`,
	} {
		fill := strings.NewReplacer("OURS", ours, "MINE", mine).Replace
		if got := edited(t, hooksOf("codex", inBin.Uninstall), "a.json", fill(text)); got != fill(want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestHookIsUpdatedWhereItStands(t *testing.T) {
	w := Wrapper{Binary: "/new/decklog", UsualHome: true, Config: "/a b.yaml"}
	got := edited(t, hooksOf("cursor", w.Install), "a.json", `{"hooks": {"preToolUse": [{"command": "X=1 /old/decklog hook cursor --home /h --config=/c 2>>log", "timeout": 5}, {"command": "mine"}]}}`)
	const command = `{"command": "X=1 /new/decklog hook cursor --home /h --config '/a b.yaml' 2>>log", "timeout": 600}`
	if !strings.Contains(got, `"preToolUse": [`+command+`, {"command": "mine"}]`) || !strings.Contains(got, `"postToolUse": [ `+command) {
		t.Errorf("got %s", got)
	}
}

func TestHooksThatCannotBeRegistered(t *testing.T) {
	for _, text := range []string{`{"hooks": []}`, `{"hooks": {"PostToolUse": {}}}`, `{"disableAllHooks": true}`} {
		if p, err := planFor(t, hooksOf("claude-code", inBin.Install), "a.json", text); err != nil || p.New != text || p.Changes[0].Outcome != LeftAlone {
			t.Errorf("%s: got %+v, %v", text, p, err)
		}
	}
}
