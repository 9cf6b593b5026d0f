package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyARelativeProgramOrScriptTiesAServerToItsFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"index.js", "-y"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		argv []string
		tied bool
	}{
		{[]string{"./shop"}, true},
		{[]string{"node", "--watch", "index.js"}, true},
		{[]string{"node", filepath.Join(dir, "index.js"), "index.js"}, false},
		{[]string{"npx", "-y", "shop", "."}, false},
	} {
		if got := originDir(c.argv); got != "" != c.tied {
			t.Errorf("%q: got %q", c.argv, got)
		}
	}
}
