package sensitive

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// likeness is how much a word looks like a password or a key.
type likeness uint8

const (
	unlike   likeness = iota
	possible          // hunter2: a secret after "password"
	likely            // Plum-4471: one wherever a secret may stand
	certain           // Tr0ub4dor&3: one anywhere
)

func likenessOf(word []byte) likeness {
	const shortest, shortestLikely, shortestRandom = 5, 8, 16
	has := charsOf(word)
	if has&alnum == digit && len(word) > len("0000-0000-0000-0000") && isGrouped(word) {
		return certain // a recovery key
	}
	if len(word) < shortest || has&letter == 0 || has&space != 0 || isReference(word) || isLocation(word) {
		return unlike
	}
	symbol := bytes.ContainsAny(word[1:], "!#$%^&*@")
	mixed := has&letter == letter
	switch {
	case mixed && len(word) >= shortestRandom && bytes.Count(word, []byte("$")) >= 3 && !bytes.ContainsAny(word, "{("): // crypt's hashes
		return certain
	case has&(lower|digit) == digit && isGrouped(word):
		return likely
	case has&digit == 0 && !symbol && bytes.Count(word, []byte("-")) < 2 && (len(word) < shortestRandom || !mixed || !isRandom(word)):
		return unlike
	case len(word) < shortestLikely, is(word, 0, joiner), isIdentifier(word), bytes.ContainsAny(word, `()[]{}<>,;:"'\|`):
		return possible
	case mixed && has&digit != 0 && symbol && !bytes.ContainsAny(word, "/=.") && !isNumbered(word):
		return certain
	case mixed && (has&digit != 0 || symbol), symbol && has&digit != 0, len(word) >= shortestRandom && all(word, alnum) && (all(word, hex) || isRandom(word)):
		return likely
	}
	return possible
}

// isGrouped is true of a licence key: four or more groups of one size.
func isGrouped(word []byte) bool {
	size := skip(word, 0, alnum)
	groups := bytes.Count(word, []byte("-")) + 1
	return size >= 4 && groups >= 4 && len(word) == groups*(size+1)-1
}

// isPassword judges a word with nothing around it to go by. Beside the certain
// ones and bare keys it knows Otter-qwz881: a capitalised word, a sign, and a number.
func isPassword(word []byte) bool {
	like := likenessOf(word)
	if like != likely {
		return like == certain
	}
	if isBareKey(word) {
		return true
	}
	number := skipBack(word, len(word), digit, len(word))
	return is(word, 0, upper) && is(word, 1, lower) && bytes.Count(word, []byte("-")) == 1 && len(word)-number >= 3 && !isDay(word[number:]) &&
		all(word, identifier) && hasUnknownWord(word)
}

// isBareKey is true of random text with no prefix to say that it is an id.
func isBareKey(word []byte) bool {
	const shortest, ksuidSize = 20, 27
	word = bytes.TrimRight(word, "=")
	return len(word) >= shortest && charsOf(word)&alnum == alnum && all(word, alnum) && !all(word, hex) && !hasAt(word, 0, "0x") &&
		(len(word) != ksuidSize || !is(word, 0, digit)) && !readsAsWords(word)
}

// encodedText finds text in padded base64, which may hide anything.
func (f *Finder) encodedText() {
	const shortest, longest = 12, 128 // a longer one is an opaque run
	text := f.text
	for i := until(text, 0, assigns); i < len(text) && f.under != Identifier; i = until(text, i+1, assigns) {
		if text[i] != '=' || is(text, i+1, token) {
			continue
		}
		start := skipBack(text, skipBack(text, i, assigns, 1), alnum, longest)
		if size := i + 1 - start; size < shortest || size%4 != 0 {
			continue
		}
		plain, err := base64.StdEncoding.AppendDecode(nil, text[start:i+1])
		if err == nil && !bytes.ContainsFunc(plain, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }) {
			f.add(start, i+1, Secret)
		}
	}
}

// isNumbered is true of Shop#482 and Sheet1!A1.
func isNumbered(word []byte) bool {
	number := skipBack(word, len(word), digit, len(word))
	column := skipBack(word, number, upper, 2)
	return number < len(word) && (at(word, number-1) == '#' && charsOf(word[:number])&digit == 0 || column < number && at(word, column-1) == '!')
}

// isIdentifier is true of cus_Nffr3e, a UUID, a time, pkg@1.2 and report-v2.pdf.
func isIdentifier(word []byte) bool {
	prefix := skip(word, 0, lower)
	dot := bytes.LastIndexByte(word, '.')
	return prefix >= 2 && prefix <= 8 && at(word, prefix) == '_' && all(word[prefix+1:], alnum) && len(word) > prefix+10 ||
		len(word) == 36 && word[8] == '-' && word[13] == '-' || skip(word, 0, digit) >= 4 && all(word, digit|joiner|upper|encoded) ||
		dot > 0 && len(word)-dot <= 5 && (is(word, dot+1, lower) && all(word[dot+1:], lower|digit) || is(word, dot-1, digit) && is(word, dot+1, digit))
}

// isLocation is true of a URL, an ARN and a path, and not of base64 with a slash.
func isLocation(word []byte) bool {
	if bytes.Contains(word, []byte("://")) || hasAt(word, 0, "arn:") || hasAt(word, 1, `:\`) {
		return true
	}
	if bytes.IndexByte(word, '/') < 0 || bytes.ContainsAny(word, "!#$%^&+") {
		return false
	}
	for piece := range bytes.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune("/.-_:", r) }) {
		if len(piece) > 2 && all(piece[1:], lower) && readsAsWords(piece) {
			return true
		}
	}
	return false
}

// isReference is true of what only stands for a value: $TOKEN, ${a}, {{ a }}, <key>.
func isReference(value []byte) bool {
	last := at(value, len(value)-1)
	switch at(value, 0) {
	case '$':
		return at(value, 1) == '{' || at(value, 1) == '(' || is(value, 1, upper) && all(value[1:], upper|digit|joiner) || hasAt(value, 1, "env:") ||
			all(value[1:], lower|joiner) && (len(value) < 4 || !hasUnknownWord(value))
	case '<':
		return last == '>'
	case '%':
		return last == '%' && all(value[1:max(1, len(value)-1)], upper|joiner)
	}
	return hasAt(value, 0, "{{")
}

// LooksSecret judges a whole value whose meaning nothing states.
func LooksSecret(value []byte) bool {
	switch likenessOf(value) {
	case certain:
		return true
	case likely:
		known, unknown := countWords(value)
		if bytes.ContainsAny(value, "!#$%^&*@") {
			return !isNumbered(value) || at(value, skipBack(value, len(value), digit, len(value))-1) == '#'
		}
		// One word and a number is how people make passwords.
		return unknown > 0 && known < 2*unknown || known == 0 || isScrambled(value) || known == 1 && bytes.IndexByte(value, '_') < 0 && is(value, len(value)-3, digit)
	}
	return false
}

// isScrambled is true of Falcon91nLCk, in which random letters follow a word.
func isScrambled(word []byte) bool {
	return charsOf(word)&alnum == alnum && all(word, alnum) && !is(word, len(word)-1, digit) && isRandom(word)
}

// mayBePassword judges a word that stands where a password well may.
func mayBePassword(word []byte) bool {
	return likenessOf(word) != unlike && !isIdentifier(word) && !isEndpoint(word)
}
