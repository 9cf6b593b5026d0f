package sensitive

import (
	"bytes"
	"strings"
)

// In a URL's query or as a flag these name a secret too.
var secretParameters = setOf(`key sig sas code appid ticket sid`)

// After "token:" these begin an explanation, not a value.
var explanations = setOf(`a an the is was has have not no none null nil undefined true false must
	should cannot can could does did may too this that it you your please required missing invalid
	expired expected incorrect wrong empty bad unknown unable failed error denied revoked malformed
	mismatch field value string token signature permission access unauthorized connection context
	ok closed enabled disabled`)

// In an Authorization header one of these comes before the credential.
var schemes = setOf(`bearer basic token digest negotiate ntlm oauth apikey api-key key bot ssws`)

// longestRevisited keeps the search linear: a longer value is read only once.
const longestRevisited = 256

// assignments finds values that a key names inside a text: password=x,
// "token": "x", Cookie: x and <secret>x</secret>.
func (f *Finder) assignments() {
	text := f.text
	for i := until(text, 0, assigns); i < len(text); i = until(text, i+1, assigns) {
		a, ok := keyBefore(text, i)
		if !ok {
			continue
		}
		kind := a.kind(text)
		if kind == None {
			f.unnamedSecret(a)
			continue
		}
		start, end := a.value(text)
		value := text[start:end]
		switch {
		case f.mode == exact && !a.assignsLiteral(text, start, end, kind), f.mode == statement && !is(text, start-1, quote) && !inComment(text, i):
			if len(value) < longestRevisited {
				continue // the value may hold another
			}
		case is(text, a.start-1, quote) && !a.quoted && at(text, start-1) == text[a.start-1] && (start == len(text) || is(text, start, space)):
			continue // grep 'TOKEN=' src
		case f.mode == thorough && (isReference(value) || text[i] == '=' && isFile(value)), a.class == Address && isEndpoint(value):
		case string(text[a.start:a.end]) == "--secret" && IsSecretName(value):
		case a.class == Tokens && all(bytes.TrimRight(value, ".,"), digit):
		case a.class.Kind() == None && len(value) < 6 && (all(value, letter) || all(value, digit)): // ?code=404, ?key=name
		case text[i] == ':' && !is(text, start-1, quote) && explanations.has(bytes.TrimRight(value, ".:!")):
		default:
			f.add(start, end, kind)
		}
		i = max(i, end-1)
	}
}

// unnamedSecret finds the value of a variable or a URL's parameter whose name
// says nothing, if it looks like a secret.
func (f *Finder) unnamedSecret(a assignment) {
	const shortestInQuery = 12 // a video's id is shorter
	text, isVariable := f.text, charsOf(f.text[a.start:a.end])&lower == 0
	if f.mode != thorough || text[a.sign] != '=' || a.class != Neutral && a.class != Typed || !isVariable && !a.inQuery(text) {
		return
	}
	start, end := a.value(text[:min(len(text), a.sign+128)])
	if value := text[start:end]; LooksSecret(value) && (isVariable || len(value) >= shortestInQuery && all(value, identifier)) {
		f.add(start, end, Secret)
	}
}

func inComment(text []byte, i int) bool {
	line := text[max(0, i-256):i]
	line = line[bytes.LastIndexByte(line, '\n')+1:]
	return bytes.Contains(line, []byte("--")) || bytes.Contains(line, []byte("/*"))
}

// assignment is a key and the sign after it.
type assignment struct {
	start, end, sign int
	quoted           bool
	class            Class
}

func keyBefore(text []byte, sign int) (assignment, bool) {
	a := assignment{sign: sign, end: skipBack(text, sign, space, 8)}
	a.quoted = is(text, a.end-1, quote)
	if a.quoted || at(text, a.end-1) == ']' || hasAt(text, sign-1, ")=(") { // PostgreSQL: Key (a)=(b)
		a.end--
	}
	if number := skipBack(text, a.end, digit, KeyTail); number < a.end && !is(text, number-1, letter|joiner) || isHour(text, sign) {
		return a, false
	}
	a.start = skipBack(text, a.end, identifier|foreign, KeyTail)
	switch text[sign] {
	case '>':
		if at(text, a.start-1) != '<' {
			return a, false
		}
	case ':':
		if at(text, sign+1) == ':' || hasAt(text, sign, "://") || hasAt(text, a.start-2, "//") || inARN(text, a.start) {
			return a, false
		}
	}
	a.class = Classify(text[a.start:a.end])
	if a.class == Typed && a.end-a.start == len("key") && at(text, a.start-1) == ' ' {
		a.class = Classify(text[skipBack(text, a.start-1, letter, KeyTail):a.end]) // API key: x
	}
	return a, a.start < a.end
}

// inARN is true of the word secret in arn:aws:secretsmanager:…:secret:prod/db.
func inARN(text []byte, i int) bool {
	before := text[max(0, i-96):i]
	return at(text, i-1) == ':' && bytes.Contains(before[bytes.LastIndexByte(before, ' ')+1:], []byte("arn:"))
}

// isHour is true of the first colon in 2026-03-14T09:26.
func isHour(text []byte, colon int) bool {
	return at(text, colon-3) == 'T' && is(text, colon-4, digit) && is(text, colon-1, digit)
}

func (a assignment) inQuery(text []byte) bool {
	return text[a.sign] == '=' && strings.IndexByte("?&#", at(text, a.start-1)) >= 0
}

// kind is stricter about personal keys than about secret ones, because
// "email: is required" and "name=report" are too common to lose.
func (a assignment) kind(text []byte) Kind {
	key := text[a.start:a.end]
	kind := a.class.Kind()
	switch {
	case kind == Secret, a.quoted:
		return kind
	case (a.class == Personal || a.class == Address) && text[a.sign] != ':':
		return kind
	case (a.inQuery(text) || hasAt(key, 0, "--")) && secretParameters.has(bytes.TrimLeft(key, "-")):
		return Secret
	}
	return None
}

func (a assignment) value(text []byte) (start, end int) {
	start = a.sign + 1
	if text[a.sign] == '>' {
		length := bytes.IndexByte(text[start:], '<')
		if length < 0 || at(text, start+length+1) != '/' {
			return valueAt(text, start)
		}
		return start, start + length
	}
	if hasAt(text, a.sign-1, ")=(") {
		return start + 1, start + 1 + max(0, bytes.IndexByte(text[start+1:], ')'))
	}
	if a.inQuery(text) {
		for end = start; end < len(text) && !is(text, end, space|quote) && text[end] != '&'; {
			end++
		}
		return start, end
	}
	if next := at(text, start); (next == '=' || next == '>') && is(text, start+1, space|quote) {
		start++ // :=, == and =>
	}
	for at(text, start) == ' ' || at(text, start) == '\t' {
		start++
	}
	start, end = valueAt(text, start)
	ownScheme := is(text, start, upper) && all(text[start:end], letter|joiner) && hasAt(text, a.end-len("uthorization"), "uthorization") && !explanations.has(text[start:end])
	if at(text, end) == ' ' && (ownScheme || schemes.has(text[start:end])) && !explanations.has(text[end+1:skip(text, end+1, identifier)]) {
		_, end = valueAt(text, end+1)
	}
	if bytes.HasSuffix(bytes.ToLower(text[max(a.start, a.end-6):a.end]), []byte("cookie")) {
		for at(text, end) == ';' {
			_, end = valueAt(text, skip(text, end+1, space))
		}
	}
	return start, end
}

// valueAt returns the value that begins at i: in quotes, in brackets, or bare.
// One that is not closed runs to the end of the text.
func valueAt(text []byte, i int) (start, end int) {
	switch open := at(text, i); {
	case is(text, i, quote):
		for end = i + 1; end < len(text) && text[end] != open; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		return i + 1, min(end, len(text))
	case open == '{' || open == '[' || open == '(' && is(text, i+1, quote):
		depth := 0
		for end = i; end < len(text); end++ {
			switch text[end] {
			case '{', '[', '(':
				depth++
			case '}', ']', ')':
				depth--
				if depth == 0 {
					return i, skip(text, end+1, alnum)
				}
			}
		}
		return i, end
	}
	for end = i; end < len(text) && !endsBareValue(text, end); {
		end++
	}
	return i, end
}

// endsBareValue lets a password hold punctuation, unless that plainly closes
// something or starts the next assignment.
func endsBareValue(text []byte, i int) bool {
	switch text[i] {
	case ' ', '\t', '\r', '\n':
		return true
	case '"', '\'', '`', ')', '}', '\\':
		return !is(text, i+1, alnum)
	case '&', ';', ',':
		next := skip(text, i+1, identifier)
		return i+1 == len(text) || is(text, i+1, space|quote) || next > i+1 && at(text, next) == '='
	}
	return false
}

// IsSecretFlag reports whether the word after arg on a command line is a secret.
func IsSecretFlag(arg []byte) bool {
	if at(arg, 0) != '-' || len(arg) > KeyTail || !all(arg, identifier) || hasAt(arg, 0, "--no-") {
		return false
	}
	return Classify(arg) == Credential || string(arg) == "--key"
}
