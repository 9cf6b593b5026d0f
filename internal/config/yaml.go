package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/decklog/decklog/internal/human"
)

// file is one reading of one file. Reading goes on after a fault with zero
// values, so that the code for each key is free of error handling.
type file struct {
	name, dir string
	lines     []string // each with its line break
	err       *Error   // the first fault

	namedRoles []entry // where rules name one
}

func (f *file) failf(line int, format string, args ...any) {
	if f.err == nil {
		f.err = &Error{File: f.name, Line: line, Msg: fmt.Sprintf(format, args...)}
	}
}

// parse returns the root of the file's one document, or nil when the file is
// blank or at fault.
func (f *file) parse(data []byte) *yaml.Node {
	if len(data) > maxFileSize {
		f.failf(0, "the file is larger than the limit of 1 MiB")
		return nil
	}
	text, err := decodeText(data)
	if err != nil {
		f.failf(0, "%v", err)
		return nil
	}
	text = shieldVariables(text)
	f.lines = strings.SplitAfter(text, "\n")
	if i := slices.IndexFunc(f.lines, notText); i >= 0 {
		f.failf(i+1, "this line is not plain UTF-8 text: save the file as UTF-8, without control characters")
		return nil
	}
	documents, err := parseDocuments(text)
	switch {
	case err != nil:
		f.failSyntax(err)
	case len(documents) > 1:
		f.failf(documents[1].Line, "a second YAML document starts here: remove the --- line and join the two")
	case len(documents) == 1:
		budget := 16 * maxFileSize
		f.check(documents[0], 0, &budget)
		if f.err == nil {
			return documents[0].Content[0]
		}
	}
	return nil
}

// decodeText drops the byte-order mark and makes every line end in \n.
func decodeText(data []byte) (string, error) {
	text, err := io.ReadAll(human.NewTextReader(bytes.NewReader(data)))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

func notText(line string) bool {
	return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// parseDocuments leaves out empty documents, such as one after a final ---.
func parseDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// failSyntax gives the parser's complaint, and its likely cause if the line shows one.
func (f *file) failSyntax(err error) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.failf(0, "not valid YAML")
		return
	}
	if e.Stage == yaml.ComposerStage { // its message quotes the value, which may be a secret
		f.failf(e.Mark.Line, "%s", starMessage)
		return
	}
	at, problem := e.Mark.Line, e.Message
	if e.ContextMark.Line > 0 {
		problem = fmt.Sprintf("%s %s from line %d", problem, e.ContextMsg, e.ContextMark.Line)
		// The scanner stops some way past the start of a bad token, but right at a tab.
		if e.Stage == yaml.ScannerStage && !strings.HasPrefix(strings.TrimLeft(f.line(at), " "), "\t") {
			at = e.ContextMark.Line
		}
	}
	at = min(at, len(f.lines))
	// Text pasted from a page has no-break spaces, which often trip the parser a line late.
	pasted := regexp.MustCompile(`^[\s-]*([\w-]+:)?\x{a0}`)
	if i := slices.IndexFunc(f.lines[:at], pasted.MatchString); i >= 0 {
		f.failf(i+1, "this line has a no-break space (U+00A0) where YAML needs a plain one")
		return
	}
	for _, slip := range slips {
		if regexp.MustCompile(slip.pattern).MatchString(f.line(at)) {
			f.failf(at, "%s (not valid YAML: %s)", slip.advice, problem)
			return
		}
	}
	f.failf(at, "not valid YAML: %s", problem)
}

// line returns line n, counted from 1, or "" if there is none.
func (f *file) line(n int) string {
	if n < 1 || n > len(f.lines) {
		return ""
	}
	return f.lines[n-1]
}

// slips are the usual mistakes in a line that the parser refuses.
var slips = []struct{ pattern, advice string }{
	{"^```", "remove this Markdown fence and the closing one"},
	{`^[ -]*\t`, "indent with spaces, not tabs"},
	{`(^|[-:,\[{])\s*\*`, starMessage},
	{`(^|[-:,\[{])\s*![^!]`, bangMessage},
	{`"[^"]*\\`, `a backslash inside double quotes starts an escape: use single quotes, as in 'C:\logs'`},
	{`[\[,]\s*-[,\]]`, `put a lone - in quotes`},
	{`^[^{]*: [^"'{\[]*: `, `put a value that holds ": " in quotes`},
	{`^\s`, "check the indentation here and on the line above"},
}

const starMessage = `a value that starts with * is a YAML alias, which needs an anchor: put a pattern in quotes, as in "*_order"`

const bangMessage = `a value that starts with ! is a YAML tag: put it in quotes, as in "!args.confirm"`

// check refuses what YAML allows and we do not. It charges each node as often as
// aliases repeat it, so that a small file cannot stand for a huge or endless one.
func (f *file) check(n *yaml.Node, depth int, budget *int) {
	const nodeCost, maxDepth = 32, 32
	*budget -= nodeCost + len(n.Value)
	switch {
	case f.err != nil:
	case *budget < 0:
		f.failf(n.Line, "the file is too large once its aliases are expanded")
	case depth > maxDepth:
		f.failf(n.Line, "values or aliases are nested more than %d deep", maxDepth)
	case n.Tag == "!": // YAML drops the ! of "! args.ok", which would invert it
		f.failf(n.Line, "%s", bangMessage)
	case n.Alias != nil:
		f.check(n.Alias, depth+1, budget)
	default:
		for _, child := range n.Content {
			f.check(child, depth+1, budget)
		}
	}
}
