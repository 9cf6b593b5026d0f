package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	expectedOtherwise = "a value that fits the schema"
	maxExcerpt        = 200
	maxChoiceText     = 600
)

// describe says what a keyword wanted. It reads only the schema's side of the
// error, never what was got.
func describe(failed jsonschema.ErrorKind) string {
	switch k := failed.(type) {
	case *kind.Type:
		if len(k.Want) > 1 && k.Want[0] == "null" {
			return strings.Join(k.Want[1:], " or ") + " or null"
		}
		return strings.Join(k.Want, " or ")
	case *kind.Format:
		if c, ok := errors.AsType[*choice](k.Err); ok {
			return c.expected
		}
		return "a valid " + k.Want // only a metaschema asserts formats
	case *kind.Enum:
		return describeChoice(k.Want)
	case *kind.FalseSchema:
		return "no value here"
	case *kind.Not:
		return `a value that the schema's "not" allows`
	case *kind.OneOf:
		return "a value that fits only one of the alternatives"
	case *kind.Minimum:
		return "at least " + decimal(k.Want)
	case *kind.Maximum:
		return "at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return "at least " + human.Count(k.Want, "character", "characters")
	case *kind.MaxLength:
		return "at most " + human.Count(k.Want, "character", "characters")
	case *kind.Pattern:
		return "text that matches " + excerpt(k.Want)
	case *kind.MinItems:
		return "at least " + human.Count(k.Want, "item", "items")
	case *kind.MaxItems:
		return "at most " + human.Count(k.Want, "item", "items")
	case *kind.AdditionalItems:
		return human.Count(k.Count, "item", "items") + " fewer"
	case *kind.UniqueItems:
		return fmt.Sprintf("unique items ([%d] and [%d] are equal)", k.Duplicates[0], k.Duplicates[1])
	case *kind.Contains:
		return `at least 1 item that fits "contains"`
	case *kind.MinContains:
		return "at least " + human.Count(k.Want, "item that fits", "items that fit") + ` "contains"`
	case *kind.MaxContains:
		return "at most " + human.Count(k.Want, "item that fits", "items that fit") + ` "contains"`
	case *kind.MinProperties:
		return "at least " + human.Count(k.Want, "property", "properties")
	case *kind.MaxProperties:
		return "at most " + human.Count(k.Want, "property", "properties")
	default:
		return expectedOtherwise
	}
}

func describeChoice(values []any) string {
	var list strings.Builder
	for i, value := range values {
		if list.Len() > maxChoiceText {
			fmt.Fprintf(&list, " and %d more", len(values)-i)
			break
		}
		if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(excerpt(literal(value)))
	}
	switch len(values) {
	case 0:
		return "no value here"
	case 1:
		return list.String()
	default:
		return "one of " + list.String()
	}
}

func literal(value any) string {
	if text, ok := value.(string); ok {
		return strconv.Quote(text)
	}
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

// excerpt makes text from the schema fit for a message.
func excerpt(text string) string {
	return clip(human.Printable(redact.Text(text)), maxExcerpt)
}

func decimal(n *big.Rat) string {
	places, _ := n.FloatPrec()
	return clip(n.FloatString(places), maxExcerpt)
}
