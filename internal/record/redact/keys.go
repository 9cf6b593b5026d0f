package redact

import (
	"bytes"
	"hash/maphash"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// role is what a key means to us, apart from whether its value is sensitive.
type role uint8

const (
	roleNone     role = iota
	roleID            // id, order_id, orderIds
	roleCode          // a failed tool's code
	roleError         // the same, if there is no better
	roleSearch        // a person, if the tool is about people
	roleSecret        // a secret, or the name of one
	roleVague         // a secret, unless it is a plain word: a terminal's session, a coin
	roleFullName      // a person's, unless it is a path: acme/api
	roleMail          // an address, or an object that describes a message
	roleDossier       // an object under it is personal
	roleColumns       // names the cells of the rows beside it
	roleValue         // is named by the label beside it
	roleData          // holds a secret's values, or rows
	roleRows
	roleParameters // of the SQL beside it
)

func (r role) mayHoldRows() bool { return r >= roleValue }

// roleOf takes a key in snake case, and its last word.
func roleOf(name, last string) role {
	switch name {
	case "code", "error_code":
		return roleCode
	case "error":
		return roleError
	case "query", "q", "search", "search_term", "term", "keyword", "keywords", "search_query":
		return roleSearch
	case "session", "token", "auth":
		return roleVague
	case "secret":
		return roleSecret
	case "email", "emails":
		return roleMail
	case "bank", "bank_details", "bank_info", "compensation", "insurance", "direct_deposit", "demographics":
		return roleDossier
	case "columns", "cols", "column_names", "headers", "header", "fields", "schema", "manifest", "column_metadata", "meta":
		return roleColumns
	case "new", "old", "current", "answer", "input", "keys", "default", "value_string", "number":
		return roleValue
	case "data", "string_data", "binary_data", "payload", "plaintext":
		return roleData
	case "rows", "row", "records", "results", "cells", "data_array":
		return roleRows
	case "params", "parameters", "bindings", "binds", "args":
		return roleParameters
	}
	switch last {
	case "id", "ids":
		return roleID
	case "value", "values", "val":
		return roleValue
	}
	if strings.HasSuffix(name, "full_name") {
		return roleFullName
	}
	return roleNone
}

// keyFacts is all that follows from a key's text alone. reader.explain adds
// what follows from its neighbours.
type keyFacts struct {
	class sensitive.Class
	role  role
	rank  rank
	holds meaning.Kind
	about subject
	grid  grid
	veil  veil

	question    bool // has_password: a yes or no under it is no secret
	card        bool // a number under it may be a card's
	harmless    bool // the key itself needs no mask, cut or escape
	labels      bool // it may name the value beside it
	insured     bool // personal, if the tool is about health
	hidden      bool // true under it makes that value a secret
	contact     bool // its object is a person
	proper      bool // it holds the proper name of a thing
	namePart    bool // under name, it is a person's
	plain       bool // it describes, even inside a credential
	locates     bool // it describes inside content
	mayDescribe bool // an object under it is searched for plain keys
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
		facts.harmless = !bytes.ContainsFunc(key, needsEscape) && len(inKey(finder, key)) == 0
		var buf snakeBuffer
		name := sensitive.Snake(buf[:0], key)
		facts.card = facts.class == sensitive.Neutral && sensitive.NamesCard(name)
		facts.describe(string(name))
		switch {
		case facts.class != sensitive.Neutral:
		case !facts.plain && sensitive.ClassifyLabel(key) == sensitive.Credential, bytes.HasSuffix(name, []byte("pass")), bytes.HasSuffix(name, []byte("pw")):
			facts.class = sensitive.Hinted
		case len(key) > 3 && !bytes.ContainsFunc(key, unicode.IsLower), bytes.HasSuffix(name, []byte("key")): // a variable of the environment; networkkey
			facts.class = sensitive.Typed
		}
	}
	return facts
}

// inKey returns what to mask in a key. One with a space may be a person's name.
func inKey(finder *sensitive.Finder, key []byte) []sensitive.Span {
	if bytes.IndexByte(key, ' ') >= 0 {
		return finder.InText(key, sensitive.Neutral)
	}
	return finder.Find(key, sensitive.Neutral)
}

// describe takes the key in snake case.
func (k *keyFacts) describe(name string) {
	last := name[strings.LastIndexByte(name, '_')+1:]
	among := func(word, list string) bool { return word != "" && strings.Contains(list, " "+word+" ") }
	k.role, k.rank, k.about = roleOf(name, last), rankOf([]byte(name)), subjectOf([]byte(name))
	k.labels = among(last, " name key label selector locator header field element placeholder param parameter property attribute column question variable setting ") ||
		among(name, " type document_type id_type target system path title id field_id ")
	k.hidden = among(last, " sensitive secret secure secured masked encrypted concealed ")
	k.contact = k.class == sensitive.Personal && (among(last, " email phone mobile dob birth birthday birthdate ") || among(name, " email_address phone_number birth_date first_name "))
	k.insured = among(name, " member_id member_number group_number condition conditions ")
	k.proper = among(strings.TrimSuffix(name, "_name"), " company organization organisation org brand product drug medication restaurant hotel "+
		"city country region facility school merchant carrier airline font model department service app application ")
	k.namePart = among(name, " first last family given middle full formatted value ")
	k.plain = k.class.Kind() == sensitive.None && (among(name, " name user username ") || among(last, " type kind status state region host port database domain "+
		"namespace path version arn at date time modified created updated expiration expires scope method mode provider enabled format size ")) ||
		k.class == sensitive.Neutral && (last == "name" || last == "secret")
	k.locates = k.class == sensitive.Digest || k.class == sensitive.Identifier || among(last, " key url uri class ")
	k.mayDescribe = k.class == sensitive.Credential || last == "content" || last == "contents" || k.role == roleDossier
}

type snakeBuffer [2 * sensitive.KeyTail]byte

// removal is the mark for the value under a key of this class, or None if it
// stays. first is the value's first byte.
func (k keyFacts) removal(first byte) sensitive.Kind {
	switch {
	case first == 'n', k.class == sensitive.Tokens && startsNumber(first), (first == 't' || first == 'f') && (k.question || k.class != sensitive.Credential):
		return sensitive.None
	case k.class == sensitive.Address && first == '"':
		return sensitive.None // Judge reads it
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
