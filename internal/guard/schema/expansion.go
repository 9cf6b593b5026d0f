package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// These bound the subschemas that apply to one and the same value. Recursion
// into a property or an item is not counted: it ends where the value does.
const (
	maxExpansion = 20_000
	maxChain     = 64
)

var (
	errLoop      = errors.New("a $ref leads back to itself without entering the value")
	errExpansion = fmt.Errorf("it applies more than %d subschemas, or a chain of more than %d, to one value", maxExpansion, maxChain)
)

type extent struct{ size, chain int }

type expansion struct {
	extents map[*jsonschema.Schema]extent // zero while the node is being measured
	anchors map[string][]*jsonschema.Schema
}

// checkExpansion refuses a schema that would loop or explode whatever the value.
func checkExpansion(subschemas []subschema) error {
	e := expansion{map[*jsonschema.Schema]extent{}, map[string][]*jsonschema.Schema{}}
	for _, sub := range subschemas {
		if name := sub.node.DynamicAnchor; name != "" {
			e.anchors[name] = append(e.anchors[name], sub.node)
		}
	}
	for _, sub := range subschemas {
		if _, err := e.measure(sub.node); err != nil {
			return err
		}
	}
	return nil
}

func (e expansion) measure(node *jsonschema.Schema) (extent, error) {
	if known, ok := e.extents[node]; ok {
		if known.size == 0 {
			return extent{}, errLoop
		}
		return known, nil
	}
	e.extents[node] = extent{}
	total := extent{size: 1, chain: 1}
	for _, next := range e.inPlace(node) {
		part, err := e.measure(next)
		if err != nil {
			return extent{}, err
		}
		total = extent{total.size + part.size, max(total.chain, part.chain+1)}
		if total.size > maxExpansion || total.chain > maxChain {
			return extent{}, errExpansion
		}
	}
	e.extents[node] = total
	return total, nil
}

// inPlace lists the subschemas that may apply to the same value as node.
func (e expansion) inPlace(node *jsonschema.Schema) []*jsonschema.Schema {
	next := slices.Concat(node.AllOf, node.AnyOf, node.OneOf)
	next = append(next, node.Ref, node.RecursiveRef, node.Not, node.If, node.Then, node.Else)
	next = slices.AppendSeq(next, maps.Values(node.DependentSchemas))
	for _, dependency := range node.Dependencies {
		if sub, ok := dependency.(*jsonschema.Schema); ok {
			next = append(next, sub)
		}
	}
	if ref := node.DynamicRef; ref != nil {
		next = append(append(next, ref.Ref), e.anchors[ref.Anchor]...)
	}
	return slices.DeleteFunc(next, func(s *jsonschema.Schema) bool { return s == nil })
}
