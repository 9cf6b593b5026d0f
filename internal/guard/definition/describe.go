package definition

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// A schema can refer to itself, and a call can have any number of arguments.
const (
	maxDescribedDepth = 12
	maxDescribedSteps = 5000
)

// Help is what a server says of a tool, and of the arguments that one call gives
// it. Secrets are masked, but it is the server's own text, and so not yet safe to show.
type Help struct {
	Description string         `json:"description,omitempty"`
	Arguments   []ArgumentHelp `json:"arguments,omitempty"`
}

// ArgumentHelp describes one argument.
type ArgumentHelp struct {
	Path        string `json:"path"` // such as lines[].amount
	Description string `json:"description"`
}

// Describe finds the help for a call in a sealed definition, if that can be read.
func (s *Sealer) Describe(sealed string, arguments []byte) Help {
	tool := s.open(sealed)
	d := describer{root: wire.Get(tool, "inputSchema")}
	d.walk("", d.root, arguments, 0)
	return Help{description(tool), d.found}
}

func description(of []byte) string {
	return wire.String(redact.Mask(wire.Get(of, "description"), redact.Secrets))
}

type describer struct {
	root  []byte
	steps int
	found []ArgumentHelp
}

func (d *describer) walk(path string, schema, value []byte, depth int) {
	d.steps++
	if !wire.IsObject(schema) || depth > maxDescribedDepth || d.steps > maxDescribedSteps {
		return
	}
	if help := (ArgumentHelp{strings.TrimPrefix(path, "."), description(schema)}); path != "" && help.Description != "" && !slices.Contains(d.found, help) {
		d.found = append(d.found, help)
	}
	if pointer, local := strings.CutPrefix(wire.String(wire.Get(schema, "$ref")), "#/"); local {
		target := d.root
		for step := range strings.SplitSeq(pointer, "/") {
			target = wire.Get(target, step)
		}
		d.walk(path, target, value, depth+1)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for branch := range wire.Items(wire.Get(schema, keyword)) {
			d.walk(path, branch, value, depth+1)
		}
	}
	properties, items := members(wire.Get(schema, "properties")), wire.Get(schema, "items")
	for name, member := range wire.Members(value) {
		d.walk(path+"."+string(name), properties[string(name)], member, depth+1)
	}
	for item := range wire.Items(value) {
		d.walk(path+"[]", items, item, depth+1)
	}
}
