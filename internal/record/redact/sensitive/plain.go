package sensitive

import (
	"strings"
	"sync"
)

// isPlainProse is true of ordinary words with nothing but spaces, commas and
// full stops between them, among which no detector would find anything. Most
// sentences are such, and this spares them the search.
func isPlainProse(text []byte) bool {
	const longestWord = 14
	mayTell := tellingHashes()
	for i := 0; i < len(text); {
		end := skip(text, i+1, lower)
		word := text[i:end]
		switch {
		case !is(text, i, letter) || len(word) > longestWord:
			return false
		case is(text, i, lower):
			if h := hashWord(word); mayTell[h/8]&(1<<(h%8)) != 0 && isTelling(string(word)) {
				return false
			}
		default:
			var buf [longestWord]byte
			if announcements()[string(fold(buf[:0], word))] > aKey || traitsOf(word)&(ordinary|given|ambiguous|title|guessed|streetFirst) != ordinary {
				return false
			}
		}
		if c := at(text, end); c == ',' || c == '.' || c == '?' {
			end++
		}
		if end < len(text) && text[end] != ' ' {
			return false
		}
		i = end + 1
	}
	return true
}

// isTelling is true of a word that can matter to a detector even in lower case.
func isTelling(word string) bool {
	a := announcements()[word]
	return a == aPassword || a == aPhrase || lexicon()[word]&given != 0 || word == "reset"
}

// tellingHashes has a bit for each such word, which spares most others two lookups.
var tellingHashes = sync.OnceValue(func() *[1 << 13]byte {
	var set [1 << 13]byte
	add := func(word string) {
		h := hashWord(word)
		set[h/8] |= 1 << (h % 8)
	}
	for word := range announcements() {
		add(word)
	}
	for word := range strings.FieldsSeq(givenNames) {
		add(word)
	}
	return &set
})

func hashWord[T string | []byte](word T) uint16 {
	var h uint32
	for i := range len(word) {
		h = (h + uint32(word[i])) * 0x9E3779B1
	}
	return uint16(h >> 16)
}
