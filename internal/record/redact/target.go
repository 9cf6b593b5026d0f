package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// rank is how well the value under a top-level key says what a call acts on.
type rank uint8

const (
	rankNone    rank = iota
	rankSubject      // a title or a query
	rankPlace        // what the thing lies in
	rankCode         // under any key, a value such as pi_3Mtw
	rankRecord       // the call's first record id
	rankKey
	rankName

	// These go before the best of the others, as in "shop deployment api".
	rankRepository
	rankKind
)

func rankOf(name []byte) rank {
	switch string(name) {
	case "kind", "resource_type", "resource_kind", "object_type", "entity_type", "sobject", "sobject_type":
		return rankKind
	case "repo", "repository", "bucket", "bucket_name":
		return rankRepository
	case "name", "url", "uri", "path", "endpoint":
		return rankName
	case "issue_number", "pull_number", "key", "issue_key", "branch", "table", "collection", "arn", "sku", "slug", "element", "selector", "username":
		return rankKey
	case "channel", "database", "namespace", "project", "project_key", "service", "cluster", "domain", "host", "queue", "topic", "index", "image":
		return rankPlace
	case "title", "subject", "summary", "query", "pattern", "q":
		return rankSubject
	}
	if bytes.HasSuffix(name, []byte("_name")) {
		return rankKey
	}
	return rankNone
}

// candidates holds the first stored value of each rank, as a stretch of the
// stored arguments, so that a target shows nothing that they do not.
type candidates [rankKind + 1]extent

// consider takes the top-level member whose value was written from start on.
func (w *walker) consider(m *member, start int, masked bool) {
	r, value := m.rank, w.out[start:]
	switch {
	case value[0] == '"' && len(value) > len(`""`) && value[1] != '[' && value[1] != '{':
		if r == rankNone && !masked && isCodeLike(value) {
			r = rankCode
		}
	case !isDigit(value[0]):
		return
	}
	if r != rankNone && w.candidates[r].end == 0 && !w.overflows() {
		w.candidates[r] = extent{start, len(w.out)}
	}
}

// isCodeLike is true of pi_3Mtw and INV-2210, and not of a date or a sentence.
func isCodeLike(quoted []byte) bool {
	return len(quoted) <= maxID && !isDigit(quoted[1]) && bytes.IndexByte(quoted, ' ') < 0 && slices.ContainsFunc(quoted, isDigit)
}

// target says in one line what the call acts on, and adds the records of the
// files and tables that it names. stored is the cleaned arguments.
func (w *walker) target(stored []byte) string {
	line := w.line[:0]
	if w.rules.Bodies == BodiesCleaned && (w.named || w.truncated) {
		line = w.appendReading(line, meaning.ReadExcept(w.call.Arguments, w.call.Base, w.hides))
	}
	if len(line) == 0 {
		line = w.appendCandidates(line, stored)
	}
	w.line = line
	return oneLine(string(line), maxTarget)
}

func (w *walker) hides(key []byte) bool {
	return listed(w.rules.Redact, key, true) || w.keys.facts(key, &w.finder).class.Kind() != sensitive.None && !listed(w.rules.Keep, key, false)
}

func (w *walker) appendCandidates(line, stored []byte) []byte {
	text := func(r rank) []byte {
		at := w.candidates[r]
		if at.end == 0 || at.end > len(stored) {
			return nil
		}
		value := stored[at.start:at.end]
		if value[0] == '"' {
			value, _ = unescape(&w.arena, value[1:len(value)-1], textWindow)
		}
		return value
	}
	for _, r := range [...]rank{rankRepository, rankKind} {
		line = appendWord(line, text(r))
	}
	for r := rankName; r > rankNone; r-- {
		value := text(r)
		switch {
		case r == rankRecord && len(w.found.records) > 0:
			kind, id, _ := strings.Cut(w.found.records[0], ":")
			if w.candidates[rankKind].end == 0 {
				line = appendWord(line, kind)
			}
			return appendWord(line, id)
		case meaning.Other.Of(value) == meaning.URL:
			host, path := meaning.SplitURL(string(value))
			return appendWord(line, host+path)
		case value != nil:
			return appendWord(line, value)
		}
	}
	return line
}

func appendWord[T string | []byte](line []byte, word T) []byte {
	if len(line) > 0 && len(word) > 0 {
		line = append(line, ' ')
	}
	return append(line, word...)
}

func (w *walker) appendReading(line []byte, r meaning.Reading) []byte {
	var files, unseen []string
	parts := w.commandLines(r.Commands)
	leftOut := len(parts) < min(len(r.Commands), maxItems)
	for _, changed := range [...]bool{true, false} {
		for _, f := range r.Files {
			if f.Changed != changed {
				continue
			}
			path := oneLine(w.cleanName(f.Path), maxPath)
			files = append(files, path)
			// A command that is left out may have written it. More than one would crowd out the rest.
			if changed && leftOut && unseen == nil && !namesFile(parts, path) {
				unseen = []string{path}
			}
			if meaning.IsAbs(path) {
				w.addRecord(append(w.record[:0], "file"...), []byte(path))
			}
		}
	}
	for _, table := range r.Tables {
		// public.invoices is found as invoices too.
		for _, name := range [...]string{table, table[strings.LastIndexByte(table, '.')+1:]} {
			if name != "" && oneLine(w.cleanName(name), maxID) == name {
				w.addRecord(append(w.record[:0], "table"...), []byte(name))
			}
		}
	}
	w.found.more = w.found.more || r.Truncated

	if len(parts) > 0 && len(r.Statements) > 0 {
		// A change goes first if the command would not show it: it is piped in, or lies near the cut.
		shown := strings.Join(parts, "; ")
		shown = strings.ToUpper(shown[:min(len(shown), maxTarget/2)])
		r.Statements = slices.DeleteFunc(r.Statements, func(s meaning.Statement) bool { return len(s.Targets) == 0 || strings.Contains(shown, s.Verb) })
	}
	parts = append(w.statementLines(r.Statements), parts...)
	if len(parts) == 0 {
		return append(line, strings.Join(files[:min(len(files), maxItems)], ", ")...)
	}
	return append(line, strings.Join(append(unseen, parts...), "; ")...)
}

func namesFile(lines []string, path string) bool {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, name) })
}

// hide keeps the secrets of a command out of the target and the records. Those
// see it word by word, where a password can look like a path or a program.
func (w *walker) hide(text []byte, spans []sensitive.Span) {
	for _, s := range spans {
		if s.Kind == sensitive.Secret && s.End-s.Start >= shortestEcho && len(w.hidden) < maxKeys {
			w.hidden = append(w.hidden, string(text[s.Start:s.End]))
		}
	}
}

func (w *walker) withoutHidden(text string) string {
	for _, secret := range w.hidden {
		text = strings.ReplaceAll(text, secret, sensitive.Marks[sensitive.Secret])
	}
	return text
}

// cleanName masks a path or a table's name.
func (w *walker) cleanName(name string) string {
	text := []byte(w.withoutHidden(name[:min(len(name), textWindow)]))
	return string(sensitive.Replace(nil, text, w.finder.InText(text, sensitive.Neutral)))
}

// commandLines leaves out the commands that only feed another, or a file: what
// they print may be a password.
func (w *walker) commandLines(commands []meaning.Command) (lines []string) {
	for _, c := range commands {
		if c.Program == "echo" || c.Program == "printf" || c.Program == "export" || c.Program == "set" || c.Program == "apply_patch" || c.Program == "cat" && len(c.Args) == 0 {
			continue
		}
		if len(lines) < maxItems {
			lines = append(lines, w.commandLine(append([]string{c.Program}, c.Args[:min(len(c.Args), maxKeys)]...)))
		}
	}
	return lines
}

func (w *walker) commandLine(argv []string) string {
	for i, arg := range argv {
		argv[i] = arg[:min(len(arg), textWindow)]
	}
	for i, spans := range w.finder.InArgv(argv) {
		if argv[i] = string(sensitive.Replace(nil, []byte(argv[i]), spans)); argv[i] == "" || strings.Contains(argv[i], " ") {
			argv[i] = `"` + argv[i] + `"`
		}
	}
	return w.withoutHidden(strings.Join(argv, " "))
}

// statementLines puts the changes first, and each kind of statement once.
func (w *walker) statementLines(statements []meaning.Statement) (lines []string) {
	for _, changes := range [...]bool{true, false} {
		for _, s := range statements {
			names := s.Targets
			if len(names) == 0 {
				names = s.Tables
			}
			if len(s.Targets) > 0 != changes || len(names) == 0 && (len(lines) > 0 || s.Verb == "BEGIN") || len(lines) == maxItems {
				continue
			}
			line := w.cleanName(string(appendWord(appendWord([]byte(s.Verb), s.Object), strings.Join(names, ", "))))
			if line != "" && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
