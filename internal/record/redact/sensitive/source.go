package sensitive

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// InSource returns only the spans that are beyond doubt, for text that its
// reader may write back to a file. Code, references and placeholders stay.
func (f *Finder) InSource(text []byte, under Class) []Span { return f.find(text, under, exact) }

// These stand where a password would, in a schema, a form or an example.
var standIns = setOf(`string str text hidden optional number boolean bool any object bytes char varchar changeme change example
	redacted todo latest next env input dummy placeholder hashed encrypted`)

// notation is what code assigns to a token, a signature or a pin: the name of a
// scheme or a type, a colour, a function's signature, a regular expression, a chip's pin.
var notation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?i:(scram-|hmac-?|rsa-)?(sha|md|hs|rs|es|ed|aes|oauth|base|utf|u?int|bytes|argon)-?(1|2|2id|5|8|16|32|64|128|256|384|512|25519))` +
		`|#([0-9a-f]{6}|[0-9A-F]{6})|[a-z]\w*\(([a-z\d]+, ?)+[a-z\d]+\)|/\^.*/[a-z]?|P[A-K]\d\d?)$`)
})

// IsPlaceholder reports whether a string under a secret's key is no secret: a
// reference, a version, a path, a message or a name. With weak, one ordinary
// word counts as a secret, as it does under "password" and not under "token".
func IsPlaceholder(value []byte, weak bool) bool {
	has := charsOf(value)
	if has&alnum == 0 || isReference(value) || isTemplate(value) || isVersion(value) || isLocation(value) && has&atSign == 0 || isElided(value) {
		return true
	}
	if len(value) <= KeyTail && notation().Match(value) && (value[0] != '#' || !weak) {
		return true
	}
	if scheme := until(value, 0, space); scheme < len(value) && schemes.has(value[:scheme]) {
		return IsPlaceholder(value[scheme+1:], false)
	}
	known, unknown := countWords(value)
	switch {
	case has&lower == 0 && bytes.Count(value, []byte("_")) > 1, hasAt(value, 0, "0x") && len(value) <= 18, bytes.Contains(value, []byte("a-z")):
		return true // a constant, or a pattern
	case !weak && has&joiner != 0 && known+unknown > 1 && known >= unknown && countDigits(value) <= 3 && all(value, identifier):
		return true // x-ec2-metadata-token
	case has&space != 0 && has&assigns == 0:
		return !weak || is(value, 0, upper|foreign) && has&digit == 0 || known > unknown
	case has&digit != 0:
		return unknown == 0 && known > 1 && countDigits(value) <= 2 || !weak && len(value) < 6 && has&letter != 0
	case all(value, letter) && known+unknown <= 1 && len(value) < 16:
		return !weak || explanations.has(value) || standIns.has(value) || Classify(value) != Neutral
	}
	return unknown == 0 || ClassifyLabel(value) == Credential || !weak && likenessOf(value) == unlike
}

// IsCaption reports whether a string under a personal key is no one's data, but
// a reference, a type or the caption of a field.
func IsCaption(value []byte) bool {
	has := charsOf(value)
	return has&(alnum|foreign) == 0 || isReference(value) || isTemplate(value) || isVersion(value) && bytes.Count(value, []byte(".")) == 2 && !is(value, 0, digit) ||
		standIns.has(value) || has&(digit|atSign) == 0 && len(value) <= KeyTail && ClassifyLabel(value) >= Name
}

func isTemplate(value []byte) bool {
	for _, sign := range [...]string{"${", "{{", "$(", "#{", "%s", "%v", "%(", "<%"} {
		if bytes.Contains(value, []byte(sign)) {
			return true
		}
	}
	return value[0] == '{' && value[len(value)-1] == '}' || value[0] == '$' && all(value[1:], letter|joiner) || (value[0] == '#' || value[0] == '.') && all(value[1:], letter|joiner)
}

// isVersion is true of ^0.7.2, >=1.2 and workspace:*, and of a pattern.
func isVersion(value []byte) bool {
	rest := bytes.TrimLeft(value, "^~<>=v ")
	major := skip(rest, 0, digit)
	return major > 0 && major <= 4 && (at(rest, major) == '.' && (is(rest, major+1, digit) || len(rest) == major+2) || major == len(rest) && major < len(value)) ||
		hasAt(value, 0, "workspace:") || hasAt(value, 0, "npm:") || hasAt(value, 0, "github:") || hasAt(value, 0, "catalog:") || hasAt(value, 0, "^(") || hasAt(value, 0, "^[")
}

// isElided is true of sk-xxxxxxxx, your-key-here and a mark of ours.
func isElided(value []byte) bool {
	lowered := bytes.ToLower(value)
	for _, sign := range [...]string{"xxxx", "****", "...", "your_", "your-", "example", "[secret]", "[redacted]"} {
		if bytes.Contains(lowered, []byte(sign)) {
			return true
		}
	}
	return false
}

// TakesWeakSecret reports whether a key is one under which even "admin" is a secret.
func TakesWeakSecret(key []byte) bool {
	var buf [2 * KeyTail]byte
	name := Snake(buf[:0], key[max(0, len(key)-KeyTail):])
	last := name[bytes.LastIndexByte(name, '_')+1:]
	return announcements()[string(last)] == aPassword && string(name) != "pass" || bytes.HasSuffix(name, []byte("password")) || string(last) == "secret"
}

// assignsLiteral tells password=hunter2 from token = lexer.next().
func (a assignment) assignsLiteral(text []byte, start, end int, kind Kind) bool {
	key, value := text[a.start:a.end], text[start:end]
	if len(value) == 0 {
		return false
	}
	weak := kind == Secret && TakesWeakSecret(key)
	if is(text, start-1, quote) {
		compares := text[a.sign] == '=' && (at(text, a.sign+1) == '=' || strings.IndexByte("=!", at(text, a.sign-1)) >= 0)
		closed := at(text, end) == text[start-1] && bytes.IndexByte(value, '\n') < 0
		inString := is(text, a.start-1, quote) && !a.quoted && text[a.start-1] == text[start-1] || is(value, 0, space) // "token=" + x + "&"
		if kind != Secret {
			if a.class == Prose || value[0] == '$' && is(value, 1, letter) { // "$dir/$name"
				return false
			}
			known, unknown := countWords(value)
			return closed && !inString && !isTemplate(value) && (unknown > known || charsOf(value)&digit != 0)
		}
		joined, tiny := hasAt(text, end+1, " +"), len(value) <= 2 && !weak // jsonwebtoken = "9"
		return closed && !inString && !joined && !tiny && !IsPlaceholder(value, weak && !compares)
	}
	if kind != Secret || bytes.ContainsAny(value, "([{<") || IsPlaceholder(value, weak) {
		return false
	}
	if a.class != Credential && !LooksSecret(value) || all(value, digit) && len(value) < 4 && !bytes.EqualFold(key, []byte("pin")) {
		return false
	}
	tight := text[a.sign] == '=' && a.end == a.sign && start == a.sign+1
	before := at(text, skipBack(text, a.start, token, KeyTail)-1)
	if text[a.sign] == '>' || tight && (a.inQuery(text) || charsOf(key)&lower == 0 || hasAt(key, 0, "--") || before == 0 || before == '\n' || before == ';') {
		return !isExpression(value) || !bytes.ContainsAny(value, "._") // a setting, or a shell's variable
	}
	if all(value, digit) {
		return weak && (tight || len(value) > 3)
	}
	endsLine := end == lineEnd(text, end) || hasAt(text, end, " #")
	if isExpression(bytes.TrimRight(value, ",;:?!")) {
		// Only YAML has a bare word that is no variable or type.
		known, _ := countWords(value)
		return text[a.sign] == ':' && weak && endsLine && all(value, lower|digit) && len(value) > 5 && (known == 0 || charsOf(value)&digit != 0) ||
			LooksSecret(value) && countDigits(value) > 2 && bytes.IndexByte(value, '.') < 0
	}
	return (weak && likenessOf(value) != unlike || LooksSecret(value)) && !bytes.Contains(value, []byte("->")) && !bytes.Contains(value, []byte("::"))
}

// isExpression is true of a variable, a field or a type, and not of random text.
func isExpression(value []byte) bool {
	value = bytes.TrimLeft(value, "$&*@:!")
	for piece := range bytes.FieldsFuncSeq(value, func(r rune) bool { return r == '.' || r == '_' || r == '?' }) {
		if !all(piece, alnum) || len(piece) >= 16 && !readsAsWords(piece) {
			return false
		}
	}
	return !is(value, 0, digit)
}
