package stored

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store/storetest"
)

// Both databases hold a row as the same bytes, so the first stored home's stand
// for those that its binary left in PostgreSQL, at schema 8.
func TestStoredRowsAreSearchedOnPostgreSQL(t *testing.T) {
	location := storetest.DirectPostgres(t)
	s := stored{t, rig.NewHome(t, "store: '"+location+"'"), filepath.Join("testdata", "1")}
	accesstest.Must(0, os.WriteFile(s.Path("old.db"), s.read("home/decklog.db"), 0o600))(t)
	from, to := accesstest.Must(sql.Open("sqlite", s.Path("old.db")))(t), accesstest.Must(sql.Open("pgx", location))(t)
	defer from.Close()
	defer to.Close()

	for _, file := range accesstest.Must(filepath.Glob("../../internal/store/migrations/postgres/00[1-8]_*.sql"))(t) {
		accesstest.Must(to.Exec(string(accesstest.Must(os.ReadFile(file))(t))))(t)
	}
	accesstest.Must(to.Exec(`CREATE TABLE decklog_migrations AS SELECT generate_series(0, 8) AS version_id, TRUE AS is_applied`))(t)
	for table, columns := range map[string]string{"calls": "id, fields, arguments, result", "call_terms": "part, term, ms", "call_parts": "part, entries, first_ms, last_ms"} {
		rows := accesstest.Must(from.Query(`SELECT ` + columns + ` FROM ` + table))(t)
		var values []any
		var tuples []string
		for rows.Next() {
			row, into, marks := make([]any, 1+strings.Count(columns, ",")), []any{}, []string{}
			for i := range row {
				into, marks = append(into, &row[i]), append(marks, fmt.Sprint("$", len(values)+i+1))
			}
			accesstest.Must(0, rows.Scan(into...))(t)
			values, tuples = append(values, row...), append(tuples, "("+strings.Join(marks, ",")+")")
		}
		accesstest.Must(0, rows.Err())(t)
		accesstest.Must(to.Exec(`INSERT INTO `+table+` (`+columns+`) VALUES `+strings.Join(tuples, ","), values...))(t)
	}

	rows := s.read("rows.jsonl")
	s.wantLines("rows", s.Home.Run("export"), rows)
	s.checkFilters(rows)
}
