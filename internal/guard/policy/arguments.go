package policy

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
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

// object is a JSON object as a CEL map, read only as far as a condition looks.
//
// Go servers match names without regard to case, so to them {"Amount": 900}
// has an amount. A name that the object also has, or only has, in another case
// is therefore an error: neither its absence nor its value can be trusted.
type object struct {
	raw     []byte
	names   []ref.Val
	members map[string]*member // by folded name; nil until indexed
	err     error
	gaps    *gaps
	partial bool // redaction masked or dropped some of the names
}

type member struct {
	name      string
	raw       []byte
	value     ref.Val // nil until asked for
	ambiguous bool
}

var _ traits.Mapper = (*object)(nil)

func readObject(raw []byte, g *gaps) ref.Val {
	o := &object{raw: raw, gaps: g}
	if err := o.index(); err != nil {
		return types.WrapErr(err)
	}
	return o
}

// fold goes through upper case so that the Kelvin sign and the long s fold too.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(name) // which copies nothing if it changes nothing
	}
	return strings.ToLower(strings.ToUpper(name))
}

func (o *object) index() error {
	if o.members != nil {
		return o.err
	}
	o.members = map[string]*member{}
	dec := newDecoder(o.raw)
	defer dec.release()
	_, o.err = dec.ReadToken()
	for o.err == nil && dec.PeekKind() != '}' {
		o.err = o.indexMember(dec)
	}
	return o.err
}

func (o *object) indexMember(dec *decoder) error {
	if len(o.names) == maxItems {
		return errTooMany
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	m := &member{name: token.String()}
	if o.gaps.hide(m.name) {
		o.partial = true
		return dec.SkipValue()
	}
	folded := fold(m.name)
	m.ambiguous = o.members[folded] != nil
	o.members[folded] = m
	o.names = append(o.names, types.String(m.name))
	m.raw, err = skip(dec, o.raw)
	return err
}

// lookUp returns the member called key, or nil if there is none to be seen.
func (o *object) lookUp(key ref.Val) (*member, error) {
	name, ok := key.(types.String)
	if !ok {
		return nil, errors.New("an object's keys are strings")
	}
	if err := o.index(); err != nil {
		return nil, err
	}
	m := o.members[fold(string(name))]
	if m != nil && (m.ambiguous || m.name != string(name)) {
		return nil, errors.New("the name is there in another case")
	}
	return m, nil
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	m, err := o.lookUp(key)
	if err != nil {
		return types.WrapErr(err), true
	}
	if m == nil && o.partial {
		return o.gaps.unknown(), true
	}
	if m == nil {
		return nil, false
	}
	if m.value == nil {
		dec := newDecoder(m.raw)
		defer dec.release()
		if m.value, err = readValue(dec, m.raw, new(maxItems), o.gaps); err != nil {
			m.value = types.WrapErr(err)
		}
	}
	return m.value, true
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key")
}

func (o *object) Contains(key ref.Val) ref.Val {
	m, err := o.lookUp(key)
	if err != nil {
		return types.WrapErr(err)
	}
	if m == nil && o.partial {
		return o.gaps.unknown()
	}
	return types.Bool(m != nil)
}

func (o *object) Size() ref.Val {
	if err := o.index(); err != nil {
		return types.WrapErr(err)
	}
	if o.partial {
		return o.gaps.unknown()
	}
	return types.Int(len(o.names))
}

// Iterator has no way to fail, so it panics; CEL turns that into an error of
// the whole condition.
func (o *object) Iterator() traits.Iterator {
	if _, known := o.Size().(types.Int); !known {
		panic("the object's names cannot be listed")
	}
	return types.NewRefValList(types.DefaultTypeAdapter, o.names).Iterator()
}

func (o *object) Equal(other ref.Val) ref.Val { return strictEquals(o, other) }
func (o *object) Type() ref.Type              { return types.MapType }
func (o *object) Value() any                  { return o }

func (o *object) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return types.MapType
	}
	return types.NewErr("an object cannot be converted")
}

func (o *object) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("an object cannot be converted")
}
