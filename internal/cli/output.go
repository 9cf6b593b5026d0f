package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"

	"github.com/decklog/decklog/internal/human"
)

// tablePage is how many rows a table holds before it prints them.
const tablePage = 1000

// table prints aligned columns for a person, in bounded memory. Cells may hold
// any text: what a terminal would act on is shown as an escape.
type table struct {
	out     *bufio.Writer
	header  []string // nil once it has joined the pending rows
	right   []int
	widths  []int // they only grow, so that later pages line up where they can
	pending [][]string
	rows    int // how many rows have been added
}

// newTable starts a table. One that gets no row prints nothing, not even its header.
func newTable(w io.Writer, header ...string) *table {
	return &table{out: bufio.NewWriter(w), header: header}
}

// alignRight sets the columns, counted from 0, that hold numbers.
func (t *table) alignRight(columns ...int) *table {
	t.right = columns
	return t
}

// row adds a row. An empty cell is shown as "-". Flush reports a failed write.
func (t *table) row(cells ...string) {
	if t.header != nil {
		t.hold(t.header)
		t.header = nil
	}
	t.hold(cells)
	t.rows++
	if len(t.pending) > tablePage {
		t.print()
	}
}

// flush prints the rows so far. More may follow.
func (t *table) flush() error {
	t.print()
	return t.out.Flush()
}

func (t *table) hold(cells []string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = human.Printable(cell)
		if cell == "" {
			shown[i] = "-"
		}
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(shown[i]))
	}
	t.pending = append(t.pending, shown)
}

func (t *table) print() {
	for _, cells := range t.pending {
		for i, cell := range cells {
			padding := strings.Repeat(" ", t.widths[i]-uniseg.StringWidth(cell))
			if slices.Contains(t.right, i) {
				cell, padding = padding+cell, ""
			}
			if i < len(cells)-1 {
				fmt.Fprint(t.out, cell, padding, "  ")
			} else {
				fmt.Fprintln(t.out, cell)
			}
		}
	}
	t.pending = t.pending[:0]
}

// printList prints JSON Lines under --json, and otherwise each item's cells in t.
func printList[T any](a *app, t *table, items []T, cells func(T) []string) error {
	for _, item := range items {
		if !a.asJSON {
			t.row(cells(item)...)
		} else if err := printJSON(a.stdout, item); err != nil {
			return err
		}
	}
	return t.flush()
}

// field is one named value of a thing that is shown in full.
type field struct{ name, value string }

// printFields prints a line for each field that has a value.
func printFields(w io.Writer, fields ...field) error {
	t := newTable(w)
	for _, f := range fields {
		if f.value != "" {
			t.row(f.name, f.value)
		}
	}
	return t.flush()
}

// printBody prints JSON text, indented, under a title.
func printBody(w io.Writer, title string, body []byte) error {
	text := jsontext.Value(body).Clone()
	if err := text.Indent(jsontext.WithIndent("  "), jsontext.WithIndentPrefix("  ")); err != nil {
		text = []byte(human.Printable(string(body)))
	}
	_, err := fmt.Fprintf(w, "\n%s\n  %s\n", title, human.AppendVisibleJSON(nil, text))
	return err
}

// localTime is a moment as tables show it. The zero time is an empty cell.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// notef tells the person something on stderr, such as why a list is empty.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, human.Printable(fmt.Sprintf(format, args...)))
}

// printJSON prints v as one line of JSON: the --json form of a thing, or of an item in a list.
func printJSON(w io.Writer, v any) error {
	line, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return printLine(w, line)
}

// printLine prints what is already compact JSON, without its newline.
func printLine(w io.Writer, line []byte) error {
	_, err := w.Write(append(human.AppendVisibleJSON(nil, line), '\n'))
	return err
}
