package policy

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
)

// maxItems bounds the values that are built from one list, those in lists
// within it included, or from one object.
const maxItems = 100_000

// maxText bounds one string. CEL charges for a search only after it has run.
const maxText = 4 << 20

var errTooMany = errors.New("too many items")

// readArguments takes gaps for stored arguments, and nil for live ones.
func readArguments(raw []byte, g *gaps) ref.Val {
	raw = bytes.TrimSpace(raw)
	switch {
	case len(raw) == 0 || string(raw) == "null":
		return readObject([]byte("{}"), g)
	case raw[0] == '"' && g.hide(string(raw)):
		return g.unknown()
	case raw[0] != '{':
		return types.NewErr("the arguments are not an object")
	}
	return readObject(raw, g)
}

// decoders are reused, since making one costs more than most arguments take to read.
var decoders = sync.Pool{New: func() any { return new(decoder) }}

type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

func newDecoder(raw []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.open(raw)
	return d
}

func (d *decoder) open(raw []byte) {
	d.source = *bytes.NewBuffer(raw)
	d.Reset(&d.source, jsontext.AllowInvalidUTF8(true))
}

func (d *decoder) release() {
	d.open(nil) // so as not to hold the arguments
	decoders.Put(d)
}

// readValue is where every argument that a condition looks at becomes a CEL value.
func readValue(dec *decoder, source []byte, budget *int, g *gaps) (ref.Val, error) {
	*budget--
	if *budget < 0 {
		return nil, errTooMany
	}
	if dec.PeekKind() == '{' {
		raw, err := skip(dec, source)
		return &object{raw: raw, gaps: g}, err
	}
	token, err := dec.ReadToken()
	switch token.Kind() {
	case '"':
		switch text := token.String(); {
		case g.hide(text):
			return g.unknown(), nil
		case len(text) <= maxText:
			return types.String(text), nil
		}
		return nil, errors.New("the string is too long")
	case '0':
		return readNumber(token.String()), nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	case '[':
		var items []ref.Val
		var last int64 // where the last item starts
		for dec.PeekKind() != ']' {
			last = dec.InputOffset()
			item, err := readValue(dec, source, budget, g)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = dec.ReadToken()
		if len(items) > 0 && g.cutAt(source[last:]) {
			return g.unknown(), err
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items), err
	}
	return types.NullValue, err
}

// skip passes over the next value and returns its bytes within source.
func skip(dec *decoder, source []byte) ([]byte, error) {
	value, err := dec.ReadValue()
	end := int(dec.InputOffset())
	return source[end-len(value) : end], err
}

// readNumber keeps every whole number of 64 bits exact, however it is spelled.
func readNumber(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) > 100 {
		return types.NewErr("the number is out of range")
	}
	if x == 0 { // perhaps with an exponent too large to work out exactly
		return types.IntZero
	}
	if x == math.Trunc(x) {
		switch exact, ok := new(big.Rat).SetString(text); {
		case !ok || !exact.IsInt():
		case exact.Num().IsInt64():
			return types.Int(exact.Num().Int64())
		case exact.Num().IsUint64():
			return types.Uint(exact.Num().Uint64())
		}
	}
	return types.Double(x)
}
