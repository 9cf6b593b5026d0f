package definition

import (
	"bytes"
	"slices"

	"github.com/decklog/decklog/internal/wire"
)

// normalize sorts, where they stand in canonical JSON, the lists in a tool's
// schemas whose order means nothing.
func normalize(tool []byte) {
	for name, value := range wire.Members(tool) {
		if string(name) == "inputSchema" || string(name) == "outputSchema" {
			normalizeSchema(value)
		}
	}
}

// normalizeSchema takes a schema, or a list of them. It leaves data alone, such
// as a default that has a member named "required".
func normalizeSchema(schema []byte) {
	for item := range wire.Items(schema) {
		normalizeSchema(item)
	}
	for keyword, value := range wire.Members(schema) {
		switch string(keyword) {
		case "required", "enum", "type":
			sortList(value)
		case "allOf", "anyOf", "oneOf":
			normalizeSchema(value)
			sortList(value)
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies", "dependentRequired":
			for _, member := range wire.Members(value) {
				normalizeSchema(member)
				sortList(member) // the names under a dependency
			}
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
			"unevaluatedProperties", "propertyNames", "not", "if", "then", "else", "contentSchema":
			normalizeSchema(value)
		}
	}
}

func sortList(list []byte) {
	copy(list[1:], bytes.Join(slices.SortedFunc(wire.Items(list), bytes.Compare), []byte(",")))
}
