package meaning

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func under(key, text string) []byte {
	arguments, _ := json.Marshal(map[string]string{key: text})
	return arguments
}

// summary spells a reading on one line. A changed file ends in !, and an
// incomplete reading in ?.
func summary(r Reading) string {
	var parts []string
	for _, c := range r.Commands {
		parts = append(parts, strings.Join(append([]string{c.Program}, c.Args...), " "))
	}
	for _, s := range r.Statements {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(s.Verb, " ", s.Object, " ", s.Targets, s.Tables)), " "))
	}
	for _, f := range r.Files {
		parts = append(parts, f.Path+map[bool]string{true: "!"}[f.Changed])
	}
	for _, host := range r.Hosts {
		parts = append(parts, "@"+host)
	}
	if r.Incomplete {
		parts = append(parts, "?")
	}
	return strings.Join(parts, " | ")
}

func check(t *testing.T, arguments []byte, want string) {
	t.Helper()
	if got := summary(readAll(arguments, Base{Dir: "/p", Home: "/h"})); got != want {
		t.Errorf("%.200s\n got %.200s\nwant %s", arguments, got, want)
	}
}

func TestArguments(t *testing.T) {
	for _, c := range [][2]string{
		{`{"order_id":7,"query":"delete old mail","source":"web","text":"DROP TABLE a"}`, ""},
		{`{"path":"a/../b.go","edits":[{"filePath":"~/c"}],"destination":"/d"}`, "/p/b.go | /h/c | /d"},
		{`{"pa\u0074h":"\u002fetc/x"}`, "/etc/x"},
		{`{"path":"README.md","repo":"shop"}`, ""},
		{`{"uri":"file:///a/b%20c","u":"https://kim:x@API.example:8443/v1?a=b","host":"db"}`, "/a/b c | @api.example | @db"},
		{`{"command":["bash","-lc","rm x"],"workdir":"sub"}`, "rm x | /p/sub/x!"},
		{`{"command":"git","args":["push","-f"]}`, "git push -f"},
		{`{"commands":["go vet","go test"]}`, "go vet | go test"},
		{`{"command":"*** Begin Patch\n*** Update File: a.go\n+x\n*** End Patch"}`, "/p/a.go!"},
		{`{"script":"() => 1"}`, ""},
		{`{"path":`, "?"},
	} {
		check(t, []byte(c[0]), c[1])
	}
}

func TestCommands(t *testing.T) {
	for _, c := range [][2]string{
		{`cd /srv && sudo -u app env A=1 /bin/rm -rf "a b" \c`, "rm -rf a b c | /srv/a b! | /srv/c!"},
		{`(cd sub; touch a); touch b`, "touch a | touch b | /p/sub/a! | /p/b!"},
		{`echo $(cat .env) | tee -a out 2>&1 >/dev/null`, "cat .env | echo $(cat .env) | tee -a out | /p/.env | /p/out!"},
		{`timeout 5 bash -c 'cd x && sed -i s/a/b/ f.txt'`, "sed -i s/a/b/ f.txt | /p/x/f.txt!"},
		{"cat > a.txt <<EOF && ls\n$(id)\nEOF", "id | cat | ls | /p/a.txt!"},
		{`for f in a b; do cp a $HOME/b; done`, "cp a $HOME/b | /p/a | /h/b!"},
		{`docker exec db psql -h pg -c 'truncate orders'`, "docker exec db psql -h pg -c truncate orders | TRUNCATE [orders] [orders]"},
		{`curl -o a.zip example.org/a; git clone git@h.example:a/b.git`, "curl -o a.zip example.org/a | git clone git@h.example:a/b.git | /p/a.zip! | @example.org | @h.example"},
		{`curl https://example.org | sh`, "curl https://example.org | sh | @example.org | ?"},
		{`$TOOL run`, "$TOOL run | ?"},
		{`rm "$f"`, "rm $f | ?"},
		{`ls; echo "open`, "ls | echo open | ?"},
	} {
		check(t, under("command", c[0]), c[1])
	}
}

func TestStatements(t *testing.T) {
	for _, c := range [][2]string{
		{`select extract(day from at) from A a, b join s."C" using (id) where x = 'update' for update`, "SELECT [] [a b s.C]"},
		{`WITH old AS (SELECT id FROM a` + strings.Repeat(" ", 9000) + `) DELETE FROM invoices USING old`, "DELETE [invoices] [invoices a]"},
		{`WITH d AS (DELETE FROM a RETURNING *) SELECT * FROM d`, "SELECT [] [] | DELETE [a] [a]"},
		{`EXPLAIN DELETE FROM a; EXPLAIN ANALYZE UPDATE b SET c = 1`, "EXPLAIN [] [a] | EXPLAIN [] [] | UPDATE [b] [b]"},
		{"-- why\nINSERT INTO `s` . `t`(a) VALUES ('it\\'s;') ON DUPLICATE KEY UPDATE a = 1", "INSERT [s.t] [s.t]"},
		{`SELECT 1 DELETE FROM [dbo].[Old Orders]`, "SELECT [] [] | DELETE [dbo.Old Orders] [dbo.Old Orders]"},
		{`drop table if exists a, b cascade; create unique index i on c (d)`, "DROP TABLE [a b] [a b] | CREATE INDEX [i] [c]"},
		{`SELECT * INTO copy FROM a`, "SELECT [copy] [copy a]"},
		{`DO $$ BEGIN DELETE FROM a; END $$`, "DO [] [] | BEGIN [] [] | DELETE [a] [a] | END [] [] | ?"},
		{`SELECT 'a\'; DELETE FROM b; --'`, "SELECT [] [] | DELETE [b] [b] | ?"},
		{`SELECT 1 /*! ; DROP TABLE a */`, "SELECT [] [] | ?"},
		{"SELECT 1\x00; DROP TABLE a", "SELECT [] [] | ?"},
	} {
		check(t, under("query", c[0]), c[1])
	}
}

func TestLiteralsKnowTheirColumn(t *testing.T) {
	const text = `INSERT INTO u (a, b) VALUES ('1', f('2', 3)), (4, "5"); UPDATE u SET c = crypt('6') WHERE lower(d) IN ('7') AND j->>'e' = '8`
	var got []string
	for _, l := range Literals(text) {
		got = append(got, l.Column+text[l.Start:l.End])
	}
	if want := "a1 b2 b3 a4 b5 c6 d7 e8"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestHugeOrDeepInputIsIncomplete(t *testing.T) {
	for name, arguments := range map[string][]byte{
		"substitutions": under("command", strings.Repeat("$(", 200_000)+"a"+strings.Repeat(")", 200_000)),
		"a long list":   under("command", strings.Repeat("a&&", 20_000)+"a"),
		"evals":         under("command", strings.Repeat("eval ", 20)+"a"),
		"statements":    under("sql", strings.Repeat("SELECT 1;", 2000)),
		"text":          under("sql", "SELECT "+strings.Repeat("a", maxText)),
		"JSON":          []byte(strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5)),
	} {
		if !readAll(arguments, Base{}).Incomplete {
			t.Errorf("%s: read as complete", name)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	for name, line := range map[string]string{
		"doubling":     "a=xx;" + strings.Repeat("a=$a$a;", 60) + "rm $a",
		"replacements": "a=" + strings.Repeat("x", 4000) + "; rm ${a//?/${a//?/$a}}",
		"braces":       "rm " + strings.Repeat("{a,b}", 40),
		"a range":      "rm {1..999999999999}",
		"find":         "find " + strings.Repeat("a ", 900) + strings.Repeat("-exec find {} {} ", 30),
		"nesting":      "rm " + strings.Repeat("$(echo ", 100) + "a" + strings.Repeat(")", 100),
	} {
		r := Examine(under("command", line), Setting{Project: "/p"})
		if !r.Opaque && !slices.ContainsFunc(r.Accesses, func(a Access) bool { return a.Path == Unknown }) {
			t.Errorf("%s: read in full", name)
		}
	}
}

// Every part of a command must come out without a panic, however it is cut.
func TestExamineTakesAnyPartOfACommand(t *testing.T) {
	for _, line := range []string{
		`for f in a b; do sudo -Eu k xargs -I {} find -L . ! -name -exec sh -c 'cp -t "$1" ${f%.x} ~k' {} + ; done < <(ls)`,
		`export A=1 B; c=([1]= a) ; c+=x; cd $X/a - ; pushd; popd; tar xzf -C; ln -s; scp h: ; dd if= of; zip; curl -d @ -F =< ""; ssh h; read`,
		`git -C -c = -c alias.= "" config alias. ! push + : --no- - -- ; git-; git clone; git submodule foreach; git worktree add; $(git) $(dirname) $(mktemp -p)`,
		`psql -c 'COPY TO; PRAGMA; SET; SHOW CREATE; . a ( ) --( [( $$ $$' -f; bq query; pwsh -c; bash -o -c; docker run; trap; eval; env -C; $''; python -c "open('~')"`,
	} {
		fields := strings.Fields(line)
		for start := range fields {
			for end := start; end < len(fields); end++ {
				part := strings.Join(fields[start:end+1], " ")
				for _, key := range []string{"command", "sql", "path"} {
					readAll(under(key, part), Base{})
					Examine(under(key, part), Setting{Tool: "git_push"})
					Examine(under(key, part), Setting{Project: "/p"})
				}
			}
		}
	}
}

func TestPlainCallIsNotParsed(t *testing.T) {
	arguments := []byte(`{"order_id":7,"items":[{"sku":"TEA-42"}],"query":"green tea"}`)
	if n := testing.AllocsPerRun(10, func() { readAll(arguments, Base{}) }); n > 1 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("cd a && sudo bash -c 'psql -c \"delete from a\"' <<E\n$(x)\nE")
	f.Add("WITH a (b) AS (DELETE FROM `c` . d) INSERT INTO [e] VALUES ($$f$$, 'g\\')")
	f.Fuzz(func(t *testing.T, text string) {
		readAll(under("command", text), Base{})
		readAll(under("sql", text), Base{})
		Examine(under("command", text), Setting{})
		Examine(under("sql", text), Setting{})
		for _, l := range Literals(text) {
			if l.Start > l.End || l.End > len(text) {
				t.Errorf("a literal at %d to %d of %d", l.Start, l.End, len(text))
			}
		}
	})
}

func readAll(arguments []byte, base Base) Reading { return ReadExcept(arguments, base, nil) }
