package install

import (
	"bytes"
	"errors"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func parseTOML(text []byte) (*node, error) {
	// The parser below gives positions, but lets pass such faults as a repeated key.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := fault.Position()
			return nil, syntaxError("TOML", line, column)
		}
		return nil, errors.New("it is not valid TOML")
	}
	root := &node{kind: kindTable}
	table := root
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			table = descend(root, expression)
		case unstable.ArrayTable:
			table = &node{kind: kindTable} // no server lives in one
		case unstable.KeyValue:
			addPair(table, expression, text)
		}
	}
	return root, parser.Error()
}

// descend returns the node under table that a dotted key names, making what is
// missing.
func descend(table *node, keyed *unstable.Node) *node {
	for keys := keyed.Key(); keys.Next(); {
		key := string(keys.Node().Data)
		child := table.get(key)
		if child == nil {
			child = &node{kind: kindTable, key: key}
			table.children = append(table.children, child)
		}
		table = child
		_, table.keyEnd = span(keys.Node())
		table.mentions = append(table.mentions, table.keyEnd)
	}
	return table
}

func addPair(table *node, pair *unstable.Node, text []byte) *node {
	n := descend(table, pair)
	n.fill(pair.Value(), text)
	// The parser gives no span for a list, but it does for the pair.
	n.keyStart, n.end = span(pair)
	n.start = len(text) - len(bytes.TrimLeft(text[n.keyEnd:], " \t="))
	return n
}

func (n *node) fill(value *unstable.Node, text []byte) *node {
	n.kind, n.text = kindOther, string(value.Data)
	n.start, n.end = span(value)
	switch value.Kind {
	case unstable.String:
		n.kind = kindString
	case unstable.Array:
		n.kind = kindList
		for items := value.Children(); items.Next(); {
			n.children = append(n.children, new(node).fill(items.Node(), text))
		}
	case unstable.InlineTable:
		n.kind = kindTable
		for pairs := value.Children(); pairs.Next(); {
			addPair(n, pairs.Node(), text).inBraces = true
		}
	}
	return n
}

func span(n *unstable.Node) (start, end int) {
	return int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)
}
