package meaning

import (
	"bytes"
	"strings"
)

// Kind is what a key can hold, or what a value is.
type Kind uint8

// The kinds.
const (
	Other     Kind = iota
	Path           // of a file or a folder
	Folder         // where a command runs, and relative paths start
	Patch          // names the files that it changes
	Shell          // a command line, or a list of its words
	Arguments      // the words that follow a command
	SQL
	Table
	URL
	Host
	Remote // says that the call's paths are not on this machine

	query    // SQL if it looks like it
	script   // SQL or shell if it looks like either
	location // a path if it looks like one
	anchored // perhaps a path, if it starts like one
	filter   // a pattern for the files to search
	method   // Remote if it is one of HTTP's
)

// KindOfKey says what a key can hold. The last word decides, unless the whole
// key is known.
func KindOfKey(key []byte) Kind {
	var buf [48]byte
	name, last := buf[:0], 0
	key = key[max(0, len(key)-len(buf)):]
	for i, c := range key {
		switch {
		case c >= 'A' && c <= 'Z':
			if i > 0 && key[i-1] >= 'a' {
				last = len(name)
			}
			name = append(name, c+'a'-'A')
		case c == '_' || c == '-' || c == '.':
			last = len(name)
		default:
			name = append(name, c)
		}
	}
	switch string(name) {
	case "cwd", "dirpath", "workdir", "workingdir", "workingdirectory", "repopath", "projectpath", "projectroot":
		return Folder
	case "filename", "filenames", "targetfile":
		return Path
	case "commandline", "cmdline", "argv", "commandstring":
		return Shell
	case "args", "arguments", "commandargs":
		return Arguments
	case "tablename", "tablenames":
		return Table
	case "sqlquery", "sqlstatement", "sqltext", "sqlcommand":
		return SQL
	case "querystring", "querytext":
		return query
	case "repo", "repository", "bucket", "bucketname", "projectid", "httpmethod", "pod", "podname", "containerid":
		return Remote
	case "glob", "include", "includepattern", "filepattern":
		return filter
	case "method":
		return method
	case "jsonpath", "keypath", "fieldpath", "apipath", "urlpath", "remotepath":
		return Other
	}
	switch string(name[last:]) {
	case "path", "paths", "filepath", "filename", "filenames":
		return Path
	case "file", "files", "dir", "directory", "folder", "source", "src", "destination", "dest", "dst", "target", "attachments":
		return location
	case "to", "from", "input", "output", "out", "root", "location", "dirs", "directories", "folders", "sources", "attachment":
		return anchored
	case "command", "commands", "cmd":
		return Shell
	case "script":
		return script
	case "patch", "diff":
		return Patch
	case "sql", "ddl", "soql":
		return SQL
	case "query", "queries", "statement", "statements", "stmt", "q":
		return query
	case "table", "tables":
		return Table
	case "host", "hostname", "hosts":
		return Host
	}
	return Other
}

// Of says what a string is that stands under a key of kind k. It looks at the
// start only, which may still have its JSON escapes.
func (k Kind) Of(text []byte) Kind {
	switch {
	case k == Remote, k == SQL:
		return k
	case k == method && words(" GET POST PUT PATCH DELETE ").has(strings.ToUpper(string(text[:min(len(text), 8)]))):
		return Remote
	case isPatch(text):
		return Patch
	case isURL(text):
		return URL
	case k == Other, k == Arguments:
		return Other
	case (k == query || k == script || k == Shell) && looksLikeSQL(text, k == query):
		return SQL
	case k == script && looksLikeShell(text):
		return Shell
	case k == location && looksLikePath(string(text[:min(len(text), maxPath)])):
		return Path
	case k >= query:
		return Other
	}
	return k
}

// mayHold is true of a string that is Other by its start, but that rules must look at.
func (k Kind) mayHold(text []byte) bool {
	switch k {
	case script:
		return true
	case query:
		first := text[:max(0, bytes.IndexFunc(text, func(c rune) bool { return c > 'z' || !isLetter(byte(c)) }))]
		return len(first) == 0 || isVerb(strings.ToUpper(string(first))) || bytes.IndexByte(text, ';') >= 0
	case location, filter:
		return len(text) <= maxPath && !bytes.Contains(text, []byte(`\n`))
	case anchored:
		return len(text) <= maxPath && bytes.IndexAny(text, "/.~") == 0 && !bytes.Contains(text, []byte(`\n`))
	}
	return false
}

func isPatch(text []byte) bool {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\\' || text[0] == 'n' || text[0] == 'r') { // line ends are still escaped
		text = text[1:]
	}
	return bytes.HasPrefix(text, []byte("*** Begin Patch"))
}

func isURL(text []byte) bool {
	const longestScheme = 24
	for i, c := range text[:min(len(text), longestScheme)] {
		if c == ':' && (bytes.HasPrefix(text[i:], []byte("://")) || bytes.HasPrefix(text[i:], []byte(`:\/\/`))) {
			return i > 1
		}
		if c == ':' && bytes.EqualFold(text[:i], []byte("file")) { // which may leave out its host
			return bytes.HasPrefix(text[i:], []byte(":/")) || bytes.HasPrefix(text[i:], []byte(`:\/`))
		}
		if !isLetter(c) && c != '+' && c != ':' && (c < '0' || c > '9') {
			break
		}
	}
	return false
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// looksLikeShell tells a shell script from one in JavaScript or Python.
func looksLikeShell(text []byte) bool {
	line := string(text[:min(len(text), 80)])
	if strings.HasPrefix(line, "#!") {
		return strings.Contains(line, "sh")
	}
	first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	return first != "" && !strings.ContainsAny(first, "({[#") && !strings.HasPrefix(first, "//") && !strings.HasPrefix(rest, "=") &&
		!words(" const let var function async await return import from def class tell if for try ").has(first)
}

// looksLikeSQL tells "delete from t" from "delete old mail". With eager, a verb
// in capitals is enough: a query may be any statement, but GET and SET are also
// commands.
func looksLikeSQL(text []byte, eager bool) bool {
	const window = 2048
	text = bytes.TrimLeft(text, " (;")
	if len(text) == 0 {
		return false
	}
	if isLetter(text[0]) { // most texts end here, with nothing copied
		end := 0
		for end < min(len(text), 12) && isLetter(text[end]) {
			end++
		}
		if !sqlVerbs.has(strings.ToUpper(string(text[:end]))) {
			return false
		}
	}
	head := string(text[:min(len(text), window)])
	for _, space := range []string{`\n`, `\r`, `\t`} {
		head = strings.ReplaceAll(head, space, "\n")
	}
	tokens, _ := lex(head, dialectOf(head))
	for len(tokens) > 0 && tokens[0].is("(") {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 {
		return eager && len(text) > window // nothing but comments so far
	}
	verb, next := tokens[0].word, tokens.at(1).word
	has := func(want ...string) bool { return tokens.index(want...) > 0 }
	switch {
	case !sqlVerbs.has(verb):
		return false
	case eager && (verb == tokens[0].text || has(";")):
		return true
	}
	switch verb {
	case "SELECT":
		return next != "THE" && (has("FROM", "(", "*") || tokens.at(1).kind == literalToken)
	case "INSERT", "REPLACE", "MERGE", "UPSERT":
		return next == "INTO" || next == "OR" || next == "IGNORE"
	case "DELETE":
		return has("FROM") && tokens.index("FROM") <= 2 || has("WHERE") && has("=")
	case "UPDATE":
		return has("SET") && has("=")
	case "WITH":
		return has("AS") && has("(")
	case "CREATE", "ALTER", "DROP":
		return sqlObjects.has(next) || sqlModifiers.has(next)
	case "TRUNCATE":
		return next == "TABLE" || eager && len(tokens) <= 4
	case "GRANT", "REVOKE":
		return has("ON") && has("TO", "FROM")
	case "EXPLAIN":
		return has("SELECT", "INSERT", "UPDATE", "DELETE")
	case "SHOW":
		return eager && (next == "TABLES" || next == "DATABASES" || next == "COLUMNS" || next == "CREATE")
	case "CALL", "COPY", "DO", "PRAGMA", "VACUUM":
		return eager && (has("(", "=") || tokens.at(1).kind == literalToken || len(tokens) <= 2 && verb != "CALL")
	}
	return false
}
