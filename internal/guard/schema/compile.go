package schema

import (
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxSchemaBytes = 1 << 20
	// maxSchemaNodes is low because the library's compiler is quadratic in it.
	maxSchemaNodes = 10_000

	// documentURL is the base of relative references. Nothing answers to it.
	documentURL = "decklog://tool/schema"
)

// readDocument returns a document along with its error if only a part of it is unreadable.
func readDocument(raw []byte) (document any, err error) {
	if len(raw) > maxSchemaBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSchemaBytes>>20)
	}
	err = contain(func() error {
		var b budget
		b.reset(compileTime)
		r := newTreeReader(raw, &b, true)
		tree, err := r.whole()
		if err != nil {
			return err
		}
		if r.shape.nodes > maxSchemaNodes {
			return fmt.Errorf("it has more than %d objects, arrays and booleans", maxSchemaNodes)
		}
		respell(tree)
		document = tree
		return r.gap
	})
	return document, err
}

// A subschema is a compiled node beside the keywords that it came from.
type subschema struct {
	node     *jsonschema.Schema
	keywords map[string]any
}

// newValidator returns a validator along with its error if it leaves a part unchecked.
func newValidator(document any) (*validator, error) {
	var cutFor error
	v := new(validator)
	v.budget.reset(compileTime)
	err := contain(func() error {
		root, subschemas, err := compileDocument(document, &v.budget)
		if err != nil {
			return err
		}
		for _, sub := range subschemas {
			if err := correct(sub); err != nil {
				return err
			}
		}
		var unchecked []*jsonschema.Schema
		unchecked, cutFor = boundExpansion(subschemas)
		for _, sub := range subschemas {
			if sub.keywords[uncheckedKeyword] == true {
				unchecked = append(unchecked, sub.node)
			}
		}
		for _, node := range unchecked {
			node.Extensions = append(node.Extensions, &v.doubts)
		}
		v.root, v.plan = root, newPlan(root, subschemas)
		for _, sub := range subschemas {
			adapt(sub, &v.budget)
			if unchecked != nil {
				v.doubts.hedge(sub.node)
			}
			if sub.nullable() {
				allowNull(sub.node)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return v, cutFor
}

// compileDocument returns the root and every subschema that a check can reach.
func compileDocument(document any, b *budget) (*jsonschema.Schema, []subschema, error) {
	var subschemas []subschema
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	c.UseRegexpEngine(patternEngine(b))
	// A vocabulary is shown every node, even those that only a $dynamicRef leads to.
	c.AssertVocabs()
	c.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "decklog://tool/vocabulary",
		Compile: func(ctx *jsonschema.CompilerContext, keywords map[string]any) (jsonschema.SchemaExt, error) {
			b.spend(1)
			subschemas = append(subschemas, subschema{ctx.Enqueue(nil), keywords})
			return nil, nil
		},
	})
	if err := errors.Join(c.AddResource(documentURL, document), c.AddResource(uncheckedURL, uncheckedSchema())); err != nil {
		return nil, nil, err
	}
	root, err := c.Compile(documentURL)
	if err != nil {
		return nil, nil, compileError(err, document)
	}
	return root, subschemas, nil
}

// noLoader replaces the library's loader, which reads local files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// compileError rewrites the library's error as one short line.
func compileError(err error, document any) error {
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to another document, and none is fetched: %s", excerpt(outside.URL))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			first := report(failure, document)[0]
			return fmt.Errorf("it is not valid JSON Schema: %w", &limitError{first})
		}
	}
	return errors.New(excerpt(err.Error()))
}
