package schema

import (
	"encoding/json"
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Tools made from OpenAPI 3.0 documents carry two spellings that JSON Schema
// lacks: nullable, and exclusiveMinimum or exclusiveMaximum as a boolean.

// respell turns older spellings that 2020-12 refuses into its own, in whatever
// part of a document names no draft: {"minimum": 0, "exclusiveMinimum": true},
// and draft-07's tuple.
func respell(tree any) {
	switch v := tree.(type) {
	case []any:
		for _, item := range v {
			respell(item)
		}
	case map[string]any:
		if _, declared := v["$schema"]; declared {
			return
		}
		for name, member := range v {
			if name != "const" && name != "enum" { // these hold data
				respell(member)
			}
		}
		respellBound(v, "minimum", "exclusiveMinimum")
		respellBound(v, "maximum", "exclusiveMaximum")
		respellTuple(v)
	}
}

func respellTuple(keywords map[string]any) {
	tuple, ok := keywords["items"].([]any)
	if !ok || keywords["prefixItems"] != nil {
		return
	}
	keywords["prefixItems"] = tuple
	delete(keywords, "items")
	if rest, ok := keywords["additionalItems"]; ok {
		keywords["items"] = rest
	}
}

func respellBound(keywords map[string]any, inclusive, exclusive string) {
	limit, ok := keywords[inclusive].(json.Number)
	switch {
	case ok && keywords[exclusive] == true:
		keywords[exclusive] = limit
		delete(keywords, inclusive)
	case ok && keywords[exclusive] == false:
		delete(keywords, exclusive)
	}
}

func (s subschema) nullable() bool { return s.keywords["nullable"] == true }

// allowNull turns node into {"if": {"type": "null"}, "else": node}. It works in
// place, so that references to the node see it too.
func allowNull(node *jsonschema.Schema) {
	if node.Types != nil {
		node.Types.Add("null") // for the message
	}
	rest := *node
	// The unexported fields stay: they tie the node to its document.
	for field, value := range reflect.ValueOf(node).Elem().Fields() {
		if field.IsExported() {
			value.SetZero()
		}
	}
	var null jsonschema.Types
	null.Add("null")
	node.DraftVersion, node.Location = rest.DraftVersion, rest.Location
	node.DynamicAnchor, node.RecursiveAnchor = rest.DynamicAnchor, rest.RecursiveAnchor
	node.If, node.Else = &jsonschema.Schema{Types: &null}, &rest
}
