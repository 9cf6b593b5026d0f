package sensitive

import "slices"

// issuers lists ranges of leading digits, with the lengths that they come in.
var issuers = [...]struct {
	from, to string
	lengths  []int
	needsCue bool // so broad a range that only a word like "card" makes it one
}{
	{from: "4", to: "4", lengths: []int{13, 16, 19}},                       // Visa
	{from: "50", to: "69", lengths: []int{16}},                             // Mastercard, Maestro, Discover, RuPay, Elo
	{from: "2200", to: "2720", lengths: []int{16}},                         // Mir, Mastercard
	{from: "34", to: "34", lengths: []int{15}},                             // American Express
	{from: "37", to: "37", lengths: []int{15}},                             // American Express
	{from: "300", to: "309", lengths: []int{14, 16}},                       // Diners Club
	{from: "36", to: "36", lengths: []int{14, 16}},                         // Diners Club
	{from: "38", to: "39", lengths: []int{14, 16}},                         // Diners Club
	{from: "35", to: "35", lengths: []int{16, 19}},                         // JCB
	{from: "1800", to: "1800", lengths: []int{15}},                         // JCB
	{from: "2131", to: "2131", lengths: []int{15}},                         // JCB
	{from: "6011", to: "6011", lengths: []int{19}},                         // Discover
	{from: "62", to: "62", lengths: []int{17, 18, 19}},                     // UnionPay
	{from: "9792", to: "9792", lengths: []int{16}},                         // Troy
	{from: "5018", to: "5020", lengths: anyCardLength},                     // Maestro, Dankort
	{from: "5038", to: "5038", lengths: anyCardLength},                     // Maestro
	{from: "6390", to: "6390", lengths: anyCardLength},                     // Maestro
	{from: "6304", to: "6304", lengths: anyCardLength},                     // Maestro
	{from: "6759", to: "6763", lengths: anyCardLength},                     // Maestro
	{from: "50", to: "69", lengths: anyCardLength, needsCue: true},         // Maestro and national schemes
	{from: "0604", to: "0604", lengths: anyCardLength, needsCue: true},     // Maestro
	{from: "81", to: "82", lengths: []int{16, 17, 18, 19}, needsCue: true}, // RuPay, UnionPay
}

var anyCardLength = []int{12, 13, 14, 15, 16, 17, 18, 19}

// card returns the end of the card number that n starts with, or 0.
func (n *number) card() int {
	for count := n.count; count > 0 && n.groups[count-1].sum >= anyCardLength[0]; count-- {
		last := n.groups[count-1]
		if digits := n.digits[:last.sum]; n.endsAfter(count) && luhn(digits) && n.isIssued(digits) &&
			(n.hasCardShape(count) || n.near(cardCues, last.end, 4)) {
			return last.end
		}
	}
	return 0
}

// hasCardShape reports whether the first count groups are set as on a card.
func (n *number) hasCardShape(count int) bool {
	if count == 1 {
		return true
	}
	for i, g := range n.groups[1:count] {
		if g.size > 7 || n.groups[i].size < 4 || g.separator != n.groups[1].separator && g.size != 4 {
			return false
		}
	}
	return n.groups[0].size == 4 && !n.glued
}

// NamesCard reports whether a JSON number under this key, given in snake case,
// may be a card's. Under any other it is more likely an id, and stays.
func NamesCard(key []byte) bool {
	_, word := lastWord(key)
	return cardCues.words.has(word) || string(key) == "number"
}

// IsCard reports whether text is a card number and nothing else.
func IsCard(text []byte) bool {
	var n number
	return is(text, 0, digit) && n.read(text, 0) && n.card() == len(text)
}

func (n *number) isIssued(digits []byte) bool {
	for _, issuer := range issuers {
		lead := string(digits[:len(issuer.from)])
		if lead >= issuer.from && lead <= issuer.to && slices.Contains(issuer.lengths, len(digits)) &&
			(!issuer.needsCue || n.hasShape(4, 4, 4, 4) || n.near(cardCues, n.groups[n.count-1].end, 12)) {
			return true
		}
	}
	return false
}

func luhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}
