package sensitive

import (
	"bytes"
	"strings"
)

// Languages that write a street as one word end it in one of these.
var streetEndings = strings.Fields(`strasse str weg allee platz gasse damm ufer straat laan gracht plein kade singel gatan vagen
	gata gaten veien vegen vej gade katu tie kuja`)

var beforeAddress = setOf(`at to address`)

// streets finds a street with its number, and the flat and postcode after it.
func (f *Finder) streets() {
	s := &f.sentence
	for i := 0; i < len(s.words); i++ {
		first, last, ok := s.streetAt(i)
		if !ok {
			continue
		}
		if s.has(first-2, dwelling) && s.at(first-1).form == numeral && s.gapIs(first, ", ", " ") {
			first -= 2
		}
		i = s.addressEnd(last)
		f.add(s.words[first].start, s.words[i].end, Private)
	}
}

func (s *sentence) isHouseNumber(i int) bool {
	w := s.at(i)
	return w.form == numeral && w.end-w.start <= 7 && !w.glued && !is(s.text, w.start-1, joiner|assigns) &&
		(at(s.text, w.end) != '.' && at(s.text, w.end) != ':' || !is(s.text, w.end+1, digit))
}

func (s *sentence) isProper(i int) bool {
	form := s.at(i).form
	return form == capitalised || form == allCaps || form == initial || form == caseless
}

// numberAfter returns the house number that follows word i, or 0.
func (s *sentence) numberAfter(i int) int {
	if s.has(i+1, dwelling) || s.at(i+1).end-s.at(i+1).start <= len("nº") && s.at(i+1).form == lowercase && at(s.text, s.at(i+1).start) == 'n' {
		if s.at(i+2).form == numeral && s.at(i+2).start-s.at(i).end < 12 {
			return i + 2
		}
	}
	if s.isHouseNumber(i+1) && s.gapIs(i+1, " ", ", ", ". ", " #") {
		return i + 1
	}
	return 0
}

func (s *sentence) streetAt(i int) (first, last int, ok bool) {
	const mostWords = 5
	w := s.words[i]
	switch {
	case w.glued, w.form == eastern:
		return 0, 0, false
	case w.form == numeral:
		last = s.streetAfterNumber(i)
		return i, last, last > 0
	case w.traits&streetFirst != 0:
		for j := i + 1; j <= i+mostWords && s.gapIs(j, " ", ". ", "."); j++ {
			if s.isProper(j) {
				last = j
			} else if !s.has(j, particle|ordinary) || s.at(j).end-s.at(j).start > 3 {
				break
			}
			if last > 0 && s.numberAfter(last) > 0 {
				break
			}
		}
		// Via and Place are English words too.
		foreign := w.traits&(ordinary|particle) == 0 || w.traits&ordinary == 0 && at(s.text, w.end) == '.'
		switch number := s.numberAfter(last); {
		case last == 0:
		case s.isHouseNumber(i-1) && s.gapIs(i, " ", ", ") && (foreign || !s.has(last, ordinary)):
			return i - 1, last, true
		case number > 0 && (foreign || w.form == capitalised && !s.has(last, ordinary)):
			return i, number, true
		case foreign && w.end-w.start > 2 && w.form != allCaps && w.form != caseless && w.traits&streetLast == 0 && !s.has(last, ordinary):
			return i, last, true
		}
	}
	last = s.numberAfter(i)
	switch {
	case last == 0:
	case w.traits&streetNumber != 0 && s.isProper(i-1) && s.gapIs(i, " ") && !s.has(i-1, ordinary):
		return i - 1, last, true
	case w.form == capitalised && w.traits == 0 && (hasStreetEnding(s.spelling(i)) || s.isPostcode(last+1) && s.gapIs(last+1, ", ")):
		return i, last, true
	case string(s.spelling(i)) == "Box" && (string(s.spelling(i-1)) == "PO" || string(s.spelling(i-1)) == "O"):
		return i - 1, last, true
	}
	return 0, 0, false
}

// streetAfterNumber returns the last word of "48 Alder Row", or 0.
func (s *sentence) streetAfterNumber(i int) (last int) {
	const mostWords = 5
	if !s.isHouseNumber(i) {
		return 0
	}
	proper, unusual := i, false
	for j := i + 1; j <= i+mostWords && (s.gapIs(j, " ") || j == i+1 && s.gapIs(j, ", ") || s.at(j-1).end-s.at(j-1).start <= 2 && s.gapIs(j, ". ")); j++ {
		w := s.words[j]
		ordinal := w.form == numeral && is(s.text, w.end-1, letter)
		if j > i+1 && w.traits&streetLast != 0 && (proper == j-1 && (w.form != lowercase || unusual) || s.spells(j, plainStreets) && j <= i+3) {
			last = j
		}
		if proper == j-1 && (s.isProper(j) && w.form != caseless || ordinal) {
			proper, unusual = j, unusual || w.traits == 0 && w.form == capitalised
		}
	}
	if last == 0 && unusual && (s.spells(i-1, beforeAddress) && s.gapIs(i, " ", ": ") || s.gapIs(proper+1, ", ") && (s.isPostcode(proper+1) || s.isPostcode(proper+2) || i == 0 && s.isProper(proper+1))) {
		return proper
	}
	return last
}

var plainStreets = setOf(`street road avenue`)

func hasStreetEnding(word []byte) bool {
	var buf [64]byte
	folded := fold(buf[:0], word)
	for _, ending := range streetEndings {
		if len(folded) > len(ending)+2 && hasAt(folded, len(folded)-len(ending), ending) {
			return true
		}
	}
	return false
}

// isPostcode is true of 8010, 00-950, 120 00 and LS6 2QT.
func (s *sentence) isPostcode(i int) bool {
	text := s.spelling(i)
	if s.at(i).form == numeral {
		return len(text) >= 4 && len(text) <= 9 && s.isProper(i+1) || len(text) == 3 && len(s.spelling(i+1)) == 2 && s.at(i+1).form == numeral || len(text) == 5
	}
	return s.at(i).form == allCaps && len(text) <= 4 && charsOf(text)&digit != 0 && s.at(i+1).form == numeral
}

// addressEnd returns the last number in the capitalised words after a street.
func (s *sentence) addressEnd(last int) int {
	const mostWords = 8
	for i, stop := last+1, last+mostWords; i <= stop && s.gapIs(i, " ", ", ", ". ", " #", ", #", " - "); i++ {
		switch w := s.words[i]; {
		case s.gapIs(i, ". ") && s.at(i-1).end-s.at(i-1).start > 4:
			return last
		case w.form == numeral && w.end-w.start <= len("94105-0011") && bytes.Count(s.spelling(i), []byte("-")) < 2 && at(s.text, w.end) != ':' && !is(s.text, w.end, encoded) || w.form == numeral && w.end+1 >= len(s.text):
			last = i
		case !s.isProper(i) && w.traits&dwelling == 0:
			return last
		}
	}
	return last
}
