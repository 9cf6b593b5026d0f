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
	cut     []*jsonschema.Schema
	cause   error
}

// boundExpansion cuts a schema where it would loop or explode whatever the
// value. It returns the nodes that have lost subschemas, and why one did.
func boundExpansion(subschemas []subschema) (cut []*jsonschema.Schema, cause error) {
	e := &expansion{extents: map[*jsonschema.Schema]extent{}, anchors: map[string][]*jsonschema.Schema{}}
	for _, sub := range subschemas {
		if name := sub.node.DynamicAnchor; name != "" {
			e.anchors[name] = append(e.anchors[name], sub.node)
		}
	}
	for _, sub := range subschemas {
		e.measure(sub.node)
	}
	return e.cut, e.cause
}

func (e *expansion) measure(node *jsonschema.Schema) extent {
	if known, ok := e.extents[node]; ok {
		return known
	}
	e.extents[node] = extent{}
	total := extent{size: 1, chain: 1}
	for _, next := range e.inPlace(node) {
		part := e.measure(next)
		total = extent{total.size + part.size, max(total.chain, part.chain+1)}
		if part.size > 0 && total.size <= maxExpansion && total.chain <= maxChain {
			continue
		}
		e.cause = errExpansion
		if part.size == 0 {
			e.cause = errLoop
		}
		node.AllOf, node.AnyOf, node.OneOf, node.DependentSchemas, node.Dependencies = nil, nil, nil, nil, nil
		node.Ref, node.RecursiveRef, node.DynamicRef, node.Not, node.If, node.Then, node.Else = nil, nil, nil, nil, nil, nil, nil
		e.cut, total = append(e.cut, node), extent{size: 1, chain: 1}
		break
	}
	e.extents[node] = total
	return total
}

// inPlace lists the subschemas that may apply to the same value as node.
func (e *expansion) inPlace(node *jsonschema.Schema) []*jsonschema.Schema {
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
