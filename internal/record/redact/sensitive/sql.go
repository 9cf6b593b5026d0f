package sensitive

import (
	"bytes"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/meaning"
)

// InSQL is InText for SQL, where a literal is judged by its column, and names
// and keywords stay.
func (f *Finder) InSQL(text []byte) []Span {
	f.spans, f.mode, f.under = f.spans[:0], statement, Neutral
	f.searchBoth(text)
	literals, inner := meaning.Literals(string(text)), f.nested()
	namesSecret := slices.ContainsFunc(literals, func(l meaning.Literal) bool { // a table of settings
		value := text[l.Start:l.End]
		return len(value) <= KeyTail && all(value, token) && ClassifyLabel(value) == Credential
	})
	announced := false // by the literal before, in the same row
	for _, l := range literals {
		value, class := text[l.Start:l.End], ColumnClass(l)
		if class == Name && l.Table != "" && bytes.Contains(value, []byte("%")) {
			class = Personal
		}
		isLabel := namesSecret && ClassifyLabel(value) == Credential
		if !isLabel && (announced && l.Row && class <= Cell || namesSecret && Classify([]byte(l.Column)) == Typed) || isCipherKey(text, l) {
			class = Credential
		}
		announced = isLabel && charsOf(value)&joiner != 0
		if kind := inner.Judge(bytes.Trim(value, "%"), class); kind != None && (l.Quoted || len(value) > 2) {
			f.add(l.Start, l.End, kind)
		} else if l.Quoted {
			for _, s := range inner.InText(value, class) {
				f.add(l.Start+s.Start, l.Start+s.End, s.Kind)
			}
		}
	}
	f.comments(text)
	return Merge(f.spans)
}

// isCipherKey is true of the literal in SQLCipher's PRAGMA key = '…'.
func isCipherKey(text []byte, l meaning.Literal) bool {
	return strings.HasSuffix(strings.ToLower(l.Column), "key") && bytes.Contains(bytes.ToLower(text[max(0, l.Start-20):l.Start]), []byte("pragma"))
}

// comments finds people in the rest of each line that has a comment.
func (f *Finder) comments(text []byte) {
	for i := 0; i < len(text); i++ {
		if !hasAt(text, i, "--") && !hasAt(text, i, "/*") {
			continue
		}
		end := lineEnd(text, i)
		for _, s := range f.nested().InText(text[i:end], Neutral) {
			f.add(i+s.Start, i+s.End, s.Kind)
		}
		i = end
	}
}

// ColumnClass is the class of what a literal or a parameter stands for.
func ColumnClass(l meaning.Literal) Class {
	column := l.Column
	if alias := strings.IndexByte(column, '.'); alias >= 0 && alias <= 2 {
		column = column[alias+1:]
	}
	class := Classify([]byte(column))
	switch {
	case (strings.Contains(l.Function, "crypt") || strings.Contains(l.Function, "password") || l.Function == "md5" || strings.HasPrefix(l.Function, "sha")) && l.End-l.Start > 3:
		return Credential
	case l.Column == "" && l.Row:
		return Cell
	case class == Name && l.Table != "" && !IsParty([]byte(l.Table)):
		return Neutral
	case class == Tokens && !l.Quoted:
		return Neutral
	case l.Column == "by" && l.End-l.Start > 3: // IDENTIFIED WITH … BY
		return Credential
	case l.Column == "":
		return Typed
	}
	return class
}
