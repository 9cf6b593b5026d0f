package sensitive

import (
	"bytes"
	"encoding/base64"
)

// After one of these, a word of letters and digits is the secret itself.
var announcers = setOf(`password passwd passphrase token`)

var identifiedBy = []byte("identified by")

// words finds what is known by how a word begins: vendors' keys, IBANs, private
// keys, and the credential after a scheme or a flag.
func (f *Finder) words() {
	text, vendors := f.text, vendorIndex()
	for i := until(text, 0, alnum); i < len(text); {
		end := skip(text, i, alnum)
		found := 0
		if vendors.mayStart(text, i) {
			found = f.vendorKey(vendors, i)
		}
		if found == 0 && at(text, i-1) == '-' && at(text, i-2) == ' ' {
			found = f.programPassword(i)
		}
		switch {
		case found > 0:
		case is(text, i, letter) && (end-i >= 4 && is(text, i+2, digit) || end-i == 2 && is(text, i+1, upper) && is(text, i+3, digit)):
			found = f.iban(i)
		case end-i >= 8 && hasAt(text, i, "IBAN"):
			found = f.iban(i + len("IBAN"))
		case at(text, end) == ' ':
			found = f.afterWord(i, end)
		}
		if found == 0 && end-i >= 8 {
			found = f.shapedKey(i, end)
		}
		i = until(text, max(end, found), alnum)
	}
}

// afterWord finds a secret that the word text[start:end] announces, and
// returns its end, or 0.
func (f *Finder) afterWord(start, end int) int {
	text, word := f.text, f.text[start:end]
	from, to, isKey := 0, 0, false
	switch {
	case string(word) == "BEGIN" && at(text, start-1) == '-':
		// In source code, the header may be only a string to look for.
		if isKey = f.mode != exact || longestRun(text[start:min(len(text), start+200)]) >= opaqueLength; isKey {
			from, to = privateKey(text, start)
		}
	case len(word) == 6 && bytes.EqualFold(word, []byte("bearer")):
		from = skip(text, end, space)
		to = from + len(bytes.TrimRight(text[from:skip(text, from, token)], "."))
		if value := text[from:to]; len(value) < 16 && len(value) > 0 && all(value[1:], lower) {
			return 0 // bearer token, bearer bonds
		}
	case len(word) == 5 && bytes.EqualFold(word, []byte("basic")):
		from = skip(text, end, space)
		to = from + len(bytes.TrimRight(text[from:skip(text, from, token)], "."))
		if !isBasicCredential(text[from:to]) {
			return 0
		}
	case at(text, start-1) == '-':
		from, to = f.afterFlag(skipBack(text, start, identifier, KeyTail), end)
	case hasAt(text, end, " is ") && Classify(word) == Credential:
		from = end + len(" is ")
		if value := text[from:until(text, from, space)]; !is(text, from, quote) && (len(value) < 4 || charsOf(value)&digit == 0) {
			return 0 // the token is 5 minutes old
		}
		from, to = valueAt(text, from)
	case len(word) == 8 && at(text, end+1) == '\'' && bytes.EqualFold(word, []byte("password")),
		len(word) == 2 && (is(text, end+1, quote) || f.mode == statement && !hasAt(text, end, " PASSWORD") && !hasAt(text, end, " RANDOM")) && bytes.EqualFold(text[max(0, end-len(identifiedBy)):end], identifiedBy):
		from, to = valueAt(text, end+1) // SQL
	case len(word) >= 5 && announcers.has(word):
		from, to = valueAt(text[:until(text, end+1, space)], end+1)
		if has := charsOf(text[from:to]); to-from < 7 || has&digit == 0 || has&letter == 0 {
			return 0
		}
	}
	if isKey || f.isLiteral(from, to) {
		f.add(from, to, Secret)
	} else if to-from < longestRevisited {
		return 0
	}
	return to
}

// isLiteral reports whether the value after a word or a flag is there to mask.
func (f *Finder) isLiteral(from, to int) bool {
	value := f.text[from:to]
	if f.mode != exact {
		return f.mode == shapes || !isReference(value) && !isFile(value)
	}
	quoted := is(f.text, from-1, quote)
	return likenessOf(value) != unlike && !IsPlaceholder(value, quoted) && !bytes.ContainsAny(value, "([") && (!isExpression(value) || countDigits(value) > 2)
}

func longestRun(text []byte) (longest int) {
	for i := 0; i < len(text); i++ {
		end := skip(text, i, token)
		longest, i = max(longest, end-i), end
	}
	return longest
}

// afterFlag returns the secret after the flag text[start:end], if there is one.
func (f *Finder) afterFlag(start, end int) (from, to int) {
	text := f.text
	flag, next := text[start:end], skip(text, end, space)
	switch {
	case at(text, next) == '-':
	case string(flag) == "-u" || string(flag) == "-U" || string(flag) == "--user":
		// The user may be a key itself, so the search goes on from there.
		from, to = valueAt(text[:until(text, next, space)], next)
		colon := bytes.IndexAny(text[from:to], ":%,") // curl's, smbclient's and lftp's
		if colon >= 0 && (text[from+colon] != ',' || mayBePassword(text[from+colon+1:to])) && !is(text, from, digit) && (f.mode == shapes || f.isLiteral(from+colon+1, to)) {
			f.add(from+colon+1, to, Secret)
		}
	case IsSecretFlag(flag):
		from, to = valueAt(text, next)
		value := text[from:to]
		if names := string(flag) == "--key" && (isLocation(value) || isIdentifier(value)) || string(flag) == "--secret" && IsSecretName(value); !names {
			return from, to
		}
	}
	return 0, 0
}

func isBasicCredential(value []byte) bool {
	if len(value) < 4 || all(value[1:], lower|joiner) {
		return false
	}
	pair, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(value, "="))
	return err == nil && bytes.IndexByte(pair, ':') > 0 && charsOf(pair)&foreign == 0 || len(value) >= 12 && !readsAsWords(value)
}

// privateKey returns the PEM block whose BEGIN is at i, if it is a private key.
// A block with no END runs to the end of the text.
func privateKey(text []byte, i int) (start, end int) {
	label, _, _ := bytes.Cut(text[i:min(len(text), i+64)], []byte("--"))
	if !bytes.Contains(label, []byte("PRIVATE KEY")) {
		return 0, 0
	}
	start = skipBack(text, i, joiner, 5)
	closing := bytes.Index(text[i:], []byte("--END "))
	if closing < 0 {
		return start, len(text)
	}
	for end = i + closing + len("--"); is(text, end, upper|digit) || at(text, end) == ' '; {
		end++
	}
	return start, skip(text, end, joiner)
}
