package redact

import (
	"bytes"
	"hash/maphash"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// role is what a key means to us, apart from whether its value is sensitive.
type role uint8

const (
	roleNone  role = iota
	roleID         // id, order_id, orderIds
	roleLabel      // names the value beside it
	roleValue      // is named by the label beside it
	roleCode       // a failed tool's code
	roleError      // the same, if there is no better
)

var roles = map[string]role{
	"name": roleLabel, "key": roleLabel, "header": roleLabel, "field": roleLabel, "label": roleLabel,
	"param": roleLabel, "parameter_key": roleLabel, "parameter_name": roleLabel, "field_name": roleLabel,
	"header_name": roleLabel, "property": roleLabel, "attribute": roleLabel, "column": roleLabel,
	"value": roleValue, "values": roleValue, "val": roleValue, "parameter_value": roleValue,
	"field_value": roleValue, "header_value": roleValue, "new_value": roleValue, "old_value": roleValue,
	"id": roleID, "ids": roleID,
	"code": roleCode, "error_code": roleCode, "error": roleError,
}

// keyFacts is all that follows from a key's text alone.
type keyFacts struct {
	class    sensitive.Class
	role     role
	rank     rank
	holds    meaning.Kind
	question bool // has_password: a yes or no under it is no secret
	card     bool // a number under it may be a card's
	harmless bool // the key itself needs no mask, cut or escape
}

// keyCache remembers the facts of recent keys, since tools use the same few
// again and again.
type keyCache [2048]struct {
	size  uint8
	text  [27]byte
	facts keyFacts
}

var keySeed = maphash.MakeSeed()

func (c *keyCache) facts(key []byte, finder *sensitive.Finder) keyFacts {
	slot := &c[maphash.Bytes(keySeed, key)%uint64(len(c))]
	if len(key) > 0 && string(slot.text[:slot.size]) == string(key) {
		return slot.facts
	}
	facts := factsOf(key, finder)
	if facts.harmless && len(key) <= len(slot.text) {
		slot.size, slot.facts = uint8(copy(slot.text[:], key)), facts
	}
	return facts
}

func factsOf(key []byte, finder *sensitive.Finder) keyFacts {
	facts := keyFacts{class: sensitive.Classify(key), holds: meaning.KindOfKey(key)}
	facts.question = facts.class != sensitive.Neutral && sensitive.IsQuestion(key)
	if len(key) <= sensitive.KeyTail {
		facts.harmless = !bytes.ContainsFunc(key, needsEscape) && len(finder.Find(key, sensitive.Neutral)) == 0
		var buf snakeBuffer
		name := sensitive.Snake(buf[:0], key)
		facts.card = facts.class == sensitive.Neutral && sensitive.NamesCard(name)
		facts.role, facts.rank = roles[string(name)], rankOf(name)
		if bytes.HasSuffix(name, []byte("_id")) || bytes.HasSuffix(name, []byte("_ids")) {
			facts.role = roleID
		}
	}
	return facts
}

type snakeBuffer [2 * sensitive.KeyTail]byte

// removal is the mark for the value under a key of this class, or None if it
// stays. first is the value's first byte.
func (k keyFacts) removal(first byte) sensitive.Kind {
	switch {
	case first == 'n', k.class == sensitive.Tokens && startsNumber(first), k.question && (first == 't' || first == 'f'):
		return sensitive.None
	}
	return k.class.Kind()
}

// listed reports whether key is one of names, in any case and style and in the
// plural too. With atEnd, it is enough that the key ends in those words.
func listed(names []string, key []byte, atEnd bool) bool {
	if len(names) == 0 {
		return false
	}
	var keyBuf, nameBuf snakeBuffer
	words := sensitive.Snake(keyBuf[:0], key)
	for _, name := range names {
		want := sensitive.Snake(nameBuf[:0], []byte(name))
		if name == string(key) || endsInWords(words, want, atEnd) || endsInWords(singular(words), want, atEnd) {
			return true
		}
	}
	return false
}

// endsInWords compares two names in snake case, whatever their underscores.
func endsInWords(words, want []byte, atEnd bool) bool {
	i, j := len(words), len(want)
	for j > 0 {
		switch {
		case want[j-1] == '_':
			j--
		case i > 0 && words[i-1] == '_':
			i--
		case i > 0 && words[i-1] == want[j-1]:
			i, j = i-1, j-1
		default:
			return false
		}
	}
	return len(want) > 0 && (i == 0 || atEnd && words[i-1] == '_')
}

var pluralEndings = [...]struct{ plural, singular string }{
	{"sses", "ss"}, {"tuses", "tus"}, {"ches", "ch"}, {"shes", "sh"}, {"xes", "x"}, {"ovies", "ovie"},
	{"ies", "y"}, {"ss", "ss"}, {"us", "us"}, {"is", "is"}, {"s", ""},
}

// singular returns an English noun in the singular, and leaves word as it is.
func singular(word []byte) []byte {
	for _, e := range pluralEndings {
		if stem := len(word) - len(e.plural); stem > 0 && string(word[stem:]) == e.plural {
			if e.singular == e.plural[:len(e.singular)] {
				return word[:stem+len(e.singular)]
			}
			return append(word[:stem:stem], e.singular...)
		}
	}
	return word
}
