package definition

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/wire"
)

// Change is one value that differs between two definitions. It is the server's
// own text, and so not yet safe to show.
type Change struct {
	Path string         `json:"path"`         // such as inputSchema.properties.to
	Old  jsontext.Value `json:"old,omitzero"` // nil if it was added
	New  jsontext.Value `json:"new,omitzero"` // nil if it was removed
}

var (
	errNoLatest = errors.New("the new definition was not kept, so read it in your client")
	errNoPinned = errors.New("only a hash of the earlier definition was kept, so this is all of the new one")
)

// Compare lists the changes from one sealed definition to another. If the first
// cannot be read, the error comes with all of the second.
func (s *Sealer) Compare(pinned, latest string) ([]Change, error) {
	before, after := s.open(pinned), s.open(latest)
	switch {
	case after == nil:
		return nil, errNoLatest
	case before == nil:
		return compare("", []byte("{}"), after), errNoPinned
	}
	return compare("", before, after), nil
}

func compare(path string, before, after []byte) (changes []Change) {
	if bytes.Equal(before, after) {
		return nil
	}
	was, is := members(before), members(after)
	if was == nil || is == nil {
		return []Change{{Path: strings.TrimPrefix(path, "."), Old: strict(before), New: strict(after)}}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		step := name
		if name == "" || strings.ContainsAny(name, `.: "`) {
			step = strconv.Quote(name)
		}
		changes = append(changes, compare(path+"."+step, was[name], is[name])...)
	}
	return changes
}

// members is nil unless value is an object in which no key hides another.
func members(value []byte) map[string][]byte {
	if !wire.IsObject(value) {
		return nil
	}
	all := map[string][]byte{}
	for name, member := range wire.Members(value) {
		if all[string(name)] != nil {
			return nil
		}
		all[string(name)] = member
	}
	return all
}

// strict quotes a value with a repeated key, which an encoder would refuse.
func strict(value jsontext.Value) jsontext.Value {
	if value == nil || value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return value
	}
	return wire.Quote(string(value))
}
