package install

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tailscale/hujson"
)

// maxBrackets bounds the depth of the parser, which has no limit of its own.
const maxBrackets = 250_000

// parseJSON allows comments and trailing commas.
func parseJSON(text []byte) (*node, error) {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxBrackets {
		return nil, fmt.Errorf("it has more than %d opening brackets", maxBrackets)
	}
	if hujson.Extra(text).IsValid() {
		return &node{kind: kindTable}, nil // clients create the file empty
	}
	root, err := hujson.Parse(text)
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // the rest quotes the text
		return nil, syntaxError("JSON", line, column)
	}
	if root.Value.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	return jsonNode(root), nil
}

func jsonNode(v hujson.Value) *node {
	n := &node{start: v.StartOffset, end: v.EndOffset}
	switch value := v.Value.(type) {
	case hujson.Literal:
		n.text = value.String()
		if value.Kind() == '"' {
			n.kind = kindString
		}
	case *hujson.Array:
		n.kind = kindList
		for _, element := range value.Elements {
			child := jsonNode(element)
			child.keyStart, child.inBraces = child.start, true
			n.children = append(n.children, child)
		}
	case *hujson.Object:
		n.kind = kindTable
		for _, member := range value.Members {
			child := jsonNode(member.Value)
			name := jsonNode(member.Name)
			child.key, child.keyStart, child.keyEnd, child.inBraces = name.text, name.start, name.end, true
			child.mentions = []int{name.end}
			n.children = append(n.children, child)
		}
	}
	return n
}
