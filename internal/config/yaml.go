package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/decklog/decklog/internal/human"
)

// file is one reading of one file. Reading goes on after a fault with zero
// values, so that the code for each key is free of error handling.
type file struct {
	name, dir string
	lines     []string // each with its line break
	err       *Error   // the first fault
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
		f.failf(i+1, "this line is not UTF-8 text: save the file as UTF-8")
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
		if f.weigh(documents[0], 0, &budget); f.err == nil {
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

func notText(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }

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

func (f *file) failSyntax(err error) {
	bad := f.firstBadLine(err)
	// Text pasted from a page has no-break spaces, which often trip the parser a line late.
	pasted := regexp.MustCompile(`^[\s-]*([\w-]+:)?\x{a0}`)
	if i := slices.IndexFunc(f.lines[:bad], pasted.MatchString); i >= 0 {
		f.failf(i+1, "this line has a no-break space (U+00A0) where YAML needs a plain one")
		return
	}
	f.failf(bad, "%s", explainSyntax(err, f.lines[bad-1]))
}

// firstBadLine finds the shortest run of lines that fails as the whole file
// does. The parser's own number is often the start of the enclosing block.
func (f *file) firstBadLine(whole error) int {
	return 1 + sort.Search(len(f.lines)-1, func(i int) bool {
		_, err := parseDocuments(strings.Join(f.lines[:i+1], ""))
		return err != nil && err.Error() == whole.Error()
	})
}

// explainSyntax names the usual causes of the parser's complaints. It quotes
// nothing of the line.
func explainSyntax(err error, line string) string {
	problem := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	about := func(words string) bool { return strings.Contains(problem, words) }
	starts := func(mark string) bool { return regexp.MustCompile(`(^|[-:,\[{])\s*` + mark).MatchString(line) }
	switch {
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence: remove it and the closing one"
	case strings.Contains(indent, "\t"):
		return "this line is indented with a tab: YAML needs spaces"
	case about("anchor") || about("alphabetic or numeric") && starts(`\*`):
		return `a value that starts with * is a YAML alias, and this one names no anchor: put a pattern in quotes, as in "*_order"`
	case starts(`![^!]`):
		return bangMessage
	case about("mapping values are not allowed"):
		return `unexpected ": ": check the indentation and the line above, and put a value that holds ": " in quotes`
	case about("expected key") || about("'-' indicator") || about("block sequence entries"):
		return "this line does not fit the ones above: check its indentation, and that a quoted value is quoted whole"
	case about("expected ':'"):
		return `expected "key: value", with a space after the colon`
	case about("end of stream"):
		return "a quote is never closed"
	case about("escape") || about("hexdecimal"):
		return `a backslash inside double quotes starts an escape: use single quotes, as in 'C:\logs'`
	}
	return "not valid YAML: " + problem
}

const bangMessage = `a value that starts with ! is a YAML tag: put it in quotes, as in "!args.confirm"`

// weigh charges each node as often as aliases repeat it, so that a small file
// cannot stand for a huge or endless one.
func (f *file) weigh(n *yaml.Node, depth int, budget *int) {
	const nodeCost, maxDepth = 32, 32
	*budget -= nodeCost + len(n.Value)
	switch {
	case f.err != nil:
	case *budget < 0:
		f.failf(n.Line, "the file is too large once its aliases are expanded")
	case depth > maxDepth:
		f.failf(n.Line, "values or aliases are nested more than %d deep", maxDepth)
	case n.Alias != nil:
		f.weigh(n.Alias, depth+1, budget)
	default:
		for _, child := range n.Content {
			f.weigh(child, depth+1, budget)
		}
	}
}
