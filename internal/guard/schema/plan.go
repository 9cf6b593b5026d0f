package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A plan is a subschema in the form that [scanner] follows. It covers the
// keywords that tools commonly use; a nil plan allows any value.
type plan struct {
	decline  bool // false, or a keyword that only the library knows
	nullable bool
	types    typeSet
	choices  []literals

	lower, upper []bound

	length  span
	pattern *linearPattern

	itemCount span
	items     *plan

	propertyCount span
	properties    map[string]property
	others        *plan
	required      int // how many of properties are

	allOf []*plan
	anyOf [][]*plan
	// delegates is set when allOf and anyOf are all that there is, which saves a pass.
	delegates bool
}

type property struct {
	plan     *plan
	required bool
}

// literals are the scalars of a const or an enum: strings by their content, and
// the others by their JSON text.
type literals struct{ strings, others map[string]bool }

// A bound is a numeric limit, rounded to the nearest float.
type bound struct {
	value     float64
	reachable bool // the limit is inclusive, and was not changed by rounding
}

type span struct{ least, most int }

var anyCount = span{0, math.MaxInt}

func (s span) holds(n int) bool { return s.least <= n && n <= s.most }

type typeSet uint8

const (
	typeNull typeSet = 1 << iota
	typeBoolean
	typeInteger
	typeFraction
	typeString
	typeArray
	typeObject
	typeAny = typeObject<<1 - 1
)

var typesByName = map[string]typeSet{
	"null": typeNull, "boolean": typeBoolean, "integer": typeInteger, "number": typeInteger | typeFraction,
	"string": typeString, "array": typeArray, "object": typeObject,
}

func typesOf(node *jsonschema.Schema) (set typeSet) {
	if node.Types == nil {
		return typeAny
	}
	for _, name := range node.Types.ToStrings() {
		set |= typesByName[name]
	}
	return set
}

type planner struct {
	plans    map[*jsonschema.Schema]*plan
	nullable map[*jsonschema.Schema]bool
}

// newPlan reads the compiled nodes, so it must run before [adapt] changes them.
func newPlan(root *jsonschema.Schema, subschemas []subschema) *plan {
	p := planner{map[*jsonschema.Schema]*plan{}, map[*jsonschema.Schema]bool{}}
	for _, sub := range subschemas {
		p.nullable[sub.node] = sub.nullable()
	}
	return p.plan(root)
}

func (p planner) plan(node *jsonschema.Schema) *plan {
	if node == nil || node.Bool != nil && *node.Bool {
		return nil
	}
	if known, ok := p.plans[node]; ok {
		return known
	}
	out := &plan{
		decline:       node.Bool != nil || !p.covers(node),
		nullable:      p.nullable[node],
		types:         typesOf(node),
		lower:         boundsOf(node.Minimum, node.ExclusiveMinimum),
		upper:         boundsOf(node.Maximum, node.ExclusiveMaximum),
		length:        spanOf(node.MinLength, node.MaxLength),
		itemCount:     spanOf(node.MinItems, node.MaxItems),
		propertyCount: spanOf(node.MinProperties, node.MaxProperties),
	}
	p.plans[node] = out
	out.pattern, _ = node.Pattern.(*linearPattern)
	if node.Const != nil {
		out.choices = append(out.choices, literalsOf(*node.Const))
	}
	if node.Enum != nil {
		out.choices = append(out.choices, literalsOf(node.Enum.Values...))
	}
	items, ok := node.Items.(*jsonschema.Schema)
	if !ok {
		items = node.Items2020
	}
	out.items = p.plan(items)
	p.planProperties(out, node)
	out.allOf = p.planEach(node.AllOf)
	if node.Ref != nil {
		out.allOf = append(out.allOf, p.plan(node.Ref))
	}
	for _, branches := range [][]*jsonschema.Schema{node.AnyOf, node.OneOf} {
		if len(branches) > 0 {
			out.anyOf = append(out.anyOf, p.planEach(branches))
		}
	}
	out.delegates = (out.allOf != nil || out.anyOf != nil) && !out.hasOwnKeywords()
	return out
}

func (p *plan) hasOwnKeywords() bool {
	return p.types != typeAny || p.choices != nil || p.lower != nil || p.upper != nil ||
		p.length != anyCount || p.pattern != nil || p.itemCount != anyCount || p.items != nil ||
		p.propertyCount != anyCount || len(p.properties) > 0 || p.others != nil
}

// covers reports whether a plan can hold every keyword of node.
func (p planner) covers(node *jsonschema.Schema) bool {
	_, tuple := node.Items.([]*jsonschema.Schema)
	_, backtracks := node.Pattern.(*backtrackingPattern)
	return node.Not == nil && node.If == nil && p.exclusive(node.OneOf) &&
		node.RecursiveRef == nil && node.DynamicRef == nil &&
		node.MultipleOf == nil && !backtracks &&
		!tuple && node.PrefixItems == nil && !node.UniqueItems && node.Contains == nil && node.UnevaluatedItems == nil &&
		node.PropertyNames == nil && node.PatternProperties == nil && node.UnevaluatedProperties == nil &&
		node.Dependencies == nil && node.DependentRequired == nil && node.DependentSchemas == nil
}

// exclusive reports whether no two branches share a type, which makes a oneOf an anyOf.
func (p planner) exclusive(branches []*jsonschema.Schema) bool {
	var taken typeSet
	for _, branch := range branches {
		types := typesOf(branch)
		if p.nullable[branch] {
			types |= typeNull
		}
		if taken&types != 0 {
			return false
		}
		taken |= types
	}
	return true
}

func (p planner) planProperties(out *plan, node *jsonschema.Schema) {
	switch others := node.AdditionalProperties.(type) {
	case bool:
		if !others {
			out.others = &plan{decline: true}
		}
	case *jsonschema.Schema:
		out.others = p.plan(others)
	}
	out.properties = make(map[string]property, len(node.Properties))
	for name, sub := range node.Properties {
		out.properties[name] = property{plan: p.plan(sub)}
	}
	for _, name := range node.Required {
		known, ok := out.properties[name]
		if !ok {
			known.plan = out.others
		}
		if !known.required {
			out.required++
		}
		out.properties[name] = property{known.plan, true}
	}
}

func (p planner) planEach(nodes []*jsonschema.Schema) (plans []*plan) {
	for _, node := range nodes {
		plans = append(plans, p.plan(node))
	}
	return plans
}

func boundsOf(inclusive, exclusive *big.Rat) (bounds []bound) {
	if inclusive != nil {
		value, exact := inclusive.Float64()
		bounds = append(bounds, bound{value, exact})
	}
	if exclusive != nil {
		value, _ := exclusive.Float64()
		bounds = append(bounds, bound{value, false})
	}
	return bounds
}

func spanOf(least, most *int) span {
	s := anyCount
	if least != nil {
		s.least = *least
	}
	if most != nil {
		s.most = *most
	}
	return s
}

func literalsOf(values ...any) literals {
	l := literals{map[string]bool{}, map[string]bool{}}
	for _, value := range values {
		switch v := value.(type) {
		case string:
			l.strings[v] = true
		case json.Number:
			l.others[string(v)] = true
		case bool:
			l.others[strconv.FormatBool(v)] = true
		case nil:
			l.others["null"] = true
		}
	}
	return l
}
