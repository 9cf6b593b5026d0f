package meaning

import (
	"slices"
	"strings"
)

// Statement is one SQL statement. A change inside another, as in WITH d AS
// (DELETE …) or EXPLAIN ANALYZE DELETE, is a statement of its own.
type Statement struct {
	Verb    string   // in capitals: SELECT, DELETE, DROP
	Object  string   // what CREATE, ALTER or DROP acts on: TABLE, ROLE
	Targets []string // the tables, or other objects, that it changes
	Tables  []string // every table that it names; in lower case unless quoted

	// Only Examine gives these.
	Reads    bool     // it is known to change nothing, unless one of its Routines does
	Routines []string // the functions that it calls, but for the built-in ones that only read
}

const (
	sqlVerbs words = ` SELECT INSERT UPDATE DELETE MERGE REPLACE UPSERT WITH CREATE ALTER DROP TRUNCATE GRANT REVOKE EXPLAIN
		SHOW DESCRIBE DESC CALL EXEC EXECUTE COPY DO PRAGMA VACUUM ANALYZE BEGIN START COMMIT ROLLBACK SET USE DECLARE LOCK
		REFRESH REINDEX RENAME COMMENT LOAD ATTACH VALUES TABLE PREPARE OPTIMIZE `
	sqlObjects words = ` TABLE VIEW INDEX SCHEMA DATABASE ROLE USER LOGIN FUNCTION PROCEDURE TRIGGER SEQUENCE TYPE EXTENSION
		POLICY SERVER STAGE WAREHOUSE PUBLICATION SUBSCRIPTION KEYSPACE SECRET `
	sqlModifiers words = ` OR REPLACE TEMP TEMPORARY UNIQUE UNLOGGED MATERIALIZED VIRTUAL EXTERNAL FOREIGN GLOBAL IF NOT EXISTS ONLY
		CONCURRENTLY LATERAL IGNORE LOW_PRIORITY INTO FROM TABLE ABORT ROLLBACK FAIL OVERWRITE `

	// These are no names where a table or its alias may stand.
	sqlClauses words = ` SELECT WHERE SET VALUES JOIN INNER LEFT RIGHT FULL CROSS NATURAL ON USING GROUP ORDER HAVING LIMIT UNION
		EXCEPT INTERSECT RETURNING WITH FOR TO STDIN STDOUT PROGRAM OUTFILE DUMPFILE ALL DEFAULT `

	// Wherever one of sqlChanges stands within one of sqlHosts it begins a
	// statement, since T-SQL needs no semicolon; but not after one of sqlLeads.
	sqlChanges words = " INSERT UPDATE DELETE MERGE DROP TRUNCATE ALTER CREATE GRANT REVOKE EXEC EXECUTE "
	sqlHosts   words = " SELECT WITH INSERT UPDATE DELETE BEGIN SET DECLARE IF FOR USE EXPLAIN PREPARE COPY EXEC "
	sqlLeads   words = " FOR DO KEY ON , . "
)

// sqlParser finds the statements of a text in any common dialect. It is not
// whole if a string is left open, if dialects would read it differently, or if
// it runs code that it does not show.
type sqlParser struct {
	statements []Statement
	whole      bool
	judges     bool // whether each statement only reads
}

// level is one level of brackets.
type level struct {
	statement int
	query     bool // FROM names tables here, unlike in EXTRACT(… FROM …)
}

func (p *sqlParser) parse(text string, nesting int) {
	ts, whole := tokenize(text)
	p.whole = p.whole && whole
	for len(ts) > 0 {
		end := ts.index(";")
		if end < 0 {
			end = len(ts)
		}
		if end > 0 {
			p.statement(ts[:end], nesting)
		}
		ts = ts[min(end+1, len(ts)):]
	}
}

func (p *sqlParser) statement(ts tokens, nesting int) {
	for len(ts) > 1 && ts[0].is("(") {
		ts = ts[1:]
	}
	if !p.begin(ts, 0) {
		return
	}
	first := &p.statements[len(p.statements)-1]
	if p.judges {
		first.Reads, first.Routines = ts.onlyReads(), ts.routines()
		p.whole = p.whole && !slices.ContainsFunc(ts, func(t token) bool { return isUnknown(t.word) })
	}
	p.whole = p.whole && (sqlVerbs.has(ts[0].word) || ts[0].is("END") || first.Reads)
	planOnly := ts.planOnly()
	levels, common := []level{{len(p.statements) - 1, true}}, []string(nil)
	for i := 1; i < len(ts); i++ {
		t, top := ts[i], &levels[len(levels)-1]
		s := &p.statements[top.statement]
		switch {
		case t.is("("):
			levels = append(levels, level{statement: top.statement})
		case t.is(")"):
			levels = levels[:max(1, len(levels)-1)]
		case t.kind == literalToken && s.Verb == "DO" && nesting < maxNesting && t.text[0] == '$':
			p.whole = false
			p.parse(t.text[min(len(t.text), strings.IndexByte(t.text[1:], '$')+2):], nesting+1)
		case t.kind != nameToken:
		case s.Verb == "SELECT" && ts[i-1].is("AS"):
		case sqlChanges.has(t.word) && sqlHosts.has(s.Verb) && !planOnly && !sqlLeads.has(ts[i-1].word) && ts.at(i+1).kind == nameToken:
			outer := top.statement
			if !p.begin(ts, i) {
				return
			}
			*top = level{len(p.statements) - 1, true}
			if len(levels) == 1 && p.statements[outer].Verb == "WITH" { // one statement, whose tables so far it only reads
				last := p.statements[top.statement]
				last.Tables = appendNew(last.Tables, p.statements[outer].Tables...)
				p.statements[outer], p.statements, top.statement = last, p.statements[:top.statement], outer
			}
		case t.is("SELECT"):
			top.query = true
			if len(levels) == 1 && s.Verb == "WITH" {
				s.Verb = "SELECT"
			}
		case ts.namesCommonTable(i) && len(common) < maxItems:
			common = append(common, t.name())
		case t.is("INTO") && s.Verb == "SELECT":
			names := ts.names(i+1, false)
			s.Targets, s.Tables = appendNew(s.Targets, names...), appendNew(s.Tables, names...)
		case t.is("FROM") && top.query && !ts[i-1].is("DISTINCT") && s.Verb != "REVOKE", t.is("JOIN"), t.is("USING") && s.Object == "":
			names := slices.DeleteFunc(ts.names(i+1, true), func(name string) bool { return slices.Contains(common, name) })
			s.Tables = appendNew(s.Tables, names...)
		case t.is("REFERENCES"), t.is("ON") && (words(" INDEX TRIGGER POLICY ").has(s.Object) || s.Verb == "GRANT" || s.Verb == "REVOKE"):
			if next := ts.at(i + 1).word; next == "TABLE" || !sqlObjects.has(next) {
				s.Tables = appendNew(s.Tables, ts.names(i+1, false)...)
			}
		}
		if len(p.statements[levels[0].statement].Tables) > maxItems {
			p.whole = false
			return
		}
	}
}

// begin adds the statement whose verb is at i, unless there are too many.
func (p *sqlParser) begin(ts tokens, i int) bool {
	if len(p.statements) > maxItems {
		p.whole = false
		return false
	}
	s := Statement{Verb: ts[i].word}
	switch s.Verb {
	case "CREATE", "ALTER", "DROP":
		for i++; sqlModifiers.has(ts.at(i).word) && !ts.at(i).is("TABLE"); {
			i++
		}
		s.Object, s.Targets = ts.at(i).word, ts.names(i+1, false)
		if s.Object == "TABLE" || s.Object == "VIEW" {
			s.Tables = slices.Clone(s.Targets)
		}
	case "INSERT", "REPLACE", "UPSERT", "MERGE", "UPDATE", "DELETE", "TRUNCATE", "REFRESH", "RENAME":
		if ts.at(i+2).is("FROM") && ts.at(i+4).text == ts.at(i+1).text {
			i++ // DELETE o FROM orders o
		}
		s.Targets = ts.names(i+1, false)
		s.Tables = slices.Clone(s.Targets)
	case "COPY":
		s.Tables = ts.names(i+1, false)
		if len(s.Tables) > 0 && ts.index("FROM") > 0 {
			s.Targets = slices.Clone(s.Tables)
		}
	case "DESCRIBE", "DESC", "TABLE", "LOCK":
		s.Tables = ts.names(i+1, false)
	case "EXEC", "EXECUTE", "CALL":
		if !ts.at(i + 1).describes() {
			s.Targets, p.whole = ts.names(i+1, false), false
		}
	}
	p.statements = append(p.statements, s)
	return true
}

// names reads a list such as "a, b.c AS d". In a FROM, a name before a bracket
// is a function's.
func (ts tokens) names(i int, from bool) (names []string) {
	for ; len(names) <= maxItems; i++ {
		for sqlModifiers.has(ts.at(i).word) || ts.at(i).is("VIEW") {
			i++
		}
		t := ts.at(i)
		if t.kind != nameToken || sqlClauses.has(t.word) || from && ts.at(i+1).is("(") {
			break
		}
		name := t.name()
		for i++; strings.HasSuffix(name, ".") && ts.at(i).kind == nameToken; i++ {
			name += ts[i].name() // dbo.[Orders]
		}
		names = append(names, name)
		if ts.at(i).is("AS") {
			i++
		}
		if alias := ts.at(i); alias.kind == nameToken && !sqlClauses.has(alias.word) {
			i++
		}
		if !ts.at(i).is(",") {
			break
		}
	}
	return names
}

// namesCommonTable is true of a in WITH a AS (…) and WITH a (x, y) AS (…).
func (ts tokens) namesCommonTable(i int) bool {
	if !words(" WITH RECURSIVE , ").has(ts[i-1].word) {
		return false
	}
	i++
	if ts.at(i).is("(") {
		i += ts[i:min(len(ts), i+200)].index(")") + 1
	}
	return ts.at(i).is("AS") && words(" ( MATERIALIZED NOT ").has(ts.at(i+1).word)
}

func appendNew(list []string, names ...string) []string {
	for _, name := range names {
		if len(list) <= maxItems && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
