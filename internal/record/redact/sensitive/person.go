package sensitive

import (
	"bytes"
	"unicode"
)

var directions, conjunctions = setOf(`to from`), setOf(`and und et`)

// people finds names: a given name, two words in a row that are capitalised and
// not ordinary, or one such word with a cue beside it.
func (f *Finder) people() {
	s := &f.sentence
	for i := 0; i < len(s.words); i++ {
		if last, ok := s.nameAt(i); ok {
			f.add(s.words[i].start, s.words[last].end, Private)
			f.companion(i, -1)
			f.companion(last, 1)
			i = last
		}
	}
}

// companion finds the other name in "Keoni / Tobias", a step from word i.
func (f *Finder) companion(i, step int) {
	s, j := &f.sentence, i+step
	if s.spells(j, conjunctions) {
		j += step
	} else if !s.gapIs(max(i, j), " / ", " & ", " <> ", " + ") {
		return
	}
	if w := s.at(j); w.form == capitalised && w.traits == 0 && !w.glued && !s.inIdentifier(j) {
		f.add(w.start, w.end, Private)
	}
}

// mayBeName judges a word on its own.
func (w word) mayBeName() bool {
	return (w.form == capitalised || w.form == allCaps) && !w.glued && (w.traits&(given|ambiguous) != 0 || w.traits&(ordinary|title) == 0)
}

// nameAt returns the last word of the name that starts at word i, if one does.
func (s *sentence) nameAt(i int) (last int, ok bool) {
	w := s.words[i]
	titled := s.has(i-1, title) && s.gapIs(i, " ", ". ", ".") && (s.at(i-1).form != allCaps || s.spells(i-1, plainTitles)) && !s.at(i-1).glued &&
		s.at(i-2).form != numeral && s.at(i-3).form != numeral
	switch {
	case w.form == caseless:
		return s.caselessNameAt(i, titled)
	case w.form == allCaps && s.at(i+1).form == allCaps && s.gapIs(i+1, "/") && w.traits&ordinary == 0 && (s.has(i+1, given) || s.spelledAsParty(i-1)):
		return i + 1, true // as airlines write OKONKWO/MARIT
	case w.form == lowercase: // as typed into a search
		next := s.at(i + 1)
		return i + 1, w.traits == given && !w.glued && all(s.spelling(i), letter) && (i == 0 || s.at(i-1).form != lowercase || s.has(i-1, ordinary)) && !is(s.text, w.start-1, joiner) && s.gapIs(i+1, " ") &&
			next.form == lowercase && next.traits&^given == 0 && !next.glued && next.end-next.start > 2 && !is(s.text, next.end, joiner|assigns|encoded)
	case !w.mayBeName() && (w.form != initial || !titled && !s.gapIs(i+1, ". ", ".")) && (!titled || w.form != capitalised || w.traits&title != 0 || s.at(i-1).form == lowercase):
		return 0, false
	}
	last, names, capitals, traits := s.run(i)
	switch {
	case titled:
		return last, true
	case names == 0, names == 1 && s.endsInOrganisation(last+1), s.has(last+1, organisation) && s.at(last+1).form != lowercase && s.gapIs(last+1, " ", ", ") && traits&given == 0:
		return 0, false
	case s.has(i-1, place) && s.gapIs(i, " ") && (s.at(i-1).form == capitalised && names == 1 || traits&given == 0):
		return last, false
	case traits&given != 0:
		return last, names > 1 || s.isHyphenatedName(i) || !s.inIdentifier(i) && (capitals == 0 || w.end-w.start > 4 && s.isCued(i, last))
	case capitals == names:
		return last, names > 1 && traits == 0 && s.isCued(i, last)
	case names-capitals > 1, w.form == initial && names == 1 && traits&ambiguous == 0, last > i && s.at(last).form == initial && at(s.text, s.at(last).end) == '.':
		return last, true
	case s.gapIs(last+1, ", ") && s.has(last+1, given) && s.at(last+1).form == capitalised && !s.at(last+2).mayBeName(): // Okonkwo, Marit
		return last + 1, true
	}
	// One word before an ordinary capitalised one is a product: Kestrel Gateway.
	product := s.at(last+1).form == capitalised && s.gapIs(last+1, " ")
	return last, traits&(ambiguous|ordinary) == 0 && !product && !s.inIdentifier(i) && s.isCued(i, last)
}

// endsInOrganisation is true at General in Mercy General Hospital.
func (s *sentence) endsInOrganisation(i int) bool {
	for ; s.at(i).form == capitalised && s.gapIs(i, " "); i++ {
		if s.has(i, organisation) {
			return true
		}
	}
	return false
}

// isHyphenatedName is true of Marit-Okonkwo-CV.pdf.
func (s *sentence) isHyphenatedName(i int) bool {
	_, tail, _ := bytes.Cut(s.spelling(i), []byte("-"))
	return is(tail, 0, upper) && is(tail, 1, lower) && traitsOf(tail[:skip(tail, 0, letter|foreign)])&ordinary == 0
}

func (s *sentence) inIdentifier(i int) bool {
	w := s.words[i]
	return is(s.text, w.start-1, joiner) || is(s.text, w.end, joiner) || at(s.text, w.end) == '.' && is(s.text, w.end+1, alnum) ||
		bytes.IndexByte(s.spelling(i), '-') >= 0 && charsOf(s.spelling(i))&digit != 0
}

// run reads the words from i on that may make one name.
func (s *sentence) run(i int) (last, names, capitals int, traits trait) {
	const mostWords = 8
	last = i
	for j := i; j < min(len(s.words), i+mostWords); j++ {
		w := s.words[j]
		joined := j == i || s.gapIs(j, " ", "\u00a0") || s.at(j-1).form == initial && s.gapIs(j, ". ", ".") ||
			s.gapIs(j, "_", "+", "^")
		switch {
		case !joined:
			return last, names, capitals, traits
		case w.mayBeName() && (w.form == capitalised || w.end-w.start > 3 || j == i):
			last, names, traits = j, names+1, traits|w.traits&(given|ambiguous|ordinary)
			if w.form == allCaps {
				capitals++
			}
		case w.form == initial && (at(s.text, w.end) == '.' || s.at(j+1).mayBeName() && w.traits&ordinary == 0):
			last = j
		case w.traits&particle == 0 && j > i:
			return last, names, capitals, traits
		}
	}
	return last, names, capitals, traits
}

// isCued reports whether the words around i to last say that they are a name.
func (s *sentence) isCued(i, last int) bool {
	end := s.words[last].end
	switch {
	case hasAt(s.text, end, "'s "), hasAt(s.text, end, "’s "), hasAt(s.text, end, " <"):
		return true
	case s.has(last+1, cueAfter) && s.gapIs(last+1, " "), s.has(i-1, cueBefore) && s.gapIs(i, " ", ": ", ", ", " '", ` "`):
		return true
	case s.gapIs(i, " ", " '", ` "`) && !s.spells(i-1, directions) && s.spelledAsParty(i-1), string(s.spelling(i-2)) == "name" && string(s.spelling(i-1)) == "is":
		return true
	case s.spells(i-1, directions) && s.gapIs(i, " "):
		return s.has(i-2, handsOver) || s.has(i-3, handsOver) || s.has(i-4, handsOver)
	case string(s.spelling(i-1)) == "w" && s.gapIs(i, "/ ", "/"):
		return true
	case i == 0: // Bambang, the proof is short
		return s.gapIs(last+1, ", ") && s.at(last+1).form == lowercase && s.has(last+1, ordinary)
	}
	key := s.words[i-1].end
	if !bytes.ContainsAny(s.text[key:s.words[i].start], ":=") {
		return false
	}
	class := Classify(s.text[skipBack(s.text, key, identifier|foreign|space, 24):key])
	return class == Party || class == Personal
}

// Unlike MS and DR, these are titles in capitals too.
var plainTitles = setOf(`mr mrs miss`)

var notPeople = setOf(`first last given family client profile worker staff shipping billing lead`)

// spelledAsParty is true of words such as user and assignee.
func (s *sentence) spelledAsParty(i int) bool {
	return Classify(s.spelling(i)) == Party && !s.spells(i, notPeople)
}

// caselessNameAt goes by cues alone, and by a change of script.
func (s *sentence) caselessNameAt(i int, titled bool) (last int, ok bool) {
	isName := func(j int) bool {
		return s.at(j).form == caseless && s.at(j).traits&^given == 0 && s.at(j).end-s.at(j).start > 4
	}
	if !isName(i) {
		return 0, false
	}
	const mostWords = 4
	end := i
	for s.at(end+1).form == caseless && s.gapIs(end+1, " ") && end-i < mostWords {
		end++
	}
	amidLatin := s.at(i-1).form != caseless && end-i < mostWords && (s.has(i-1, ordinary) && is(s.text, s.at(i-1).start, letter) ||
		s.has(end+1, ordinary) && s.gapIs(end+1, " ") && s.at(end+1).form == lowercase || hasAt(s.text, s.words[end].end, " <"))
	if amidLatin {
		return end, true
	}
	last = i
	if isName(i+1) && s.gapIs(i+1, " ") {
		last++
		if s.has(last, given) && isName(last+1) && s.gapIs(last+1, " ") {
			last++
		}
	}
	endsMessage := last > i && last == len(s.words)-1 && s.gapIs(i, ": ", " - ") // not found: …
	return last, titled || endsMessage || s.has(i, given) || (last > i || !s.has(last+1, cueAfter)) && s.isCued(i, last) || hasAt(s.text, s.words[last].end, " के साथ")
}

// isPerson judges a whole value that stands where a person may. A handle, a
// firm and ordinary words are none.
func (f *Finder) isPerson(text []byte, under Class) bool {
	const longest, mostWords = 96, 6
	if len(text) > longest || charsOf(text)&(digit|atSign|assigns) != 0 || bytes.ContainsAny(text, `/\(#*`) {
		return false
	}
	s := &f.sentence
	s.split(text)
	defer func() { s.text = nil }()
	if len(s.words) == 0 || len(s.words) > mostWords {
		return false
	}
	first, last := s.words[0], s.words[len(s.words)-1]
	isOrdinary := func(w word) bool {
		return w.traits&(given|ambiguous) == 0 && w.traits&ordinary != 0 && w.form != initial
	}
	switch spaced := bytes.ContainsFunc(text, unicode.IsSpace); {
	case first.form == eastern:
		return under != Cell && len(text) <= 3*12 || unicode.Is(unicode.Thai, bytes.Runes(text)[0]) && len(s.words) == 2
	case first.form == lowercase && !spaced: // kim.ito is a handle, but in a name it spells one
		return under == Name && first.traits == given && (len(s.words) == 2 && at(text, first.end) == '.' || all(text, letter))
	case len(s.words) == 1:
		return first.form != allCaps && first.form != initial && first.traits&ordinary == 0 || first.traits&given != 0 && len(text) > 3
	case !spaced, last.traits&organisation != 0:
		return false
	case first.traits&title != 0 && first.form == allCaps:
		return true
	case first.traits&given != 0:
		return len(s.words) == 2 || !isOrdinary(last)
	}
	if len(s.words) == 2 && under == Party && first.form == capitalised && first.traits&place == 0 && last.form == capitalised && last.traits == 0 {
		return true // Happy Mwale
	}
	for _, w := range s.words {
		if isOrdinary(w) && w.traits&particle == 0 {
			return false
		}
	}
	return under != Cell || first.form != lowercase
}
