package sensitive

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// Judge returns the mark for a whole value of this class, or None if it stays,
// but for what InText finds in it.
func (f *Finder) Judge(value []byte, class Class) Kind {
	switch {
	case len(value) == 0:
		return None
	case class == Address && isEndpoint(value):
		return None
	case (class == Name || class == Party || class == Cell) && f.isPerson(value, class):
		return Private
	case class == Hinted && (mayBePassword(value) || LooksSecret(value) || IsRareWord(value) || isPassphrase(value, ' ')):
		return Secret
	case class == Party && all(value, digit) && (len(value) == 11 || len(value) == 12): // unlike a time in seconds or milliseconds
		return Phone
	case class == Cell && mayBePersonalNumber(value):
		return Private
	case (class == Typed || class == Cell) && LooksSecret(bytes.TrimSpace(value)) && bytes.IndexByte(value, '.') < 0, (class == Typed || class == Cell) && isWeakPassword(value):
		return Secret
	}
	return class.Kind()
}

// mayBePersonalNumber is true of a day long past, and of many digits in groups.
func mayBePersonalNumber(value []byte) bool {
	const lastLikelyBirth, fewestDigits = 2012, 9
	if len(value) == len("2006-01-02") && isDay(value) {
		return decimal(value[:4]) <= lastLikelyBirth
	}
	return all(value, digit|joiner|space) && !all(value, digit) && countDigits(value) >= fewestDigits && countDigits(value) <= 2*fewestDigits
}

// isEndpoint is true of a machine's address: 10.0.0.5:80, db.internal, 0x52ab.
func isEndpoint(value []byte) bool {
	return charsOf(value)&(space|atSign|foreign) == 0 && (bytes.ContainsAny(value, ".:") || hasAt(value, 0, "0x"))
}

// IsHandle is true of checkout-api and node7, which name no person.
func IsHandle(name []byte) bool {
	has := charsOf(name)
	return has&(space|foreign) == 0 && (has&digit != 0 || has&upper == 0 && has&joiner != 0)
}

// IsCaseless is true of words in a script that has spaces and no capitals, in
// which nothing tells a person from a thing.
func IsCaseless(name []byte) bool {
	first, _ := utf8.DecodeRune(name)
	return unicode.IsLetter(first) && !unicode.In(first, unicode.Latin, unicode.Cyrillic, unicode.Greek) && !unspaced(first) && bytes.IndexByte(name, ' ') > 0
}

// IsPath is true of acme/api, and not of an airline's OKONKWO/MARIT.
func IsPath(name []byte) bool {
	return all(name, token) && bytes.IndexByte(name, '/') > 0 && is(name, 0, lower|digit)
}

// EndsInName reports whether the last of a few words is capitalised and not
// ordinary, which is enough where only a person or a firm can stand.
func EndsInName(name []byte) bool {
	last := name[bytes.LastIndexByte(name, ' ')+1:]
	return len(last) > 1 && is(last, 0, upper|foreign) && (charsOf(last)&(lower|foreign) != 0 || bytes.ContainsAny(name, " /")) && traitsOf(bytes.TrimRight(last, ".)"))&organisation == 0 &&
		(traitsOf(last)&ordinary == 0 || traitsOf(last)&(title|ambiguous) != 0)
}

// IsPlainWord is true of a ticker such as USDC, and of a short ordinary word.
func IsPlainWord(value []byte) bool {
	return len(value) >= 3 && len(value) <= 5 && all(value, upper) || len(value) >= 3 && len(value) <= 7 && all(value, lower) &&
		traitsOf(value) == ordinary && Classify(value) == Neutral
}

// IsSecretName is true of prod-db-password, which names a secret and is none.
func IsSecretName(value []byte) bool {
	known, unknown := countWords(value)
	return known > 0 && (unknown == 0 || all(value, lower|joiner) && Classify(value) == Credential) && countDigits(value) <= 2 && (known > 1 || bytes.ContainsAny(value, "-_/")) && all(value, token)
}

// IsParty reports whether a key, a table or a tool's noun stands for people.
func IsParty(name []byte) bool {
	class := Classify(name)
	return class == Party || class == Personal || class == Address
}
