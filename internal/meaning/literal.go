package meaning

import (
	"cmp"
	"strconv"
	"strings"
)

// Literal is a string, a number or a parameter in SQL.
type Literal struct {
	Start, End int    // of what is inside its quotes
	Column     string // that it is stored in or compared with, or else the word before it
	Function   string // the last one that was called before it, if that call is open
	Table      string // of the row that it is in
	Row        bool   // it is in a list of VALUES
	Quoted     bool
	Parameter  int // counted from 1, if it is no literal but $1, ? or %s
}

// Literals returns the literals of a text, which may be cut anywhere.
func Literals(text string) []Literal {
	ts, _ := tokenize(text)
	var (
		found                   []Literal
		table, column, function string
		columns                 []string // of an INSERT
		depth, nth              int
		parameters              int
		rows                    = -1 // the depth at which VALUES stood
	)
	for i, t := range ts {
		before := ts.at(i - 1)
		switch {
		case t.is(";"):
			table, column, columns, depth, rows = "", "", nil, 0, -1
		case t.is("("):
			depth++
			function = before.name()
			if depth == rows+1 {
				nth = 0
			}
			if ts.at(i - 2).is("INTO") {
				columns = columns[:0]
				for j := i + 1; ts.at(j).kind == nameToken; j += 2 {
					columns = append(columns, ts[j].name())
					if !ts.at(j + 1).is(",") {
						break
					}
				}
			}
		case t.is(")"):
			depth, function = max(0, depth-1), ""
		case t.is(",") && depth == rows+1:
			nth++
		case t.is("VALUES") && before.kind != signToken || t.is("VALUES") && (before.is(")") || before.is("(")):
			rows = depth
		case t.kind == literalToken, ts.isParameter(i), t.text[0] == '"' && (before.is("=") || rows >= 0 && depth > rows):
			l := Literal{Start: t.start, End: t.start}
			if ts.isParameter(i) {
				parameters++
				number, _ := strconv.Atoi(t.text[1:])
				l.Parameter = cmp.Or(number, parameters)
			} else {
				l = inside(t)
			}
			l.Table, l.Function, l.Column, l.Row = table, function, column, rows >= 0 && depth > rows
			switch {
			case l.Row && nth < len(columns):
				l.Column = columns[nth]
			case l.Row:
				l.Column = ""
			case before.is("->>") || before.is("->"):
				column = text[l.Start:l.End] // data->>'email' = …
				continue
			case before.kind == nameToken && len(before.text) > 1 && !comparisons.has(before.word) && !before.is("DATE"):
				l.Column = before.name()
			}
			found = append(found, l)
		case t.kind == nameToken:
			if depth == rows {
				rows = -1
			}
			if words(" INTO UPDATE FROM ").has(before.word) {
				table = t.name()
			}
			switch next := ts.at(i + 1); {
			case words(" SELECT WHERE OR THEN ELSE LIMIT OFFSET ").has(t.word):
				column = ""
			case comparisons.has(t.word), before.is("::"):
			case comparisons.has(next.word) && !next.is("AND"), next.is("FOR") && before.is("SET"), next.is("::"), next.is(")") && comparisons.has(ts.at(i+2).word):
				column = t.name()
			}
		}
	}
	return found
}

const comparisons words = " = == != <> < > <= >= ~ ~* => := LIKE ILIKE IN NOT BETWEEN AND IS "

func (ts tokens) isParameter(i int) bool {
	t := ts[i]
	return t.is("?") || t.kind == signToken && (t.text[0] == '$' && len(t.text) > 1 || strings.HasSuffix(t.text, "%") && ts.at(i+1).text == "s")
}

func inside(t token) Literal {
	l := Literal{Start: t.start, End: t.start + len(t.text)}
	quote := t.text[:1]
	switch quote {
	case "$":
		quote = t.text[:strings.IndexByte(t.text[1:], '$')+2]
	case "'", `"`:
	default:
		return l
	}
	l.Quoted, l.Start = true, l.Start+len(quote)
	if strings.HasSuffix(t.text[len(quote):], quote) {
		l.End -= len(quote)
	}
	return l
}
