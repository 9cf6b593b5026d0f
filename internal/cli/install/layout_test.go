package install

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// TestRoundTripOfAnyLayout fills each gap of a file with random space and comments.
func TestRoundTripOfAnyLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, format := range []struct {
		name, servers string // "~" is a gap that may hold lines, and "^" one that may not
		gaps          []string
	}{
		{
			"a.json",
			`~{"servers":{"a":{~"command"~:~"a"~},"b":{"command":"b"~,~"args":[~]},"c":{"args"~:~[~"x"~,~"y"~,~]~,"command":"c",~}}}~`,
			[]string{"", " ", "\t", "\n", "\r\n  ", `/* "command", ] */`, "// a, b\n"},
		},
		{
			"a.toml",
			"~^mcp_servers^.^a.command^=^'a'~\n[mcp_servers.b]\n^command^=^'b'~\nargs^=^[~]\n[mcp_servers.c]\nargs=[~'x'~,~'y'~]\ncommand='c'~",
			[]string{"", " ", "\t", "\n", "\r\n  ", "# command, ]\n"},
		},
	} {
		w := usual(t)
		for range 200 {
			var text strings.Builder
			for _, r := range format.servers {
				switch r {
				case '~':
					for range random.IntN(3) {
						text.WriteString(format.gaps[random.IntN(len(format.gaps))])
					}
				case '^':
					text.WriteString(format.gaps[random.IntN(3)])
				default:
					text.WriteRune(r)
				}
			}
			wrapped := edited(t, w.Install, format.name, text.String())
			if strings.Count(wrapped, `"--name"`) != 3 {
				t.Fatalf("install makes %q of %q", wrapped, &text)
			}
			if got := edited(t, w.Uninstall, format.name, wrapped); got != text.String() {
				t.Fatalf("uninstall makes\n%q of\n%q, want\n%q", got, wrapped, &text)
			}
		}
	}
}
