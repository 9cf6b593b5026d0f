package schema

import (
	"encoding/json"
	"errors"
	"math"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// correct mends what the library misreads in a node.
func correct(sub subschema) error {
	node := sub.node
	if node.MultipleOf != nil && node.MultipleOf.Sign() <= 0 {
		return errors.New("multipleOf is not above 0") // the 2020-12 metaschema does not look under "definitions"
	}
	if node.Ref != nil && node.DraftVersion < 2019 {
		// These drafts ignore whatever stands beside $ref.
		node.Const, node.Contains, node.PropertyNames = nil, nil, nil
		node.If, node.Then, node.Else = nil, nil, nil
	}
	for keyword, limit := range map[string]*int{
		"minLength": node.MinLength, "maxLength": node.MaxLength,
		"minItems": node.MinItems, "maxItems": node.MaxItems,
		"minContains": node.MinContains, "maxContains": node.MaxContains,
		"minProperties": node.MinProperties, "maxProperties": node.MaxProperties,
	} {
		// A count such as 2^64-1, written for "no limit", would wrap around.
		if text, ok := sub.keywords[keyword].(json.Number); ok && limit != nil {
			if n, _ := text.Float64(); n >= math.MaxInt {
				*limit = math.MaxInt
			}
		}
	}
	return nil
}

// adapt changes a compiled node so that it draws on the budget, and takes format
// as an annotation.
func adapt(sub subschema, b *budget) {
	node := sub.node
	// The format hook is the only one that runs before the library descends.
	node.Format = &jsonschema.Format{Validate: takeEntry(node, b).visit}
	if node.UniqueItems {
		node.UniqueItems = false
		node.Extensions = append(node.Extensions, uniqueItems{b})
	}
	if node.PropertyNames != nil {
		node.Extensions = append(node.Extensions, propertyNames{node.PropertyNames})
		node.PropertyNames = nil
	}
}

// An entry pays for a visit to a node. It also takes over const and enum, which
// the library would search before anything was paid.
type entry struct {
	budget  *budget
	steps   int
	perItem int
	choices []*choice
}

func takeEntry(node *jsonschema.Schema, b *budget) *entry {
	// A subschema that fails on its type is never entered, so its parent pays.
	e := &entry{
		budget: b,
		steps: 1 + len(node.AllOf) + len(node.AnyOf) + len(node.OneOf) +
			len(node.Required) + len(node.DependentSchemas) + len(node.Dependencies),
		perItem: 1 + len(node.PatternProperties),
	}
	for _, names := range node.DependentRequired {
		e.steps += 1 + len(names)
	}
	for _, dependency := range node.Dependencies {
		names, _ := dependency.([]string)
		e.steps += len(names)
	}
	if node.Const != nil {
		e.choices = append(e.choices, newChoice([]any{*node.Const}, b))
	}
	if node.Enum != nil {
		e.choices = append(e.choices, newChoice(node.Enum.Values, b))
	}
	node.Const, node.Enum = nil, nil
	return e
}

func (e *entry) visit(value any) error {
	steps := e.steps
	switch v := value.(type) {
	case map[string]any:
		steps += len(v) * e.perItem
	case []any:
		steps += len(v)
	case string:
		steps += len(v) / bytesPerStep
	}
	e.budget.spend(steps)
	for _, c := range e.choices {
		if !c.identities[string(appendIdentity(nil, value, e.budget))] {
			return c
		}
	}
	return nil
}

// A choice is the values that a const or an enum allows, and the error for any other.
type choice struct {
	identities map[string]bool
	expected   string
}

func newChoice(values []any, b *budget) *choice {
	c := &choice{make(map[string]bool, len(values)), describeChoice(values)}
	for _, value := range values {
		c.identities[string(appendIdentity(nil, value, b))] = true
	}
	return c
}

func (c *choice) Error() string { return c.expected }

// uniqueItems replaces the library's, which is quadratic on items such as
// [[],[]] and [[[]]] because they hash alike.
type uniqueItems struct{ budget *budget }

func (u uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	seen := make(map[string]int, len(items))
	for i, item := range items {
		identity := string(appendIdentity(nil, item, u.budget))
		if first, ok := seen[identity]; ok {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[identity] = i
	}
}

// propertyNames replaces the library's, whose errors can end up with the path
// of a neighbouring object.
type propertyNames struct{ schema *jsonschema.Schema }

func (p propertyNames) Validate(ctx *jsonschema.ValidatorContext, value any) {
	object, _ := value.(map[string]any)
	for name := range object {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](ctx.Validate(p.schema, name, []string{name})); ok {
			ctx.AddErrors([]*jsonschema.ValidationError{failure}, &kind.PropertyNames{Property: name})
		}
	}
}
