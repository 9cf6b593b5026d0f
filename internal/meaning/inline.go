package meaning

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

func (r *reader) inlineCode(code []Word, dir string) {
	for _, w := range code {
		for _, m := range commandInCode().FindAllStringSubmatch(w.Text, maxItems) {
			text := strings.ReplaceAll(m[1], ",", " ") + m[2] + m[3]
			if _, whole := ParseShell(text); whole {
				r.script(text, dir, maxNesting/2)
			}
		}
		for _, m := range copyInCode().FindAllStringSubmatch(w.Text, maxItems) {
			r.use(wordOf(m[1]), dir, reads|guessed)
			r.use(wordOf(m[2]), dir, changes|guessed)
		}
		for _, m := range fileInCode().FindAllStringSubmatch(w.Text, maxItems) {
			switch {
			case strings.EqualFold(m[1], "write"): // its argument is the content
			case m[2] != "" || m[4] != "":
				r.use(wordOf(m[3]), dir, changes|guessed)
			default:
				r.use(wordOf(m[3]), dir, reads|guessed)
			}
		}
	}
}

// fileInCode matches the plainest ways in which a one-liner names a file.
var fileInCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(open|path|read\w*|file_get_contents|dotenv_values|(write|append|file_put_|rm|mkdir|makedirs|unlink|remove)\w*)` +
		`\((?:[\w.]*expanduser\()?['"]([^'"\n]+)['"]\)?(, *['"][wax]|\.(?:write|unlink))?`)
})

// copyInCode matches the place that a one-liner copies or moves a file to.
var copyInCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:shutil\.(?:copy|move)|os\.re(?:name|place)|copyFile|rename|cpSync)\w*\(['"]([^'"\n]+)['"], *['"]([^'"\n]+)['"]`)
})

// commandInCode matches a command that it spells out, as a string or as a list of words.
var commandInCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:os\.system|execSync|subprocess\.\w+)\((?:\[(['"][^\]\n]*)\]|'([^'\n]*)'|"([^"\n]*)")[,)]`)
})

// filesInScripts finds the files that a one-liner names. leading are the operands before the program's files.
func (r *reader) filesInScripts(program string, line commandLine, leading, input []Word, dir string) {
	if words(" awk gawk mawk ").has(program) {
		for _, m := range awkOutput().FindAllStringSubmatch(strings.Join(texts(line.operands), " "), maxItems) {
			r.use(wordOf(m[1]), dir, changes|guessed)
		}
	}
	if words(" sed gsed ").has(program) {
		scripts := append(line.values(" -e --expression "), leading...)
		for _, m := range sedOutput().FindAllStringSubmatch(strings.Join(texts(scripts), "\n"), maxItems) {
			r.use(wordOf(m[1]), dir, changes|guessed)
		}
	}
	if words(" python python3 node php perl ruby ").has(program) {
		r.inlineCode(slices.Concat(line.values(" -c -e -p -r --eval --print "), input), dir)
	}
}

var awkOutput = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bprintf?\b[^;}]*>\s*"([^"]+)"`) })

var sedOutput = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|[;/0-9$]g?) ?w +([~./]\S+)$`) })
