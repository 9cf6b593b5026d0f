package rehearse

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/human"
)

// plain reports whether a pattern with the text of these names matches them and
// nothing else. Patterns have no escape for some characters.
func (n toolName) plain() bool {
	literal := func(name, special string) bool {
		return name != "" && name == strings.TrimSpace(name) && name == human.Printable(name) && !strings.ContainsAny(name, special)
	}
	return literal(n.server, `*?[],{}$`) && literal(n.tool, `*?[],{}$|^/`)
}

// matcher is the start of a rule for this tool alone. A name that no pattern can
// spell goes in a condition. Go's quoting is valid both in YAML and in CEL.
func (n toolName) matcher() []string {
	if n.plain() {
		return []string{"- server: " + strconv.Quote(n.server), "  tool: " + strconv.Quote(n.tool)}
	}
	condition := fmt.Sprintf("server == %q && tool == %q", n.server, n.tool)
	return []string{"- when: " + strconv.Quote(strings.ReplaceAll(condition, "$", `\x24`))} // or ${…} would be a variable
}

func (n toolName) String() string { return n.server + "/" + n.tool }
