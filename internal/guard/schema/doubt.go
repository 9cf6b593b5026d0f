package schema

import (
	"errors"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// doubts counts the unchecked parts that a check has met. Each lets any value
// pass, so a failure is certain, but a success is only if it met none.
type doubts int

// Validate stands in for an unchecked part, which may have covered any member.
func (d *doubts) Validate(ctx *jsonschema.ValidatorContext, value any) {
	*d++
	object, _ := value.(map[string]any)
	for name := range object {
		ctx.EvaluatedProp(name)
	}
	items, _ := value.([]any)
	for i := range items {
		ctx.EvaluatedItem(i)
	}
}

// try checks value, which lies at path below the context's.
func (d *doubts) try(ctx *jsonschema.ValidatorContext, s *jsonschema.Schema, value any, path ...string) (failure *jsonschema.ValidationError, surelyFits bool) {
	before := *d
	if failure, failed := errors.AsType[*jsonschema.ValidationError](ctx.Validate(s, value, path)); failed {
		*d = before
		return failure, false
	}
	return nil, *d == before
}

// A hedge replaces the keywords that can refuse a value because it fits a
// subschema. They refuse only if it surely does.
type hedge struct {
	*doubts
	not, condition, then, otherwise *jsonschema.Schema
	oneOf                           []*jsonschema.Schema
	contains                        *jsonschema.Schema
	maxContains                     *int
}

func (d *doubts) hedge(node *jsonschema.Schema) {
	node.Extensions = append(node.Extensions, hedge{d, node.Not, node.If, node.Then, node.Else, node.OneOf, node.Contains, node.MaxContains})
	node.Not, node.If, node.Then, node.Else, node.OneOf, node.MaxContains = nil, nil, nil, nil, nil, nil
}

func (h hedge) Validate(ctx *jsonschema.ValidatorContext, value any) {
	if h.not != nil {
		if _, fits := h.try(ctx, h.not, value); fits {
			ctx.AddError(&kind.Not{})
		}
	}
	if h.condition != nil {
		h.checkIf(ctx, value)
	}
	if h.oneOf != nil {
		h.checkOneOf(ctx, value)
	}
	if items, ok := value.([]any); ok && h.maxContains != nil {
		var matched []int
		for i, item := range items {
			if _, fits := h.try(ctx, h.contains, item, strconv.Itoa(i)); fits {
				matched = append(matched, i)
			}
		}
		if len(matched) > *h.maxContains {
			ctx.AddError(&kind.MaxContains{Got: matched, Want: *h.maxContains})
		}
	}
}

// checkIf lets either branch do while the condition is in doubt.
func (h hedge) checkIf(ctx *jsonschema.ValidatorContext, value any) {
	branches := []*jsonschema.Schema{h.then, h.otherwise}
	if failure, fits := h.try(ctx, h.condition, value); fits {
		branches = branches[:1]
	} else if failure != nil {
		branches = branches[1:]
	}
	var failures []*jsonschema.ValidationError
	for _, branch := range branches {
		if branch == nil {
			continue
		}
		if failure, _ := h.try(ctx, branch, value); failure != nil {
			failures = append(failures, failure)
		}
	}
	if len(failures) == len(branches) {
		ctx.AddErrors(failures, &kind.AnyOf{})
	}
}

func (h hedge) checkOneOf(ctx *jsonschema.ValidatorContext, value any) {
	var failures []*jsonschema.ValidationError
	var matched []int
	for i, branch := range h.oneOf {
		if failure, fits := h.try(ctx, branch, value); fits {
			matched = append(matched, i)
		} else if failure != nil {
			failures = append(failures, failure)
		}
	}
	if len(failures) == len(h.oneOf) {
		ctx.AddErrors(failures, &kind.OneOf{})
	} else if len(matched) > 1 {
		ctx.AddError(&kind.OneOf{Subschemas: matched})
	}
}
