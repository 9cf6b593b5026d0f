package redact

import (
	"bytes"
	"slices"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// reader is a cursor that knows what keys mean, alone and beside each other.
type reader struct {
	jsonscan.Cursor
	finder    sensitive.Finder
	keys      keyCache
	arena     []byte            // decoded text that must last until the call is done
	tool      toolFacts         // kept from call to call, while the tool is the same
	ofSecrets bool              // the arguments say that the resource is a secret
	columns   []sensitive.Class // for the list that is about to be read
}

// object is what is known of the object being read.
type object struct {
	start  int // of its brace
	about  subject
	parent sensitive.Class // of the key above it

	// The rest is known once it is examined.
	examined bool
	isSecret bool            // a Kubernetes Secret
	label    sensitive.Class // of the name that goes with its value
	columns  int             // where the list of its columns starts
	sql      []byte          // still escaped, as is the next
	command  []byte
}

// explain returns the facts of a key of o, with the cursor at its value. The
// rest of o, the keys above it and the tool's name can change its class.
func (r *reader) explain(o *object, key []byte) keyFacts {
	facts := r.keys.facts(key, &r.finder)
	first := r.Peek()
	switch {
	case facts.card && isDigit(first):
		if ahead := r.Cursor; sensitive.IsCard(ahead.Literal()) {
			facts.class = sensitive.Personal
		}
	case o.parent == sensitive.Name && facts.namePart:
		facts.class = sensitive.Personal
	case facts.class == sensitive.Name && first == '"':
		facts.class = r.classOfName(o, facts.rank == rankName)
	case facts.role == roleSearch && first == '"' && r.tool.read().about == people:
		facts.class = sensitive.Name
	case facts.role == roleFullName && first == '"':
		if ahead := r.Cursor; sensitive.IsPath(ahead.Str()) {
			facts.class = sensitive.Neutral
		}
	case facts.role == roleMail && r.atObjects():
		facts.class = sensitive.Neutral
	case facts.role == roleDossier && first == '{', facts.insured && r.tool.read().health:
		facts.class = sensitive.Personal
	case facts.role == roleVague && first == '"':
		if ahead := r.Cursor; sensitive.IsPlainWord(ahead.Str()) {
			facts.class = sensitive.Neutral
		}
	case facts.role == roleSecret && first == '"':
		if ahead := r.Cursor; r.holdsSecrets() && sensitive.IsSecretName(ahead.Str()) {
			facts.class = sensitive.Neutral
		}
	case first == '[' && facts.role.mayHoldRows():
		facts.grid = r.findColumns(o, facts.role)
		if facts.grid == gridTable || facts.grid == gridRow || facts.role != roleValue {
			break
		}
		fallthrough
	case facts.role == roleValue:
		r.examine(o)
		if r.holdsSecrets() {
			o.label = sensitive.Credential
		}
		if o.label != sensitive.Neutral && facts.class.Kind() == sensitive.None {
			facts.class, facts.grid = o.label, gridNone
		}
	case facts.role == roleData:
		r.examine(o)
		if o.isSecret {
			facts.class, facts.veil = sensitive.Credential, veilValues
		} else if r.holdsSecrets() {
			facts.class, facts.veil = sensitive.Credential, veilMost
		}
	case facts.role == roleCode && facts.class == sensitive.Typed:
		if ahead := r.Cursor; (r.tool.read().signsIn || r.speaksOfLocks(o)) && !isCode(bytes.Trim(ahead.Raw(), `"`)) {
			facts.class = sensitive.Credential
		}
	}
	return facts
}

func (r *reader) holdsSecrets() bool { return r.ofSecrets || r.tool.read().secrets }

// speaksOfLocks is true of a general tool's call to lock.back_door or to an alarm.
func (r *reader) speaksOfLocks(o *object) bool {
	near := r.Src[max(0, o.start-textMargin):min(len(r.Src), r.Pos+textMargin)]
	return bytes.Contains(near, []byte(`"alarm_`)) || bytes.Contains(near, []byte(`"lock.`)) || bytes.Contains(near, []byte(`unlock"`))
}

// classOfName says whose name the string at the cursor is. bare is true under
// "name", and false under a key such as "username", where a handle is expected.
func (r *reader) classOfName(o *object, bare bool) sensitive.Class {
	ahead := r.Cursor
	name, _ := unescape(&r.arena, ahead.Str(), textMargin)
	if sensitive.IsHandle(name) {
		return sensitive.Neutral
	}
	r.examine(o)
	about := o.about
	if about == anything {
		about = r.tool.read().about
	}
	if (about != things || sensitive.IsCaseless(name)) && r.finder.Judge(name, sensitive.Name) != sensitive.None || about == people && (sensitive.EndsInName(name) || bare && sensitive.IsRareWord(name)) {
		return sensitive.Personal
	}
	return sensitive.Neutral
}

// examine looks through o once, since what explains a value may come after it.
func (r *reader) examine(o *object) {
	if o.examined {
		return
	}
	o.examined = true
	c := jsonscan.Cursor{Src: r.Src[:min(len(r.Src), o.start+objectWindow)], Pos: o.start}
	for n := 0; n < maxKeys && c.More(n, '}'); n++ {
		key, _ := unescape(&r.arena, c.Key(), sensitive.KeyTail)
		facts, first := r.keys.facts(key, &r.finder), c.Peek()
		switch {
		case facts.contact:
			o.about = people
		case facts.role == roleValue && o.about == anything:
			o.about = things
		case facts.role == roleColumns && (first == '[' || first == '{'):
			o.columns = c.Pos
		case facts.hidden && first == 't':
			o.label = sensitive.Credential
		}
		if first != '"' {
			c.Skip()
			continue
		}
		switch raw := c.Str(); {
		case facts.holds.Of(raw) == meaning.SQL:
			o.sql = raw
		case facts.holds == meaning.Shell:
			o.command = raw
		case facts.labels || facts.rank == rankKind:
			text, _ := unescape(&r.arena, raw, textMargin)
			class := sensitive.ClassifyLabel(text)
			if class != sensitive.Typed {
				o.label = max(o.label, class)
			}
			if facts.rank == rankKind || string(key) == "type" {
				o.isSecret = o.isSecret || bytes.EqualFold(singular(text), []byte("secret"))
				r.ofSecrets = r.ofSecrets || o.isSecret && string(key) != "kind" && string(key) != "type"
				if class == sensitive.Party {
					o.about = people
				}
			}
		}
	}
}

// firstObject returns a cursor at the value, or at the first item if it is a list.
func (r *reader) firstObject() jsonscan.Cursor {
	c := r.Cursor
	if c.Peek() == '[' {
		c.More(0, ']')
	}
	return c
}

func (r *reader) atObjects() bool {
	c := r.firstObject()
	return c.Peek() == '{'
}

// hasPlainKey reports whether the object at the cursor, or the first in the
// list there, describes something as well as holding it.
func (r *reader) hasPlainKey() bool {
	c := r.firstObject()
	if c.Peek() != '{' {
		return false
	}
	c.Src = c.Src[:min(len(c.Src), c.Pos+objectWindow)]
	for n := 0; n < maxKeys && c.More(n, '}'); n++ {
		if key := c.Key(); len(key) <= sensitive.KeyTail && r.keys.facts(key, &r.finder).plain {
			return true
		}
		c.Skip()
	}
	return false
}

// subject is what a list, an object or a tool is about.
type subject uint8

const (
	anything subject = iota
	things
	people
)

// Beside wrappers, these say nothing of what they hold.
var vagueNouns = []string{
	"detail", "attribute", "property", "field", "node", "edge", "info", "update", "set", "document", "change", "entity", "query",
	"sql", "search", "hit", "source", "json", "variable", "match", "body", "api", "output",
}

// subjectOf takes a name in snake case.
func subjectOf(name []byte) subject {
	last := string(singular(name[bytes.LastIndexByte(name, '_')+1:]))
	switch {
	case sensitive.IsParty(name):
		return people
	case last == "" || slices.Contains(wrappers, last) || slices.Contains(vagueNouns, last):
		return anything
	}
	return things
}

// toolFacts is what a tool's name says, which is read on first need.
type toolFacts struct {
	name    string
	known   bool
	about   subject
	secrets bool // its values are secrets, as in put_secret
	health  bool
	commits bool // forty hex digits are a commit, as in git_diff
	signsIn bool // its code is one, as in verify_otp
}

func (t *toolFacts) read() *toolFacts {
	if t.known {
		return t
	}
	var buf snakeBuffer
	name := sensitive.Snake(buf[:0], []byte(t.name[max(0, len(t.name)-sensitive.KeyTail):]))
	books := false // something in the name of a person
	for word := range bytes.SplitSeq(name, []byte("_")) {
		switch string(singular(word)) {
		case "secret", "password", "credential", "vault", "keychain", "cookie", "apikey":
			t.secrets = true
		case "otp", "totp", "mfa", "2fa", "verify", "verification", "login", "signin", "auth", "oauth", "authenticate", "factor", "lock", "unlock", "alarm", "confirm":
			t.signsIn = true
		case "git", "commit", "diff", "branch", "tag", "revert", "merge", "compare", "deploy", "deployment", "rollback", "release", "build", "pipeline":
			t.commits = true
		case "claim", "insurance", "eligibility", "coverage", "patient", "authorization":
			t.health = true
		case "book", "booking", "reserve", "reservation", "rsvp", "appointment", "signup":
			books = true
		}
	}
	t.known, t.secrets = true, t.secrets || bytes.HasSuffix(name, []byte("_token")) || bytes.HasSuffix(name, []byte("_api_key"))
	if !books {
		t.about = subjectOf(noun(name))
	}
	return t
}
