package meaning

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const maxPath = 4096

// File is a file or a folder.
type File struct {
	Path    string // cleaned, and absolute if its base was known
	Changed bool   // by a command or a patch. Of a plain argument only the tool's effect tells
}

// IsAbs reports whether a path is absolute on Unix or on Windows.
func IsAbs(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, `\\`) ||
		len(name) > 2 && isLetter(name[0]) && name[1] == ':' && (name[2] == '\\' || name[2] == '/')
}

func (r *reader) resolve(name, dir string) string {
	switch {
	case r.home != "" && (name == "~" || strings.HasPrefix(name, "~/")):
		name, dir = "."+name[1:], r.home
	case IsAbs(name), strings.HasPrefix(name, "~"), strings.HasPrefix(name, Unknown):
		dir = ""
	}
	if isUnknown(dir + name) { // cleaning could drop the part that is unknown
		return Unknown + dir + "/" + name
	}
	if whole := dir + name; IsAbs(whole) && whole[0] != '/' {
		return filepath.Join(dir, name)
	}
	return path.Join(dir, name)
}

func (r *reader) addFile(name, dir string, changed bool) {
	if len(name) > maxPath || strings.ContainsAny(name, "\n\x00") {
		r.Incomplete = true
		return
	}
	if isStream(name) {
		return
	}
	name = r.resolve(name, dir)
	if i := slices.IndexFunc(r.Files, func(f File) bool { return f.Path == name }); i >= 0 {
		r.Files[i].Changed = r.Files[i].Changed || changed
	} else {
		r.Files = bounded(r, r.Files, File{name, changed})
	}
}

func isStream(name string) bool {
	return name == "" || words(" - /dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2 ").has(name)
}

// looksLikePath is for a word that may as well be a branch, a package or a host.
func looksLikePath(text string) bool {
	if IsAbs(text) || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") || strings.HasPrefix(text, "~/") {
		return !strings.Contains(text, `\n`) || text[0] != '/'
	}
	extension := strings.TrimPrefix(path.Ext(text), ".")
	return extension != "" && len(extension) <= 6 && isLetter(extension[0]) && !strings.ContainsAny(text, " :@=(){}|$,\"") &&
		!words(" com org net io dev internal local ").has(extension)
}

func fileOfURL(text string) (string, bool) {
	if !strings.EqualFold(text[:min(len(text), len("file:/"))], "file:/") {
		return "", false
	}
	_, name := SplitURL(strings.ReplaceAll(strings.TrimPrefix(text[len("file:"):], "//"), " ", "%20"))
	name = unescape(name)
	if len(name) > 1 && name[1] != '/' && IsAbs(name[1:]) {
		name = name[1:] // file:///C:/…
	}
	return name, true
}

// patch finds the files of a unified diff, or of a patch in Codex's format.
func (r *reader) patch(text, dir string) {
	for line := range strings.Lines(text) {
		name, ok := PatchedFile(line)
		if !ok && r.examination != nil { // as lenient as the programs that apply it
			name, ok = PatchedFile(strings.Replace(strings.TrimSpace(line), "+++ ", "+++ b/", 1))
		}
		if ok {
			r.use(Word{Text: strings.TrimSpace(name)}, dir, changes)
		}
	}
}

// PatchedFile returns the file that a line of a patch names, if it names one.
func PatchedFile(line string) (string, bool) {
	for _, header := range [...]string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ", "+++ b/", "--- a/"} {
		if name, ok := strings.CutPrefix(line, header); ok {
			return name[:indexOrEnd(name, "\t\r\n")], true
		}
	}
	return "", false
}
