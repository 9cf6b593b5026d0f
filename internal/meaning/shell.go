package meaning

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Word is a word of a command, without its quotes and escapes.
type Word struct {
	Text       string
	Start, End int  // in the command line; in a list, Start is the index
	Dynamic    bool // holds $x or $(…), which Text has as written
	evaluates  bool // its expansion may run commands that ParseShell cannot list

	// For its expansion.
	node   *syntax.Word
	as     expansion
	assign *syntax.Assign // if it is one,
	prefix string         // with this NAME= before the node
}

// Simple is one command as it was written, wrappers such as sudo included.
type Simple struct {
	Assigns []Word // NAME=value before it
	Words   []Word
	Input   []Word // a here-document, a here-string, or what echo pipes into it
	Piped   bool   // another command writes its input
	Reads   []Word // files after <
	Writes  []Word // files after > and >>
	scope   []int  // the subshells around it, whose cd ends with them

	from *syntax.Stmt     // what writes its input, or that of the loop around it
	loop *syntax.WordIter // if it is no command, but the head of a for
}

// argvCommand makes a command of a list of words.
func argvCommand(argv []string) Simple {
	s := Simple{Words: make([]Word, len(argv))}
	for i, text := range argv {
		s.Words[i] = Word{Text: text, Start: i}
	}
	return s
}

// ParseShell returns the commands of a Bash script, those in pipes, lists, loops
// and $(…) included. If it is not whole, they are those before the fault, and
// a guess at the line that has it.
func ParseShell(text string) (commands []Simple, whole bool) {
	p := shellParser{text: text[:min(len(text), maxScript)], whole: len(text) <= maxScript}
	done := 0
	for stmt, err := range syntax.NewParser().StmtsSeq(shallowReader{strings.NewReader(p.text)}) {
		if err != nil {
			p.guess(done)
			return p.commands, false
		}
		done = int(stmt.End().Offset())
		p.pending = append(p.pending, stmt) // its here-document is not read until the line ends
	}
	p.flush()
	return p.commands, p.whole
}

// shallowReader stops the parser, which recurses without a limit of its own,
// once its stack is deep. It reads a kilobyte at a time.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	const mostFrames = 2000
	if r.text.Len() < int(r.text.Size()) && r.text.Len() > 0 && runtime.Callers(mostFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.text.Read(p)
}

type shellParser struct {
	text     string
	pending  []*syntax.Stmt
	commands []Simple
	scope    []int
	scopes   int
	from     *syntax.Stmt
	depth    int
	whole    bool
}

func (p *shellParser) flush() {
	for _, stmt := range p.pending {
		p.statement(stmt, false)
	}
}

// guess splits at spaces what did not parse, such as PowerShell.
func (p *shellParser) guess(from int) {
	const mostWords = 256
	p.flush()
	var s Simple
	from = min(from, len(p.text))
	for field := range strings.FieldsSeq(p.text[from:]) {
		if len(s.Words) == mostWords {
			break
		}
		start := from + strings.Index(p.text[from:], field)
		from = start + len(field)
		s.Words = append(s.Words, Word{Text: strings.Trim(field, `"'`), Start: start, End: from, Dynamic: true})
	}
	if s.Words != nil {
		p.commands = append(p.commands, s)
	}
}

func (p *shellParser) statement(stmt *syntax.Stmt, piped bool) {
	if p.depth == maxItems || len(p.commands) > maxItems {
		p.whole = false
		return
	}
	p.depth++
	defer func() { p.depth-- }()

	defer func(outer *syntax.Stmt) { p.from = outer }(p.from)
	for _, r := range stmt.Redirs {
		if r.Op == syntax.RdrIn {
			p.from = nil
			if sub, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && len(sub.Stmts) == 1 {
				p.from = sub.Stmts[0]
			}
		}
	}
	s := Simple{Piped: piped, scope: p.scope, from: p.from}
	if n := len(p.commands); piped && n > 0 {
		s.Input = p.commands[n-1].output()
	}
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		p.statement(cmd.X, piped)
		pipe := cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
		if pipe {
			p.from = cmd.X
		}
		p.statement(cmd.Y, pipe)
	case *syntax.ForClause:
		if loop, ok := cmd.Loop.(*syntax.WordIter); ok {
			p.commands = append(p.commands, Simple{scope: p.scope, loop: loop})
		}
		p.inside(cmd)
	case *syntax.CallExpr:
		for _, a := range cmd.Assigns {
			s.Assigns = append(s.Assigns, p.assignment(a))
		}
		for _, w := range cmd.Args {
			s.Words = append(s.Words, p.word(w, false))
		}
	case *syntax.DeclClause:
		s.Words = []Word{p.located(cmd.Variant, Word{Text: cmd.Variant.Value})}
		for _, a := range cmd.Args {
			s.Words = append(s.Words, p.assignment(a))
		}
	default:
		p.inside(cmd)
	}
	for _, r := range stmt.Redirs {
		p.redirect(r, &s)
	}
	if len(s.Words)+len(s.Assigns)+len(s.Reads)+len(s.Writes) > 0 {
		p.commands = append(p.commands, s)
	}
}

// output is what a command prints, if its words tell.
func (s Simple) output() []Word {
	switch {
	case len(s.Words) > 1 && (s.Words[0].Text == "echo" || s.Words[0].Text == "printf"):
		printed := s.Words[1:]
		for len(printed) > 1 && (words(" -n -e -ne -en ").has(printed[0].Text) || strings.HasPrefix(printed[0].Text, "%")) {
			printed = printed[1:]
		}
		return printed
	case len(s.Words) == 1 && s.Words[0].Text == "cat":
		return s.Input
	}
	return nil
}

func (p *shellParser) redirect(r *syntax.Redirect, s *Simple) {
	if r.Word == nil {
		return
	}
	switch w := p.word(r.Word, false); r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc != nil {
			s.Input = []Word{p.word(r.Hdoc, true)}
			s.Input[0].as = asDocument
		}
	case syntax.WordHdoc:
		s.Input = []Word{w}
	case syntax.RdrIn:
		s.Reads = append(s.Reads, w)
	case syntax.DplIn:
	default:
		if r.Op != syntax.DplOut || strings.Trim(w.Text, "0123456789-") != "" {
			s.Writes = append(s.Writes, w)
		}
	}
}

// inside finds the statements within any other node.
func (p *shellParser) inside(node syntax.Node) {
	outer := p.scope
	switch node.(type) {
	case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
		p.scopes++
		p.scope = append(slices.Clip(p.scope), p.scopes)
	}
	depth := 0
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Stmt:
			p.statement(n, false)
			return false
		}
		if depth == maxItems {
			p.whole = false
			return false
		}
		depth++
		return true
	})
	p.scope = outer
}

func (p *shellParser) assignment(a *syntax.Assign) Word {
	var w Word
	if a.Value != nil {
		w = p.word(a.Value, false)
	}
	if a.Array != nil {
		p.inside(a.Array)
	}
	if a.Index != nil {
		p.inside(a.Index)
	}
	if a.Name != nil && a.Naked {
		w.Text = a.Name.Value
	} else if a.Name != nil {
		w.prefix = a.Name.Value + "="
		w.Text, w.as = w.prefix+w.Text, asValue
	}
	w.assign = a
	return p.located(a, w)
}

func (p *shellParser) located(node syntax.Node, w Word) Word {
	w.End = min(int(node.End().Offset()), len(p.text))
	w.Start = min(int(node.Pos().Offset()), w.End)
	return w
}

func (p *shellParser) word(node *syntax.Word, document bool) Word {
	w := Word{node: node}
	var text strings.Builder
	var add func(parts []syntax.WordPart, quoted bool)
	add = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				if document {
					text.WriteString(part.Value)
				} else {
					writeUnescaped(&text, part.Value, quoted)
				}
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
				w.Dynamic = w.Dynamic || part.Dollar && strings.Contains(part.Value, `\`)
			case *syntax.DblQuoted:
				add(part.Parts, true)
			default:
				at := p.located(part, Word{})
				text.WriteString(p.text[at.Start:at.End])
				w.Dynamic, w.evaluates = true, w.evaluates || evaluates(part, p.text[at.Start:at.End])
				p.inside(part)
			}
		}
	}
	add(node.Parts, false)
	w.Text = text.String()
	return p.located(node, w)
}

// evaluates is true of arithmetic, of ${x@P}, and of what zsh takes for code.
func evaluates(part syntax.WordPart, text string) bool {
	switch part.(type) {
	case *syntax.CmdSubst, *syntax.ProcSubst:
		return false
	}
	return strings.Contains(text, "(") || strings.Contains(text, "@P}")
}

func writeUnescaped(dst *strings.Builder, text string, quoted bool) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("\"\\$`", text[i+1]) >= 0) {
			i++
		}
		dst.WriteByte(text[i])
	}
}
