package meaning

import (
	"slices"
	"strings"
)

const sqlClients words = " psql pgcli mysql mariadb sqlite3 duckdb sqlcmd clickhouse-client cockroach snowsql bq dropdb createdb pg_restore mysqlimport mysqladmin "

// otherSQLClients each take SQL in their own way, so any argument may hold it.
const otherSQLClients words = " clickhouse snow trino presto spark-sql beeline hive usql mycli litecli mysqlsh wrangler turso supabase dolt databricks "

// sqlClient reads the SQL that a database's command-line client is given.
func (r *reader) sqlClient(program string, line commandLine, s Simple) {
	u := usageOf(program)
	var given []Word
	for _, f := range line.flags {
		if u.plain.has(f.name) && words(" -c -e -q -Q -s -cmd --command --execute --init-command --query ").has(f.name) {
			given = append(given, f.value)
		}
	}
	switch {
	case len(line.operands) < 2:
	case program == "sqlite3", program == "duckdb", program == "bq" && line.operands[0].Text == "query":
		given = append(given, line.operands[1:]...)
	}
	fromInput := given == nil || line.has(" -cmd --init-command ")
	if fromInput && s.Input != nil {
		given = append(given, Word{Text: strings.Join(texts(s.Input), " "), Dynamic: slices.ContainsFunc(s.Input, func(w Word) bool { return w.Dynamic })})
	}
	for _, w := range given {
		r.Incomplete = r.Incomplete || w.Dynamic
		r.sql(withoutDisplayCommands(w.Text))
	}
	fromFile := line.has(u.inputs) || u.plain.has("--file") && line.has(" -f --file ") || fromInput && s.Input == nil && (s.Piped || s.Reads != nil)
	if fromFile || words(" dropdb createdb pg_restore mysqlimport ").has(program) && !line.has(" -l --list --help --version ") ||
		program == "mysqladmin" && slices.ContainsFunc(line.operands, func(w Word) bool { return words(" drop create shutdown kill password ").has(w.Text) }) {
		r.unreadSQL()
	}
}

// withoutDisplayCommands drops those of a client's own commands that only show
// things, such as \dt and .tables. Any other is then no SQL that we know.
func withoutDisplayCommands(text string) string {
	const shows words = ` \l \l+ \x \q \c \z \sf \sv \conninfo \timing \pset \echo .tables .schema .fullschema .indexes .indices .databases .headers .header
		.mode .width .dump .dbinfo .timer .quit .exit `
	var kept strings.Builder
	for line := range strings.Lines(text) {
		command := strings.TrimSpace(line)
		name := command[:indexOrEnd(command, " ;")]
		rest := strings.TrimSpace(strings.TrimSuffix(command[len(name):], ";"))
		if !strings.ContainsAny(rest, " (") && strings.Count(rest, `"`)%2 == 0 { // \d "Orders"
			rest = strings.ReplaceAll(rest, `"`, "")
		}
		display := shows.has(name) || strings.HasPrefix(name, `\d`) || name == `\set` && strings.HasPrefix(rest, "ON_ERROR_STOP ")
		if !display || strings.ContainsAny(rest, "\\;`'\"") {
			kept.WriteString(strings.NewReplacer(`\G`, ";", `\gx`, ";").Replace(line))
		}
	}
	return kept.String()
}

// embeddedSQL finds a database client anywhere in the line, as after docker exec.
func (r *reader) embeddedSQL(args []Word, s Simple) {
	i := slices.IndexFunc(args, func(w Word) bool { return sqlClients.has(Program(w.Text)) })
	if i >= 0 {
		program := Program(args[i].Text)
		r.sqlClient(program, usageOf(program).parse(args[i+1:]), s)
	}
}

// SQLInWord returns the SQL that a database client's argument holds.
func SQLInWord(word string) (string, bool) {
	if flag, value, ok := strings.Cut(word, "="); ok && words(" --command --execute --query ").has(flag) {
		word = value
	}
	return word, strings.ContainsAny(word, " \n") && looksLikeSQL([]byte(word), true)
}
