package install

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzEditJSON(f *testing.F) { fuzzEditor(f, ".json") }
func FuzzEditTOML(f *testing.F) { fuzzEditor(f, ".toml") }

// fuzzEditor holds that a second install changes nothing, and that uninstall
// leaves every server's command line as it was.
func fuzzEditor(f *testing.F, extension string) {
	samples, _ := filepath.Glob("testdata/*" + extension)
	for _, path := range samples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	dir := f.TempDir()
	w, file := Wrapper{Binary: filepath.Join(dir, "decklog"), Home: dir, UsualHome: true}, File{Path: filepath.Join(dir, "client"+extension)}
	f.Fuzz(func(t *testing.T, text string) {
		edit := func(do func(File) (Plan, error), text string) (Plan, error) {
			if err := os.WriteFile(file.Path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return do(file)
		}
		wrapped, err := edit(w.Install, text)
		if err != nil {
			return
		}
		if again, err := edit(w.Install, wrapped.New); err != nil || again.New != wrapped.New {
			t.Fatalf("a second install makes %q of %q, %v", again.New, wrapped.New, err)
		}
		if slices.ContainsFunc(wrapped.Changes, func(c Change) bool { return c.Outcome == Updated || c.Outcome == Unchanged }) {
			return // it was wrapped before
		}
		commands := func(text string) (all [][]string) {
			root, _ := parse(file.Path, text)
			for _, e := range entries(root, file.Path, text) {
				all = append(all, e.argv())
			}
			return all
		}
		if undone, err := edit(w.Uninstall, wrapped.New); err != nil || !slices.EqualFunc(commands(undone.New), commands(text), slices.Equal) {
			t.Fatalf("uninstall makes %q of %q, %v", undone.New, wrapped.New, err)
		}
	})
}
