package sensitive

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Class is what a key says about its value.
type Class uint8

// The classes.
const (
	Neutral    Class = iota
	Digest           // hex digests are expected
	Identifier       // random text is an id
	Typed            // nothing states its meaning, so what looks like a secret is one
	Hinted           // the same, but a word of its key speaks of secrets
	Cell             // Typed, and what looks like a person is one
	Party            // a person, or a handle or a firm
	Name             // of a person or of a thing
	Prose            // free text
	Address          // of a person or of a machine
	Personal         // personal data
	Credential       // a secret
	Tokens           // a count if it is a number, otherwise a secret
)

// Kind is the mark for a value of this class, or None if it stays.
func (c Class) Kind() Kind {
	switch c {
	case Credential, Tokens:
		return Secret
	case Prose, Address, Personal:
		return Private
	}
	return None
}

// KeyTail is how much of the end of a key decides its class.
const KeyTail = 64

type sense struct {
	class Class
	form  bool // one of formWords
}

type dictionary struct {
	phrases map[string]sense // without underscores
	endings [256][]ending    // by last byte
}

type ending struct {
	text  string
	class Class
}

var keyDictionary = sync.OnceValue(func() *dictionary {
	d := &dictionary{phrases: map[string]sense{}}
	for _, list := range []struct {
		words, then string
		class       Class
	}{
		{secretKeys, "", Credential}, {keyOwners, "key", Credential}, {codeOwners, "code", Credential},
		{people, "", Party}, {partyKeys, "", Party}, {personalKeys, "", Personal}, {people, "name", Personal}, {nameParts, "name", Personal},
		{nameKeys, "", Name}, {addressKeys, "", Address}, {proseKeys, "", Prose}, {typedKeys, "", Typed}, {identifierKeys, "", Identifier},
		{countKeys, "", Tokens}, {digestKeys, "", Digest}, {harmlessKeys, "", Neutral},
	} {
		for word := range strings.FieldsSeq(list.words) {
			d.phrases[strings.ReplaceAll(word, "_", "")+list.then] = sense{class: list.class}
		}
	}
	for word := range strings.FieldsSeq(formWords) {
		d.phrases[word] = sense{class: d.phrases[word].class, form: true}
	}
	for class, words := range map[Class]string{Credential: secretEndings, Personal: personalEndings} {
		for word := range strings.FieldsSeq(words) {
			last := word[len(word)-1]
			d.endings[last] = append(d.endings[last], ending{word, class})
		}
	}
	return d
})

// Classify says what a key names. The end of the key decides.
func Classify(key []byte) Class {
	var buf [2 * KeyTail]byte
	name := Snake(buf[:0], key[max(0, len(key)-KeyTail):])
	d := keyDictionary()
	name, last := d.lookup(name)
	for m := last; m.form; {
		name, m = d.lookup(name[:max(0, bytes.LastIndexByte(name, '_'))])
		if m.class == Credential || m.class == Personal || m.class == Address || m.class == Name {
			return m.class
		}
	}
	return last.class
}

// lookup finds the longest phrase at the end of a name in snake case. It
// returns the name without a number at its end, as in address_2.
func (d *dictionary) lookup(name []byte) ([]byte, sense) {
	name = name[:skipBack(name, len(name), digit|joiner, len(name))]
	if len(name) == 0 {
		return name, sense{}
	}
	if string(name) == "name" || string(name) == "names" || len(name) == len("p_name") && hasAt(name, 1, "_name") { // p is a query's alias
		return name, sense{class: Name}
	}
	const mostWords = 3
	var buf [2 * KeyTail]byte
	joined, starts := buf[:0], [mostWords]int{}
	for _, c := range name {
		if c == '_' {
			starts = [mostWords]int{starts[1], starts[2], len(joined)}
		} else {
			joined = append(joined, c)
		}
	}
	for i, start := range starts {
		if i > 0 && start == starts[i-1] {
			continue
		}
		for _, plural := range [...]string{"", "s", "es"} {
			if end := len(joined) - len(plural); end > start && hasAt(joined, end, plural) {
				if m, ok := d.phrases[string(joined[start:end])]; ok {
					return name, m
				}
			}
		}
	}
	word := joined[starts[mostWords-1]:]
	for _, e := range d.endings[name[len(name)-1]] {
		if hasAt(word, len(word)-len(e.text), e.text) {
			return name, sense{class: e.class}
		}
	}
	return name, sense{}
}

// IsQuestion reports whether a key asks for a yes or no, as has_password does.
func IsQuestion(key []byte) bool {
	var buf [2 * KeyTail]byte
	first, _, more := bytes.Cut(Snake(buf[:0], key[:min(len(key), KeyTail)]), []byte("_"))
	return more && questionWords.has(first)
}

// Snake appends the words of a name in lower case, joined by underscores:
// "X-APIKey" gives "x_api_key" and "userIDs" gives "user_ids".
func Snake(dst, name []byte) []byte {
	begin, apart := len(dst), false
	for i := 0; i < len(name); {
		if !apart && is(name, i, lower) { // most of most names
			dst = append(dst, name[i])
			i++
			continue
		}
		r, size := rune(toLower(name[i])), 1
		inWord := is(name, i, alnum)
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(name[i:])
			r, inWord = unicode.ToLower(r), unicode.In(r, unicode.L, unicode.M, unicode.N)
		}
		if inWord {
			if (apart || startsCamelWord(name, i)) && len(dst) > begin {
				dst = append(dst, '_')
			}
			dst = utf8.AppendRune(dst, r)
		}
		apart = !inWord
		i += size
	}
	return dst
}

func startsCamelWord(name []byte, i int) bool {
	if !is(name, i, upper) {
		return false
	}
	if !is(name, i-1, upper) {
		return !is(name, i-1, digit) || is(name, i+1, lower) || is(name, i-2, letter)
	}
	pluralOfCapitals := at(name, i+1) == 's' && !is(name, i+2, lower)
	return is(name, i+1, lower) && !pluralOfCapitals
}
