package meaning

import (
	"cmp"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxPasses = 64  // over one script, and so values of one variable
	anyName   = "…" // of a file that a command such as find comes upon
	anyNumber = "0"
)

// scopes holds a script's variables. Which branch runs is not known, so a variable
// keeps every value that it is given, and the script is read once for each.
type scopes struct {
	variables    map[string][][]string // the latest value last; an array's has several words
	pass, passes int
	depth        int // of $(…)
}

func (s *scopes) set(name string, values ...[]string) {
	if len(values) > maxPasses {
		values = [][]string{{Unknown}}
	}
	if s.variables == nil {
		s.variables = map[string][][]string{}
	}
	s.variables[name], s.passes = values, max(s.passes, len(values))
}

// setEach gives a loop's variable its values. Numbers are all alike.
func (s *scopes) setEach(name string, list []string) {
	var values [][]string
	for i, text := range list {
		if i == 0 || strings.Trim(text, "0123456789") != "" {
			values = append(values, []string{text})
		}
	}
	s.set(name, values...)
}

// environment gives a command's words their variables.
type environment struct {
	*reader
	dir string
}

func (environment) Each(func(string, expand.Variable) bool) {}

func (e environment) Get(name string) expand.Variable {
	text := Unknown
	switch values := e.variables[name]; {
	case len(values) > 0:
		return variable(values[len(values)-1-e.pass%len(values)]...)
	case name == "IFS":
		return expand.Variable{}
	case words(" $ ? ! # RANDOM PPID BASHPID UID SECONDS ").has(name):
		text = anyNumber
	case name == "PWD":
		text = e.dir
	case e.elsewhere:
	case name == "HOME":
		text = e.home
	case name == "USER":
		text = path.Base(e.home)
	case name == "TMPDIR":
		text = os.TempDir()
	case words(" CLAUDE_PROJECT_DIR GEMINI_PROJECT_DIR COPILOT_PROJECT_DIR CURSOR_PROJECT_DIR ").has(name):
		text = cmp.Or(e.Project, Unknown)
	}
	return variable(text)
}

// variable is always an array, which serves as well for $x as for "${x[@]}".
func variable(value ...string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: value}
}

// expansion says how the shell treats a word.
type expansion uint8

const (
	asFields expansion = iota
	asValue
	asDocument
)

// expandWord returns what the shell makes of a word, short of matching patterns.
func (r *reader) expandWord(node *syntax.Word, as expansion, dir string) (fields []string) {
	// A replacement inside a replacement can outgrow any memory.
	replacements := 0
	syntax.Walk(node, func(n syntax.Node) bool {
		if p, ok := n.(*syntax.ParamExp); ok && p.Repl != nil {
			replacements++
		}
		_, inner := n.(*syntax.Stmt)
		return !inner
	})
	if replacements > 1 || r.depth == maxNesting || r.budget < 0 {
		return []string{Unknown}
	}
	r.depth++
	defer func() {
		r.depth--
		if recover() != nil { // the library panics on syntax that it does not expand
			fields = []string{Unknown}
		}
	}()
	config := &expand.Config{
		Env:       environment{r, dir},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/stdin", nil },
		CmdSubst: func(w io.Writer, c *syntax.CmdSubst) error {
			at := dir
			for _, stmt := range c.Stmts {
				if _, err := io.WriteString(w, r.printed(stmt, Unknown, &at)+"\n"); err != nil {
					return err
				}
			}
			return nil
		},
	}
	var err error
	switch fields = []string{""}; as {
	case asFields:
		fields, err = expand.Fields(config, node)
	case asValue:
		fields[0], err = expand.Literal(config, node)
	case asDocument:
		fields[0], err = expand.Document(config, node)
	}
	for _, field := range fields {
		r.budget -= 1 + len(field)
	}
	if err != nil || r.budget < 0 {
		return []string{Unknown}
	}
	return fields
}

func (r *reader) expandWords(list []Word, dir string) []Word {
	var all []Word
	for _, w := range list {
		if w.node == nil || !w.Dynamic && (w.as != asFields || !strings.Contains(w.Text, "{")) {
			all = append(all, wordOf(w.Text))
			r.budget -= len(w.Text) / 8 // it is gone through again in each pass
			continue
		}
		for _, field := range r.expandWord(w.node, w.as, dir) {
			all = append(all, wordOf(w.prefix+field))
		}
	}
	return all
}

func wordOf(text string) Word { return Word{Text: text, Dynamic: isUnknown(text)} }

// expanded returns a command as it runs, and notes the variables that it sets.
// Those that it sets for itself alone last until done is called.
func (r *reader) expanded(s Simple, dir string) (_ Simple, done func()) {
	if s.loop != nil {
		r.setEach(s.loop.Name.Value, r.expandAll(s.loop.Items, dir))
	}
	assigns, own := s.Assigns, map[string][][]string{}
	if len(s.Words) > 0 && s.Words[0].node == nil { // export, local
		assigns = s.Words
	}
	s.Words, s.Input = r.expandWords(s.Words, dir), r.expandWords(s.Input, dir)
	s.Reads, s.Writes = r.expandWords(s.Reads, dir), r.expandWords(s.Writes, dir)
	for _, w := range assigns {
		if w.assign == nil || w.assign.Name == nil || w.assign.Naked {
			continue
		}
		name := w.assign.Name.Value
		earlier := slices.Clip(r.variables[name])
		if len(s.Words) > 0 && len(s.Assigns) > 0 {
			own[name], earlier = earlier, nil
		}
		r.set(name, append(earlier, r.assigned(w.assign, dir))...)
	}
	return s, func() {
		for name, values := range own {
			r.set(name, values...)
		}
	}
}

func (r *reader) assigned(a *syntax.Assign, dir string) []string {
	switch {
	case a.Append, a.Index != nil:
		return []string{Unknown}
	case a.Array != nil:
		var items []*syntax.Word
		for _, item := range a.Array.Elems {
			items = append(items, item.Value)
		}
		return r.expandAll(items, dir)
	case a.Value == nil:
		return []string{""}
	}
	value := r.expandWord(a.Value, asValue, dir)
	if len(value[0]) > maxPath {
		return []string{Unknown}
	}
	return value
}

func (r *reader) expandAll(nodes []*syntax.Word, dir string) (fields []string) {
	for _, node := range nodes {
		if node != nil {
			fields = append(fields, r.expandWord(node, asFields, dir)...)
		}
	}
	return fields
}

// setArguments gives a shell's script its $1 and $@.
func (r *reader) setArguments(args []string) {
	for i, text := range args[:min(len(args), 10)] {
		r.set(string(rune('0'+i)), []string{text})
	}
	if len(args) > 0 {
		r.set("@", args[1:])
	}
}
