package sensitive

// isPlainProse is true of ordinary words with nothing but spaces, commas and
// full stops between them, among which no detector would find anything. Most
// sentences are such, and this spares them the search.
func isPlainProse(text []byte) bool {
	const longestWord = 14
	known, announcing := lexicon(), announcements()
	for i := 0; i < len(text); {
		end := skip(text, i+1, lower)
		word := text[i:end]
		switch {
		case !is(text, i, letter) || len(word) > longestWord:
			return false
		case is(text, i, lower):
			if a := announcing[string(word)]; a == aPassword || a == aPhrase || known[string(word)]&given != 0 || string(word) == "reset" {
				return false
			}
		default:
			var buf [longestWord]byte
			if announcing[string(fold(buf[:0], word))] > aKey || traitsOf(word)&(ordinary|given|ambiguous|title|guessed|streetFirst) != ordinary {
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
