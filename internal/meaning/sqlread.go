package meaning

import (
	"slices"
	"strings"
	"unicode"
)

// otherVerbs are those that are too common as words to tell SQL by.
const otherVerbs words = ` KILL FLUSH SHUTDOWN RESET NOTIFY LISTEN CLUSTER CHECKPOINT DISCARD REASSIGN IMPORT EXPORT INSTALL UNINSTALL DETACH
	REPAIR PURGE BACKUP RESTORE DBCC UNLOCK HANDLER SECURITY UNDROP UNLOAD PUT REMOVE SYSTEM DENY BULK IF WHILE `

func isVerb(word string) bool { return sqlVerbs.has(word) || otherVerbs.has(word) }

// mayBeSQL is for the text of a tool that runs queries, in whatever language.
func mayBeSQL(text string) bool {
	ts, _ := lex(text, dialectOf(text))
	for i, t := range ts {
		if (i == 0 || ts[i-1].is(";")) && isVerb(t.word) && !words(" ME THE ALL MY ").has(ts.at(i+1).word) {
			return true
		}
	}
	return len(ts) == 0 && strings.HasPrefix(text, "/*")
}

// onlyReads reports whether a statement is known to change nothing, if the functions that it calls do not.
func (ts tokens) onlyReads() bool {
	first, second := ts[0].word, ts.at(1).word
	switch first {
	case "SELECT", "WITH", "VALUES", "TABLE", "FROM", "SUMMARIZE", "USE", "DESCRIBE", "DESC", "DECLARE", "PIVOT", "UNPIVOT":
	case "EXEC", "EXECUTE":
		if !ts.at(1).describes() {
			return false
		}
	case "SHOW":
		if second == "CREATE" {
			ts = ts[1:]
		}
	case "EXPLAIN":
		if ts.planOnly() {
			return true
		}
	case "BEGIN", "START", "COMMIT", "ROLLBACK", "END":
		const modes words = " TRANSACTION TRAN WORK DEFERRED READ ONLY ISOLATION LEVEL SERIALIZABLE REPEATABLE COMMITTED UNCOMMITTED DEFERRABLE , "
		return !slices.ContainsFunc(ts[1:], func(t token) bool { return !modes.has(t.word) })
	case "SET":
		if second == "LOCAL" || second == "SESSION" {
			second = ts.at(2).word
		}
		const harmless words = " SEARCH_PATH SCHEMA STATEMENT_TIMEOUT LOCK_TIMEOUT WORK_MEM TIME TIMEZONE TIME_ZONE NAMES DATESTYLE NOCOUNT TRANSACTION "
		variable := strings.HasPrefix(second, "@") && !strings.HasPrefix(second+ts.at(2).word, "@@")
		if !harmless.has(second) && !variable || ts.index("WRITE") > 0 || second != "SEARCH_PATH" && ts.isList() {
			return false
		}
	case "PRAGMA":
		const (
			reports words = ` TABLE_INFO TABLE_XINFO TABLE_LIST INDEX_LIST INDEX_INFO INDEX_XINFO FOREIGN_KEY_LIST FOREIGN_KEY_CHECK DATABASE_LIST
				INTEGRITY_CHECK QUICK_CHECK COMPILE_OPTIONS COLLATION_LIST FUNCTION_LIST SHOW_TABLES DATABASE_SIZE `
			settings words = ` USER_VERSION SCHEMA_VERSION DATA_VERSION APPLICATION_ID JOURNAL_MODE FOREIGN_KEYS PAGE_SIZE PAGE_COUNT FREELIST_COUNT
				ENCODING CACHE_SIZE SYNCHRONOUS AUTO_VACUUM BUSY_TIMEOUT VERSION `
		)
		name := second[strings.LastIndexByte(second, '.')+1:]
		return reports.has(name) || settings.has(name) && len(ts) == 2
	case "COPY":
		if to := ts.index("TO"); !ts.at(to+1).is("STDOUT") || ts.index("PROGRAM") > 0 || second != "(" && ts.index("FROM") > 0 {
			return false
		}
	default:
		return false
	}
	for i := 1; i < len(ts); i++ {
		before, word, after := ts[i-1].word, ts[i].word, ts.at(i+1).word
		switch {
		case word == "INTO", word == "SHARE" && words(" FOR KEY IN ").has(before), word == "VALUE" && before == "NEXT",
			strings.HasSuffix(word, ".NEXTVAL"), word == ":=", strings.HasPrefix(word, `\`),
			words(" BACKUP RESTORE ").has(word) && words(" DATABASE LOG ").has(after), word == "REFRESH" && after == "MATERIALIZED",
			words(" DISABLE ENABLE ").has(word) && after == "TRIGGER", word == "DENY" && (after == "SELECT" || sqlChanges.has(after)):
			return false
		case sqlChanges.has(word) || words(" SHUTDOWN KILL DBCC RECONFIGURE ").has(word):
			isName := words(" . , AS SELECT ").has(before) || strings.HasSuffix(before, ".") || comparisons.has(after)
			if !isName && (after != "(" || !words(" INSERT TRUNCATE ").has(word)) { // which are functions too
				return false
			}
		}
	}
	return true
}

// describes is true of SQL Server's procedures that show what a database holds.
func (t token) describes() bool {
	const procedures words = " SP_HELP SP_HELPTEXT SP_HELPINDEX SP_HELPDB SP_COLUMNS SP_TABLES SP_DATABASES SP_PKEYS SP_FKEYS SP_WHO SP_WHO2 SP_SPACEUSED "
	return procedures.has(strings.TrimPrefix(t.word, "SYS."))
}

// isList reports whether there is a comma outside all brackets.
func (ts tokens) isList() bool {
	depth := 0
	return slices.ContainsFunc(ts, func(t token) bool {
		if t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
		}
		return depth <= 0 && t.is(",")
	})
}

// planOnly is true of an EXPLAIN that does not run its statement.
func (ts tokens) planOnly() bool {
	return ts[0].is("EXPLAIN") && !slices.ContainsFunc(ts, func(t token) bool {
		return t.kind == nameToken && words(" analyze analyse ").has(strings.ToLower(t.name()))
	})
}

// routines lists the functions that a statement calls, but for the built-in ones that only read.
func (ts tokens) routines() (names []string) {
	if ts[0].is("PRAGMA") || ts.planOnly() {
		return nil
	}
	var opened []string // the word before each open bracket
	closed := ""        // and before the last that closed
	for i, t := range ts {
		before := ts.at(i - 1)
		switch {
		case t.is("("):
			opened = append(opened, before.word)
		case t.is(")") && len(opened) > 0:
			closed, opened = opened[len(opened)-1], opened[:len(opened)-1]
		case i == 0, t.kind != nameToken, !ts.at(i + 1).is("("):
		case before.is("AS"), before.is("::"), before.is("COPY"), ts.namesCommonTable(i), ts.at(i + 2).is("NOLOCK"),
			before.is(")") && closed != "ON" && closed != "TOP" && closed != "OPERATOR":
			// a type, or a table with its columns
		case ts.at(i+2).is("+") && ts.at(i+3).is(")"): // Oracle's outer join
		case before.is(".") && ts.at(i-2).is(")") && words(" VALUE QUERY EXIST NODES ").has(t.word): // T-SQL's methods of XML
		default:
			name := t.name()
			if t.word != "" {
				name = name[strings.LastIndexByte(name, '/')+1:] // the lexer takes a/abs for one name
			}
			if before.is(".") {
				name = ts.at(i-2).name() + "." + name
			} else if before.kind == nameToken && strings.HasSuffix(before.text, ".") {
				name = before.name() + name
			}
			if !isBuiltIn(name) {
				names = appendNew(names, name)
			}
		}
	}
	return names
}

// hidesStatement reports whether a string, a comment or a quoted name would hold
// a statement or a call in a dialect that ends it sooner, or does not know it.
func hidesStatement(t token, before token, disputed bool) bool {
	switch text := t.text; {
	case strings.HasPrefix(text, "--") && strings.Contains(strings.TrimSpace(text), "\r"): // where PostgreSQL ends a line
		return true
	case text[0] == '#', text[0] == '[', strings.HasPrefix(text, "--") && len(text) > 2 && text[2] > ' ' && text[2] != '-':
		if callsRoutine(text) || text[0] == '-' && strings.Contains(strings.ToUpper(text), "OUTFILE") {
			return true
		}
		disputed = true
	case text[0] == '$': // a name in MySQL, and a parameter in SQLite
		disputed = disputed || before.is("AS") || strings.ContainsAny(text, "#'") || strings.Contains(text, "--") || strings.Contains(text, "/*")
	}
	if !disputed {
		return false
	}
	_, rest, _ := strings.Cut(t.text, ";")
	for part := range strings.SplitSeq(rest, ";") {
		part = strings.TrimLeft(part, " \t\r\n(")
		if strings.HasPrefix(part, "/*") || isVerb(strings.ToUpper(part[:indexOrEnd(part, " \t\r\n/(\"`")])) {
			return true
		}
	}
	return false
}

// callsRoutine looks for name( in text that was not split into tokens.
func callsRoutine(text string) bool {
	parts := strings.Split(text, "(")
	return slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool {
		name := part[len(strings.TrimRightFunc(part, func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) })):]
		return name != "" && !isBuiltIn(strings.ToLower(name))
	})
}
