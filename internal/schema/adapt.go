package schema

import (
	"errors"
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// adapt changes a compiled node so that it draws on the budget, takes format as
// an annotation and honours nullable.
func adapt(sub subschema, b *budget) error {
	node := sub.node
	if node.MultipleOf != nil && node.MultipleOf.Sign() <= 0 {
		return errors.New("multipleOf is not above 0") // the 2020-12 metaschema does not look under "definitions"
	}
	if node.Ref != nil && node.DraftVersion < 2019 {
		node.Const = nil // the one sibling of $ref that the library does not ignore
	}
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
	if sub.nullable() {
		allowNull(node)
	}
	return nil
}

func (s subschema) nullable() bool { return s.keywords["nullable"] == true }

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
