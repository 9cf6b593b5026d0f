package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// value is one node of the file. Its methods read it as some type, and on a
// fault note it in the file and return a zero.
type value struct {
	file *file
	node *yaml.Node
	name string // what messages call it: its key, mostly
	line int
}

func (f *file) value(n *yaml.Node, name string) value {
	v := value{file: f, node: n, name: name, line: n.Line}
	if n.Alias != nil {
		v.node = n.Alias
	}
	if v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != "!!str" {
		v.failf("%s", bangMessage)
	}
	return v
}

func (v value) failf(format string, args ...any) { v.file.failf(v.line, format, args...) }

func (v value) isMapping() bool { return v.node.Kind == yaml.MappingNode }

// expected says that v has the wrong shape.
func (v value) expected(what string) {
	found := "a single value"
	switch {
	case v.isMapping():
		found = "keys and values"
	case v.node.Kind == yaml.SequenceNode:
		found = "a list"
	case isNull(v.node):
		found = "nothing"
	}
	v.failf("%s: expected %s, found %s", v.name, what, found)
}

// list reads a list. Nothing at all, as when each item is commented out, is an empty one.
func (v value) list() []value {
	if v.node.Kind != yaml.SequenceNode && !isNull(v.node) {
		v.expected(`a list, with "- " before each item`)
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.file.value(n, v.name)
	}
	return items
}

// oneOrList reads a single value as a list of one.
func (v value) oneOrList() []value {
	if v.node.Kind == yaml.SequenceNode {
		return v.list()
	}
	return []value{v}
}

// some is oneOrList where an empty list could be taken for all or for none.
func (v value) some() []value {
	items := v.oneOrList()
	if len(items) == 0 {
		v.failf("%s: the list is empty: name at least one, or remove the key", v.name)
	}
	return items
}

func readEach[T any](items []value, read func(value) T) []T {
	var all []T
	for _, item := range items {
		all = append(all, read(item))
	}
	return all
}

// entry is one key of a mapping, with its value.
type entry struct {
	key   string
	line  int
	value value
}

// entries reads a mapping, in order, with what it merges in by "<<" last.
func (v value) entries() []entry {
	if !v.isMapping() && !isNull(v.node) {
		v.expected(`"key: value" pairs`)
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		k := v.file.value(pair[0], "a key")
		if k.node.Kind != yaml.ScalarNode {
			k.expected("a name")
		}
		key := k.written()
		if first, ok := seen[key]; ok {
			k.failf("duplicate key%s (first on line %d)", quoted(key), first)
		}
		seen[key] = k.line
		if k.node.Tag == "!!merge" {
			for _, source := range v.file.value(pair[1], key).oneOrList() {
				merged = append(merged, source.entries()...)
			}
			continue
		}
		if strings.Contains(key, "${") {
			k.failf("a variable expands only inside a value, not in a key")
		}
		name := "the value"
		if quoted(key) != "" {
			name = key
		}
		own = append(own, entry{key, k.line, v.file.value(pair[1], name)})
	}
	for _, e := range merged {
		if _, ok := seen[e.key]; !ok {
			seen[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
}

// fields gives the reader of each key that a mapping may have.
type fields map[string]func(value)

// fields reads a mapping whose keys are known, and returns those that it has.
func (v value) fields(known fields, required ...string) (present []string) {
	for _, e := range v.entries() {
		read, ok := known[e.key]
		if !ok {
			v.file.failf(e.line, "%s", unknownKey(e.key, slices.Sorted(maps.Keys(known))))
			return nil
		}
		read(e.value)
		present = append(present, e.key)
	}
	for _, key := range required {
		if !slices.Contains(present, key) {
			v.failf("%s: the key %q is missing", v.name, key)
		}
	}
	return present
}

func unknownKey(key string, known []string) string {
	if name, _, ok := strings.Cut(key, ":"); ok && slices.Contains(known, name) {
		return fmt.Sprintf("put a space after %q", name+":")
	}
	guess, near := nearest(key, known)
	if near {
		return fmt.Sprintf("unknown key%s (did you mean %q?)", quoted(key), guess)
	}
	return fmt.Sprintf("unknown key%s (the nearest is %q; the keys here are %s)", quoted(key), guess, strings.Join(known, ", "))
}

// nearest returns the known word most like word, and whether it is near enough to be a slip.
func nearest(word string, known []string) (guess string, near bool) {
	word = strings.ToLower(word[:min(len(word), maxQuoted)])
	guess = slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(word, a) - levenshtein.ComputeDistance(word, b)
	})
	return guess, levenshtein.ComputeDistance(word, guess) <= max(2, len(guess)/3)
}

const maxQuoted = 32

// quoted returns s in quotes after a space, or nothing if s could be a URL,
// an assignment or a token that landed in the wrong place.
func quoted(s string) string {
	bare := variable().ReplaceAllString(s, "$2")
	digits := 0
	for _, r := range s {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	if len(s) > maxQuoted || len(s) > 16 && digits > 3 || strings.ContainsAny(bare, ":=") || strings.Contains(s, "@") {
		return ""
	}
	return fmt.Sprintf(" %q", s)
}
