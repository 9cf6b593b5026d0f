package meaning

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxAccesses = 10_000
	maxEntries  = 100_000 // of the folders in which one call's patterns are matched
	maxLinks    = 40      // in one path, as on Linux
)

// Access is what a call does to one file or folder.
type Access struct {
	Path string // absolute, with links followed; or Unknown
	// Names are the path as the call has it and as it resolves, with forward
	// slashes. Of a path that is known in part, that is its end, or else Unknown.
	Names                []string
	Read, Changed        bool // Read is of its content
	InProject, Temporary bool
}

// use is what is done to a file.
type use uint8

const (
	named use = 1 << iota // and perhaps no more, as by ls
	reads
	changes
	itself  // a link, and not what it leads to, as by rm
	guessed // the word may be no file at all
)

// access adds a path, and every file that it matches as a pattern.
func (r *reader) access(name, dir string, how use) {
	if r.elsewhere {
		how &^= changes
	}
	switch {
	case len(name) > maxPath || strings.Contains(name, "\x00"):
		name = Unknown
	case isStream(name):
		return
	case name == "~" || strings.HasPrefix(name, "~/"):
		name = r.home + name[1:]
	case name[0] == '~':
		name = Unknown + name[indexOrEnd(name, "/"):]
	case !IsAbs(name) && !strings.HasPrefix(name, Unknown):
		name = dir + "/" + name
	}
	r.addAccess(name, how)
	if r.sees(name) && strings.ContainsAny(name, "*?[") {
		for _, match := range r.matches(name) {
			r.addAccess(match, how)
		}
	}
}

func (r *reader) addAccess(name string, how use) {
	if len(r.Accesses) >= maxAccesses {
		r.Truncated = true
		return
	}
	if !r.isNew(seenKey{name, how | named}) {
		return
	}
	if r.temporary == nil {
		r.resolveFolders()
	}

	written := r.resolve(name, "")
	if isUnknown(name) {
		written = name[strings.LastIndex(name, Unknown)+len(Unknown):]
		if !strings.Contains(written, "/") && !strings.HasPrefix(written, ".") {
			written = Unknown
		}
		written = path.Clean(written)
	}
	// The kernel takes link/.. from where the link leads, but many servers clean a path first.
	places := []string{r.follow(name, how&itself == 0)}
	if strings.Contains(name, "..") && !isUnknown(name) {
		places = appendNew(places, r.follow(written, how&itself == 0))
	}
	for _, place := range places {
		a := Access{Path: place, Names: []string{strings.ReplaceAll(written, `\`, "/")}, Read: how&reads != 0, Changed: how&changes != 0}
		if place != Unknown {
			a.Names = appendNew(a.Names, strings.ReplaceAll(place, `\`, "/"))
			a.InProject = Within(place, r.project)
			a.Temporary = r.isTemporary(place) || !a.InProject && r.isAgentsNote(place)
		}
		r.Accesses = append(r.Accesses, a)
	}
}

func (r *reader) resolveFolders() {
	if r.Project != "" {
		r.project = r.follow(r.Project, true)
	}
	for _, dir := range [...]string{"/tmp", "/var/tmp", "/dev/shm", os.TempDir()} {
		r.temporary = appendNew(r.temporary, r.follow(dir, true))
	}
}

// isTemporary leaves out the home and the project's neighbours, where those lie in a temporary folder.
func (r *reader) isTemporary(name string) bool {
	return slices.ContainsFunc(r.temporary, func(dir string) bool {
		if !Within(name, dir) {
			return false
		}
		if name == dir {
			return true
		}
		top := name[:len(dir)+1+indexOrEnd(name[len(dir)+1:], `/\`)]
		return !Within(r.project, top) && !Within(r.home, top)
	})
}

// agentsNotes are the folders of the home in which agents keep plans and memories. None holds settings.
var agentsNotes = [...]struct{ agent, variable, folders string }{
	{".claude", "CLAUDE_CONFIG_DIR", "plans todos tasks agent-memory projects/*/memory"},
	{".codex", "CODEX_HOME", "memories"},
	{".gemini", "", "tmp"},
	{".copilot", "COPILOT_HOME", "session-state"},
	{".cursor", "", "plans"},
}

func (r *reader) isAgentsNote(name string) bool {
	for _, notes := range agentsNotes {
		top := r.follow(cmp.Or(os.Getenv(notes.variable), r.home+"/"+notes.agent), true)
		if !Within(name, top) {
			continue
		}
		for folder := range strings.FieldsSeq(notes.folders) {
			for at := strings.TrimLeft(filepath.ToSlash(name[len(top):]), "/"); at != "."; at = path.Dir(at) {
				if ok, _ := path.Match(folder, at); ok {
					return true
				}
			}
		}
	}
	return false
}

// Within reports whether a clean path is the folder, or lies in it.
func Within(name, dir string) bool {
	if filepath.Separator == '\\' {
		name, dir = strings.ToLower(name), strings.ToLower(dir)
	}
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || rest[0] == '\\' && dir[0] != '/')
}

// follow resolves a path as the kernel would. Unlike filepath.EvalSymlinks, it
// goes on where a file is yet to be made.
func (r *reader) follow(name string, last bool) string {
	if isUnknown(name) {
		return Unknown
	}
	if !r.sees(name) {
		return r.resolve(name, "")
	}
	at, rest := splitPath(name)
	for hops := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target := r.link(next)
		if target == "" || len(rest) == 0 && !last {
			at = next
			continue
		}
		hops++
		if hops > maxLinks || isUnknown(target) || at == "/proc" { // /proc/self is not the server
			return Unknown
		}
		top, parts := splitPath(target)
		if IsAbs(target) {
			at = top
		}
		rest = append(parts, rest...)
	}
	return at
}

func splitPath(name string) (top string, parts []string) {
	volume := filepath.VolumeName(name)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(name[len(volume):]), "/")
}

func (e *examination) link(name string) string {
	target, ok := e.links[name]
	if !ok && e.sees(name) {
		target, _ = os.Readlink(name) // most paths are no links
		e.setLink(name, target)
	}
	return target
}

func (e *examination) setLink(name, target string) {
	if e.links == nil {
		e.links = map[string]string{}
	}
	e.links[name] = target
}

func (r *reader) isFolder(name string) bool {
	if r.examination == nil || !r.sees(name) {
		return false
	}
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// matches expands a pattern as a shell does. filepath.Glob has no bound, and its * takes a leading dot.
func (r *reader) matches(pattern string) []string {
	top, parts := splitPath(pattern)
	found := []string{strings.TrimRight(top, `/\`)}
	for _, part := range parts[1:] {
		var next []string
		for _, dir := range found {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, dir+"/"+part)
				continue
			}
			if r.entries > maxEntries {
				return []string{Unknown}
			}
			entries, _ := os.ReadDir(dir + "/") // what we cannot list, the shell cannot
			r.entries += 1 + len(entries)
			for _, entry := range entries {
				ok, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), entry.Name())
				if ok && (part[0] == '.' || entry.Name()[0] != '.') {
					next = append(next, dir+"/"+entry.Name())
				}
			}
		}
		found = next
	}
	return found
}
