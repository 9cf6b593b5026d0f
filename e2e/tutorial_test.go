package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

// TestTutorial runs the page's sh blocks in one shell, and compares what each
// prints with the text block that follows it, if one does.
func TestTutorial(t *testing.T) {
	const separator = "--- end of step ---\n"
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?").FindAllStringSubmatch(string(page), -1)
	var script strings.Builder
	for _, step := range steps {
		script.WriteString(step[1] + "echo " + separator)
	}
	bin := filepath.Dir(testenv.Build(t, "./cmd/decklog"))
	testenv.Build(t, "./examples/shop") // into the same folder

	// The hook's process for chores outlives the shell, which t.TempDir would take for a fault.
	dir, err := os.MkdirTemp("", "tutorial")
	if err != nil {
		t.Fatal(err)
	}
	defer testenv.Eventually(t, "the folder is removed", func() bool { return os.RemoveAll(dir) == nil })

	var stderr strings.Builder
	shell := exec.CommandContext(t.Context(), testenv.Need(t, "sh"), "-ec", script.String())
	shell.Dir, shell.Stderr = dir, &stderr
	shell.Env = []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}
	out, err := shell.Output()
	printed := strings.Split(string(out), separator)
	if err != nil || len(steps) == 0 || len(printed) != len(steps)+1 {
		t.Fatalf("%v after %d of %d steps\n%s\n%s", err, len(printed)-1, len(steps), out, &stderr)
	}
	for i, step := range steps {
		if shown := step[2]; shown != "" && !slices.Equal(tutorialWords(printed[i]), tutorialWords(shown)) {
			t.Errorf("%s\nprinted\n%s\nbut the page shows\n%s", step[1], printed[i], shown)
		}
	}
}

// tutorialWords leaves out what differs from run to run: ids, times, durations
// and the health that follows from them.
func tutorialWords(text string) []string {
	varying := regexp.MustCompile(`\b[0-9A-Z]{26}\b|\d{4}-\d\d-\d\d \d\d:\d\d|\b[\d.]+(µs|ms|s)\b|\d+ (healthy|degraded|failing)`)
	return strings.Fields(varying.ReplaceAllString(text, "…"))
}
