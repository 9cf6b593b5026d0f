package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// inManual calls found with the page and the first group of each match.
func inManual(t *testing.T, pattern string, found func(page, text string)) {
	matches := 0
	for _, glob := range []string{"../../*.md", "../../docs/*.md", "../../docs/*/*.md"} {
		pages, _ := filepath.Glob(glob)
		for _, page := range pages {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
				found(page, match[1])
				matches++
			}
		}
	}
	if matches == 0 {
		t.Fatalf("the manual has no %s", pattern)
	}
}

func TestManualYAMLPassesCheck(t *testing.T) {
	inManual(t, `\$\{(\w+)\}`, func(_, variable string) { t.Setenv(variable, "word") })
	t.Setenv("SLACK_WEBHOOK", "https://chat.example/hook")
	inManual(t, "(?s)```yaml\r?\n(.*?)```", func(page, example string) {
		a := &app{homeDir: t.TempDir(), configFile: filepath.Join(t.TempDir(), "decklog.yaml")}
		if err := os.WriteFile(a.configFile, []byte(example), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := a.checkConfig(); err != nil {
			t.Errorf("%s: %v in\n%s", page, err, example)
		}
	})
}

func TestManualCommandsExist(t *testing.T) {
	root := new(app).rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	check := func(page, line string) {
		line, _, _ = strings.Cut(line, " -- ")
		cmd, rest, err := root.Find(strings.Fields(strings.TrimPrefix(line, "help ")))
		if err == nil {
			err = cmd.ParseFlags(rest)
		}
		if err != nil || cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
			t.Errorf("%s: there is no %q: %v", page, "decklog "+line, err)
		}
	}
	inManual(t, "`decklog (?:help COMMAND|key change|([^`>]+))`", check)
	inManual(t, "(?s)```(?:sh|console)(.*?)```", func(page, block string) {
		for _, match := range regexp.MustCompile(`(?m)(?:^|\$ |\$\(|\| )decklog ([^\n#|>&;)]+)`).FindAllStringSubmatch(block, -1) {
			check(page, match[1])
		}
	})
	inManual(t, "`--([a-z-]+)", func(page, flag string) {
		if flag != "snapshot" && flag != "init" && !hasFlag(root, flag) { // goreleaser's and Docker's
			t.Errorf("%s: no command has --%s", page, flag)
		}
	})
}

func hasFlag(cmd *cobra.Command, name string) bool {
	for _, child := range cmd.Commands() {
		if hasFlag(child, name) {
			return true
		}
	}
	return cmd.Flag(name) != nil
}
