package install

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

type kind uint8

const (
	kindOther kind = iota
	kindString
	kindList
	kindTable
)

// node is a value of a JSON or TOML file, and where it stands in the text.
type node struct {
	kind       kind
	text       string // a string's value; any other scalar as it is written
	start, end int
	children   []*node

	// Of a table's child. An item of a JSON list has keyStart and inBraces too.
	key              string
	keyStart, keyEnd int
	mentions         []int // where its key ends, each time that it is written
	inBraces         bool  // commas, not lines, part it from the next
}

// get follows keys down from n, and gives nil if one is missing. Of repeated
// keys the last counts, as it does for the clients.
func (n *node) get(keys ...string) *node {
	if len(keys) == 0 {
		return n
	}
	for _, child := range slices.Backward(n.members()) {
		if child.key == keys[0] {
			return child.get(keys[1:]...)
		}
	}
	return nil
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

func (n *node) members() []*node {
	if !n.is(kindTable) {
		return nil
	}
	return n.children
}

func (n *node) items() []*node {
	if !n.is(kindList) {
		return nil
	}
	return n.children
}

func (n *node) says(text string) bool { return n != nil && n.text == text }

const byteOrderMark = "\ufeff"

// parse reads a file in the format that its name gives. Its errors quote none
// of the text, which holds credentials.
func parse(path, text string) (*node, error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, errors.New("it is saved as UTF-16; save it as UTF-8")
	}
	if rest, ok := strings.CutPrefix(text, byteOrderMark); ok {
		text = strings.Repeat(" ", len(byteOrderMark)) + rest // so that offsets hold
	}
	if isTOML(path) {
		return parseTOML([]byte(text))
	}
	// A comment's line may also end in a lone CR, or with the file.
	return parseJSON([]byte(strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text) + "\n"))
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

func syntaxError(format string, line, column int) error {
	return fmt.Errorf("it is not valid %s at line %d, column %d", format, line, column)
}
