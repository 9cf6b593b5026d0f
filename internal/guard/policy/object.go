package policy

import (
	"errors"
	"reflect"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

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
