package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/meaning"
)

type knownMarks map[string]MarkState

func (m knownMarks) Recall(name string) (least, most MarkState) { return m[name], m[name] }

func TestTrifectaTables(t *testing.T) {
	home, project := machine(t)
	p := compiled(t, "use: trifecta")
	tables, _ := filepath.Glob("testdata/trifecta/*.txt")
	if len(tables) == 0 {
		t.Fatal("no tables")
	}
	for _, table := range tables {
		text, err := os.ReadFile(table)
		same(t, err, nil)
		marks := knownMarks{}
		for i, line := range strings.Split(strings.NewReplacer("@project", project, "@home", home, "\r", "").Replace(string(text)), "\n") {
			want, rest, _ := strings.Cut(line, " ")
			if line == "" {
				clear(marks)
			}
			if line == "" || want == "#" {
				continue
			}
			c := tableCall(t, strings.Replace(rest, "+open ", " ", 1))
			c.Project, c.Base, c.Memory, c.OpenWorld = project, meaning.Base{Dir: project, Home: home}, marks, strings.Contains(rest, "+open ")
			d := p.Decide(c)
			if got := map[bool]string{true: "wait", false: "pass"}[d.Approval != nil]; got != want {
				t.Errorf("%s:%d: %s\n\tgot %s after %v", table, i+1, line, got, marks)
			}
			for _, m := range d.Marks {
				if want == "pass" {
					marks[m.Name] = Succeeded
				}
			}
		}
	}
}

func TestAfterAndUnlessAfter(t *testing.T) {
	p := compiled(t, `rules:
- {tool: send, after: [a, b], deny: true}
- {tool: deploy, unless_after: [a, b], deny: true}
- {tool: slow, after: a, timeout: 1h}`)
	for _, c := range []struct {
		marks              Memory
		send, deploy, slow bool
	}{
		{knownMarks{}, true, false, false},
		{knownMarks{"a": Succeeded}, true, false, true},
		{knownMarks{"a": Succeeded, "b": Marked}, false, false, true},
		{knownMarks{"a": Succeeded, "b": Succeeded}, false, true, true},
		{nil, false, false, false}, // marks that cannot be read restrict, and grant nothing
	} {
		decide := func(tool string) Decision { return p.Decide(Call{Tool: tool, Memory: c.marks}) }
		same(t, [3]bool{decide("send").Deny == nil, decide("deploy").Deny == nil, decide("slow").TimeoutRule != ""}, [3]bool{c.send, c.deploy, c.slow})
	}
}

func TestAMarkInDoubtGrantsNothing(t *testing.T) {
	p := compiled(t, `rules: [{tool: ci/test, when: args.all, mark: tested}]`)
	all := []byte(`{"all":true}`)
	same(t, p.Decide(Call{Server: "ci", Tool: "test", Arguments: all}).Marks, []Marking{{Name: "tested"}})
	same(t, p.Decide(Call{Server: "ci", Tool: "test"}).Marks, []Marking{{Name: "tested", Doubtful: true}})
	same(t, p.Decide(Call{Server: "other", Alias: "ci", Tool: "test", Arguments: all}).Marks, []Marking{{Name: "tested", Doubtful: true}})

	hooked := Call{Server: "codex", Tool: "mcp__ci__test", Arguments: all}
	d := p.Decide(hooked)
	p.AlsoAs(&d, hooked, []Name{{"ci", "test"}})
	same(t, d.Marks, []Marking{{Name: "tested"}})
}

func TestRulesThatRememberCostOtherCallsNothing(t *testing.T) {
	p := compiled(t, `rules:
- {tool: refund, limit: {sum: args.amount, max: 200}}
- {tool: fetch, mark: untrusted}
- {effect: send, after: untrusted, approval: true}`)
	c := Call{Tool: "get_order", Effect: call.Read, Memory: struct{ Memory }{}} // which panics if it is asked
	same(t, testing.AllocsPerRun(10, func() { p.Decide(c) }), 0)
	same(t, compiled(t, "use: git-safe").Remembers(), false)
}
