package sensitive

import (
	"bytes"
	"math/bits"
)

const opaqueLength = 40

// opaqueRuns finds long runs of random characters. It weighs a run piece by
// piece, so that paths and slugs made of words, dates and ids are left alone
// while base64 goes whole, slashes and all.
func (f *Finder) opaqueRuns() {
	text := f.text
	if f.under == Identifier && all(text[bytes.IndexByte(text, '!')+1:], token) { // OneDrive's start with b!
		return
	}
	for i := 0; i+opaqueLength <= len(text); {
		// No run can start before the last byte that is not part of one.
		if start := skipBack(text, i+opaqueLength, token, opaqueLength); start > i {
			i = start
			continue
		}
		end := skip(text, i, token)
		f.opaqueRun(i, end)
		i = end + 1
	}
}

func (f *Finder) opaqueRun(start, end int) {
	text, before := f.text[:end], len(f.spans)
	for text[end-1] == '.' && end > start+1 {
		end--
	}
	// A stretch is the part of the run between two real words.
	stretch, random, total, lastWord := start, 0, 0, start
	closeStretch := func(to int) {
		if to-stretch >= opaqueLength && 2*random >= to-stretch {
			f.add(stretch, to, Secret)
		}
		random = 0
	}
	for i := until(text, start, alnum); i < end; {
		next := skip(text, i, alnum)
		piece := text[i:next]
		if f.mode != shapes && isDocumentPath(text, i) {
			next = skip(text, i, identifier)
		}
		switch {
		case isWord(piece), len(piece) >= opaqueLength && f.isNamedDigest(i, next), f.mode != shapes && isDocumentPath(text, i):
			closeStretch(i - 1)
			stretch, lastWord = next+1, next
		case isRandom(piece):
			random += len(piece)
			total += len(piece)
		}
		i = until(text, next, alnum)
	}
	closeStretch(end)
	// Random text spells a short word now and then.
	if lastWord > start && 5*total >= 4*(end-start) && end-start >= opaqueLength && !isWord(text[start:skip(text, start, alnum)]) {
		f.spans = f.spans[:before]
		f.add(start, end, Secret)
	}
}

// isNamedDigest reports whether text[start:end] is a hex digest that its key,
// or the word before it, calls one: commit 3f2a…, sha256:3f2a…, /blob/3f2a….
func (f *Finder) isNamedDigest(start, end int) bool {
	digits, prefixed := bytes.CutPrefix(f.text[start:end], []byte("0x"))
	if !all(digits, hex) {
		return false
	}
	if prefixed && len(digits) == 40 {
		return true // an account on a blockchain
	}
	if f.under == Digest || f.mode != shapes && isAboutCode(f.text, start, end-start) {
		return true
	}
	name := skipBack(f.text, start, space|quote|assigns|encoded|joiner, 4)
	return Classify(f.text[skipBack(f.text, name, identifier, KeyTail):name]) == Digest
}

// After one of these, a digest of this size is a commit's, or a container's.
var digestWords = map[int]wordSet{
	40: setOf(`git gh commit commits sha rev revision ref branch merge rebase revert checkout cherry object tag image deploy
		deployed deployment build release head`),
	64: setOf(`docker podman crictl container image volume layer checksum digest`),
}

// isAboutCode reports whether the text before i speaks of commits or builds, or
// makes what is at i the tag of an image.
func isAboutCode(text []byte, i, size int) bool {
	const reach = 160
	if c := at(text, i-1); size == 40 && (c == ':' || c == '@') && bytes.IndexByte(text[skipBack(text, i-1, token, reach):i], '/') >= 0 {
		return true
	}
	for before := text[max(0, i-reach):i]; len(before) > 0; {
		var word []byte
		if before, word = lastWord(before); digestWords[size].has(word) {
			return true
		}
	}
	return false
}

// isDocumentPath reports whether a document's id starts at i, as after /d/.
func isDocumentPath(text []byte, i int) bool {
	return hasAt(text, i-3, "/d/") || hasAt(text, i-9, "/folders/") || hasAt(text, i-7, "/files/") || hasAt(text, i-14, "/spreadsheets/")
}

// isWord is true of "orders" and "Reports", and of a long name in camel case.
func isWord(piece []byte) bool {
	return len(piece) >= 4 && (all(piece[1:], lower) && is(piece, 0, letter) || len(piece) >= 16) && readsAsWords(piece)
}

func isRandom(piece []byte) bool {
	const shortestInOneCase, ulidLength = 12, 26
	has := charsOf(piece)
	switch {
	case has&letter == 0, len(piece) >= opaqueLength && has&digit == 0 && isFiller(piece):
		return false
	case len(piece) >= opaqueLength:
		return true
	case all(piece, hex) && has&letter != letter:
		return false // part of a UUID, or a short hash
	case has&letter == letter:
		return len(piece) > 2 && !readsAsWords(piece)
	}
	return len(piece) >= shortestInOneCase && len(piece) != ulidLength && has&digit != 0 && !readsAsWords(piece)
}

// isFiller is true of "xxxx…" and "abab…".
func isFiller(piece []byte) bool {
	var seen uint64
	for _, c := range piece {
		seen |= 1 << (c % 64)
	}
	return bits.OnesCount64(seen) <= 3
}

// readsAsWords tells names such as getUserById2 from random characters, which
// change case or turn to digits more often and have fewer vowels.
func readsAsWords(piece []byte) bool {
	const longestWord, mostNumbers = 30, 3
	words, numbers, length, letters, vowels, capitals := 0, 0, 0, 0, 0, 0
	for i, c := range piece {
		if i == 0 || is(piece, i, digit) != is(piece, i-1, digit) || is(piece, i, upper) && is(piece, i-1, lower) {
			words++
			length = 0
			if is(piece, i, digit) {
				numbers++
			}
		}
		length++
		if length > longestWord || numbers > mostNumbers {
			return false
		}
		set := chars[c]
		if set&letter != 0 {
			letters++
		}
		if set&vowel != 0 {
			vowels++
		}
		if set&upper != 0 {
			capitals++
		}
	}
	if words == 1 && len(piece) <= 12 && capitals <= 1 {
		return vowels > 0
	}
	if all(piece, hex) || 2*letters < len(piece) {
		return false
	}
	return 2*len(piece) >= 7*words && 4*vowels >= letters && (3*capitals <= letters || capitals == letters)
}
