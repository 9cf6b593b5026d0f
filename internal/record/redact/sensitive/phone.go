package sensitive

// Shapes that are a phone number with no word to say so.
var phoneShapes = [...]struct {
	lead   string // its first digits
	groups []int
}{
	{"", []int{3, 3, 4}},        // 415-555-0134
	{"", []int{3, 2, 2, 2}},     // 612 34 56 78
	{"", []int{2, 3, 2, 2}},     // 91 123 45 67
	{"", []int{2, 5, 4}},        // 11 91234-5678
	{"1", []int{1, 3, 3, 4}},    // 1-415-555-0134
	{"1800", []int{4, 3, 4}},    // 1800 123 4567
	{"1", []int{3, 4, 4}},       // 138 0013 8000
	{"8", []int{1, 3, 3, 2, 2}}, // 8 912 345-67-89
}

// phone returns the end of the phone number that n starts with, or 0.
func (n *number) phone() int {
	const fewest, most = 7, 15
	if n.glued && !n.near(phoneCues, n.start, 1) {
		return 0
	}
	for count := n.count; count > 0 && n.groups[count-1].sum >= fewest; count-- {
		last := n.groups[count-1]
		end := extension(n.text, last.end)
		if last.sum > most || end == last.end && !n.endsAfter(count) {
			continue
		}
		if n.isPhone(count, end) {
			return end
		}
	}
	return 0
}

// isPhone judges the first count groups, which end at end.
func (n *number) isPhone(count, end int) bool {
	digits := n.digits[:n.groups[count-1].sum]
	switch {
	case n.isMeasure(count):
		return false
	case n.plus:
		return digits[0] != '0' && (len(digits) >= 9 || len(digits) == 8 && count > 1) && !n.isAmount(count, end) || n.near(phoneCues, end, 4)
	case n.isLabelledOtherwise(end):
		return false
	case n.hasPhoneShape(count):
		return true
	case count == 2 && n.hasShape(4, 4) && isYear(n.value(0)) && isYear(n.value(1)), count == 1 && hasAt(digits, len(digits)-4, "0000"):
		return n.near(phoneCues, end, 2) // more often a span of years or a round figure
	case count > 1:
		return n.near(phoneCues, end, 8) || n.near(callCues, end, 4) || n.isLinked() && n.near(callCues, end, 10)
	case digits[0] == '1' && (len(digits) == 10 || len(digits) == 13), len(digits) == 8 && isYear(decimal(digits[:4])):
		return n.near(phoneCues, end, 1) // more often a time or a date
	case len(digits) == 11 && digits[0] == '1' && digits[1] >= '3' && (is(n.text, n.start-1, foreign) || is(n.text, end, foreign)):
		return true // a Chinese mobile number in Chinese text
	}
	words := 1
	if n.isLinked() {
		words = 7
	}
	return n.near(phoneCues, end, 3+words) || (len(digits) >= 8 || words > 1) && len(digits) <= 12 && n.near(callCues, end, words)
}

// isAmount is true of "balance +250000000", where the plus is only a sign.
func (n *number) isAmount(count, end int) bool {
	return count == 1 && n.total() <= 10 && n.isLabelledOtherwise(end)
}

func (n *number) hasPhoneShape(count int) bool {
	first, total := n.groups[0], n.groups[count-1].sum
	switch trunk := n.digits[0] == '0'; {
	case n.brackets:
		return count > 1 && total >= 8 && !isYear(n.value(0))
	case trunk && n.digits[1] == '0': // 00 and a country
		return n.digits[2] != '0' && total >= 11 && count > 1
	case hasAt(n.digits[:], 0, "011") && first.size == 3 && total > 12: // the same from North America
		return true
	case trunk && count == 1:
		return total == 11 || total == 10 && n.digits[1] >= '4'
	case trunk:
		return first.size >= 2 && first.size <= 5 && total >= 9 && total <= 12
	}
	for _, shape := range phoneShapes {
		if count == len(shape.groups) && n.hasShape(shape.groups...) && hasAt(n.digits[:], 0, shape.lead) {
			return true
		}
	}
	return false
}

// isMeasure is true of decimals, versions, IP addresses and rows of digits.
func (n *number) isMeasure(count int) bool {
	dots, singles, longest := 0, 0, 0
	gaps := count - 1
	for i, g := range n.groups[:count] {
		if g.separator == '.' {
			dots++
		}
		if g.separator == '/' {
			gaps--
		}
		if g.size == 1 && i > 0 {
			singles++
		}
		longest = max(longest, g.size)
	}
	switch {
	case dots == 0:
		return singles > 2
	case dots == 1:
		return !n.plus || count != 2 || n.groups[0].size > 2 || n.groups[1].size != 10 // +1.4155550134
	case n.plus || n.brackets:
		return singles > 1
	}
	return singles > 0 || dots < gaps || count == 4 && longest <= 3 && n.digits[0] != '0'
}

// extension returns the end of "x12" or " ext. 12" at i, or i.
func extension(text []byte, i int) int {
	for _, sign := range [...]string{"x", " x", " ext. ", " ext ", " ext."} {
		if from := i + len(sign); hasAt(text, i, sign) && is(text, from, digit) {
			if end := skip(text, from, digit); end-from <= 6 && !is(text, end, letter) {
				return end
			}
		}
	}
	return i
}
