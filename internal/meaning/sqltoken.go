package meaning

import (
	"slices"
	"strings"

	"github.com/DataDog/go-sqllexer"
)

type tokenKind uint8

const (
	signToken tokenKind = iota
	nameToken
	literalToken
)

// token is a piece of SQL that is neither space nor comment.
type token struct {
	kind  tokenKind
	text  string
	word  string // text in capitals, unless it is quoted or a literal
	start int
}

func (t token) is(word string) bool { return t.word == word }

type tokens []token

func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts tokens) index(words ...string) int {
	return slices.IndexFunc(ts, func(t token) bool { return slices.Contains(words, t.word) })
}

// dialectOf guesses from the quoting of names, since a call does not say.
func dialectOf(text string) sqllexer.DBMSType {
	for i := 0; i < len(text); i++ {
		closer := ""
		switch c := text[i]; {
		case c == '\'' || c == '"':
			closer = text[i : i+1]
		case strings.HasPrefix(text[i:], "--"):
			closer = "\n"
		case strings.HasPrefix(text[i:], "/*"):
			closer = "*/"
		case c == '`', c == '#' && (i == 0 || text[i-1] == '\n'):
			return sqllexer.DBMSMySQL
		case c == '[' && i > 0 && i+1 < len(text) && strings.IndexByte(" \n.(", text[i-1]) >= 0 && isLetter(text[i+1]):
			return sqllexer.DBMSSQLServer
		}
		if closer != "" {
			inside, _, _ := strings.Cut(text[i+1:], closer)
			i += len(inside) + len(closer)
		}
	}
	return sqllexer.DBMSPostgres
}

// tokenize is not whole if dialects would disagree on where a string ends.
func tokenize(text string) (ts tokens, whole bool) {
	dialect := dialectOf(text)
	ts, whole = lex(text, dialect)
	if !strings.Contains(text, `\'`) {
		return ts, whole
	}
	if dialect == sqllexer.DBMSMySQL {
		dialect = sqllexer.DBMSPostgres
	} else {
		dialect = sqllexer.DBMSMySQL
	}
	other, otherWhole := lex(text, dialect)
	malformed := func(ts tokens, whole bool) bool {
		return !whole || slices.ContainsFunc(ts, func(t token) bool {
			return strings.HasPrefix(t.word, `\`) || t.text[0] == '\'' && !strings.HasSuffix(t.text, "'")
		})
	}
	if malformed(ts, whole) && !malformed(other, otherWhole) {
		ts, whole, other, otherWhole = other, otherWhole, ts, whole
	}
	if malformed(other, otherWhole) { // a server may still run the statements that come before the fault
		return ts, whole && other.laterStatements() <= ts.laterStatements()
	}
	return ts, whole && slices.Equal(ts.strings(), other.strings())
}

func (ts tokens) strings() tokens {
	return slices.DeleteFunc(slices.Clone(ts), func(t token) bool { return t.text[0] != '\'' })
}

func (ts tokens) laterStatements() (n int) {
	for i := 1; i < len(ts); i++ {
		if ts[i-1].is(";") && isVerb(ts[i].word) {
			n++
		}
	}
	return n
}

func lex(text string, dialect sqllexer.DBMSType) (ts tokens, whole bool) {
	lexer, pos := sqllexer.New(text, sqllexer.WithDBMS(dialect)), 0
	disputed := false // something has come that not every dialect reads alike
	for whole = true; len(ts) < maxTokens; {
		next := lexer.Scan()
		if next.Type == sqllexer.EOF || next.Value == "" {
			break
		}
		t := token{text: next.Value, start: pos}
		// The lexer gives no positions, and drops the spaces in `a` . `b`.
		for i := 0; i < len(t.text) && pos < len(text); pos++ {
			if text[pos] == t.text[i] {
				i++
			}
		}
		if next.Type != sqllexer.SPACE {
			plain := t.text[0] == '\'' || t.text[0] == '"' || strings.HasPrefix(t.text, "-- ") || strings.HasPrefix(t.text, "/*")
			disputed = disputed || t.text[0] == '"' && strings.Contains(t.text, `\"`) || t.text[0] == '\'' && ts.at(len(ts)-1).is("Q")
			whole = whole && (len(t.text) < 3 || !hidesStatement(t, ts.at(len(ts)-1), disputed))
			disputed = disputed || !plain && (strings.ContainsAny(t.text, "#[]") || strings.HasPrefix(t.text, "--") || t.text[0] == '$' && strings.Contains(t.text, "'"))
		}
		switch next.Type {
		case sqllexer.SPACE, sqllexer.COMMENT:
			continue
		case sqllexer.MULTILINE_COMMENT: // MySQL runs /*! … */, and PostgreSQL nests comments
			whole = whole && !strings.HasPrefix(t.text, "/*!") && !strings.HasPrefix(t.text, "/*M!") && !strings.Contains(t.text[2:], "/*")
			continue
		case sqllexer.INCOMPLETE_STRING, sqllexer.ERROR:
			t.kind, whole = literalToken, false
		case sqllexer.STRING, sqllexer.NUMBER, sqllexer.DOLLAR_QUOTED_STRING, sqllexer.DOLLAR_QUOTED_FUNCTION:
			t.kind = literalToken
		case sqllexer.QUOTED_IDENT:
			t.kind = nameToken
		default:
			t.word = strings.ToUpper(t.text)
			if c := t.text[0]; isLetter(c) || c == '_' || c >= 0x80 || next.Type == sqllexer.IDENT {
				t.kind = nameToken
			}
			// The lexer lets a name run into a comment, or an operator.
			whole = whole && (t.kind == literalToken || !strings.Contains(t.text, "--") && (!strings.HasSuffix(t.text, "/") || !strings.HasPrefix(text[pos:], "*")))
		}
		ts = append(ts, t)
	}
	return ts, whole && pos == len(text)
}

// name returns a name without quotes. What was not in quotes is in lower case.
func (t token) name() string {
	var name strings.Builder
	closer := rune(0)
	for _, r := range t.text {
		switch {
		case r == closer:
			closer = 0
		case closer != 0:
			name.WriteRune(r)
		case r == '"' || r == '`':
			closer = r
		case r == '[':
			closer = ']'
		default:
			name.WriteString(strings.ToLower(string(r)))
		}
	}
	return name.String()
}
