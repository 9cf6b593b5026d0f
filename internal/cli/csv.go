package cli

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
)

// callSheet prints rows as CSV. Its columns are the members of the row's JSON,
// so that the two formats cannot drift apart.
type callSheet struct {
	out     *csv.Writer
	members jsontext.Decoder
	line    []byte
}

func newCallSheet(w io.Writer) *callSheet {
	s := &callSheet{out: csv.NewWriter(w)}
	names, _, _ := s.split(&calllog.Row{}) // an empty row has no body that could be damaged
	_ = s.out.Write(names)                 // it waits in the buffer, and flush reports an error
	return s
}

func (s *callSheet) write(r *calllog.Row) error {
	_, cells, err := s.split(r)
	if err != nil {
		return err
	}
	return s.out.Write(cells)
}

func (s *callSheet) flush() error {
	s.out.Flush()
	return s.out.Error()
}

func (s *callSheet) split(r *calllog.Row) (names, cells []string, err error) {
	s.line = r.AppendJSON(s.line[:0], true)
	s.members.Reset(bytes.NewBuffer(s.line), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if _, err := s.members.ReadToken(); err != nil {
		return nil, nil, err
	}
	for s.members.PeekKind() != '}' {
		token, err := s.members.ReadToken()
		if err != nil {
			return nil, nil, err
		}
		name := token.String()
		value, err := s.members.ReadValue()
		if err != nil {
			return nil, nil, err
		}
		names, cells = append(names, name), append(cells, sheetCell(value, name == "arguments" || name == "result"))
	}
	return names, cells, nil
}

// sheetCell gives a string as its text, and a body or any other value as JSON.
func sheetCell(value jsontext.Value, isBody bool) string {
	switch {
	case value.Kind() == 'n':
		return ""
	case value.Kind() == '"' && !isBody:
		text, _ := jsontext.AppendUnquote(nil, value) // AppendJSON has just quoted it
		return defuse(human.Printable(string(text)), `;'`)
	}
	return defuse(string(human.AppendVisibleJSON(nil, value)), `\u003b`)
}

// defuse keeps a spreadsheet from finding a formula at the start of a cell, or
// after a semicolon, where many locales would start a new one.
func defuse(cell, semicolon string) string {
	if startsFormula(cell, " ") {
		cell = "'" + cell
	}
	var safe strings.Builder
	for {
		before, after, found := strings.Cut(cell, ";")
		safe.WriteString(before)
		if !found {
			return safe.String()
		}
		cell = after
		if startsFormula(after, ` "`) {
			safe.WriteString(semicolon)
		} else {
			safe.WriteByte(';')
		}
	}
}

func startsFormula(text, ignored string) bool {
	for _, first := range strings.TrimLeft(text, ignored) {
		return strings.ContainsRune("=+-@＝＋－＠", first)
	}
	return false
}
