package sensitive

import "slices"

// issuers lists ranges of leading digits, with the lengths that they come in.
var issuers = [...]struct {
	from, to string
	lengths  []int
	needsCue bool // so broad a range that only a word like "card" makes it one
}{
	{from: "4", to: "4", lengths: []int{13, 16, 19}},                       // Visa
	{from: "51", to: "55", lengths: []int{16}},                             // Mastercard
	{from: "2200", to: "2720", lengths: []int{16}},                         // Mir, Mastercard
	{from: "34", to: "34", lengths: []int{15}},                             // American Express
	{from: "37", to: "37", lengths: []int{15}},                             // American Express
	{from: "300", to: "305", lengths: []int{14, 16}},                       // Diners Club
	{from: "36", to: "36", lengths: []int{14, 16}},                         // Diners Club
	{from: "38", to: "39", lengths: []int{14, 16}},                         // Diners Club
	{from: "35", to: "35", lengths: []int{16, 19}},                         // JCB
	{from: "1800", to: "1800", lengths: []int{15}},                         // JCB
	{from: "2131", to: "2131", lengths: []int{15}},                         // JCB
	{from: "60", to: "65", lengths: []int{16}},                             // Discover, RuPay, Elo
	{from: "6011", to: "6011", lengths: []int{19}},                         // Discover
	{from: "62", to: "62", lengths: []int{17, 18, 19}},                     // UnionPay
	{from: "9792", to: "9792", lengths: []int{16}},                         // Troy
	{from: "5018", to: "5020", lengths: anyCardLength},                     // Maestro, Dankort
	{from: "5038", to: "5038", lengths: anyCardLength},                     // Maestro
	{from: "6304", to: "6304", lengths: anyCardLength},                     // Maestro
	{from: "6759", to: "6763", lengths: anyCardLength},                     // Maestro
	{from: "50", to: "69", lengths: anyCardLength, needsCue: true},         // Maestro and national schemes
	{from: "0604", to: "0604", lengths: anyCardLength, needsCue: true},     // Maestro
	{from: "81", to: "82", lengths: []int{16, 17, 18, 19}, needsCue: true}, // RuPay, UnionPay
}

var anyCardLength = []int{12, 13, 14, 15, 16, 17, 18, 19}

// card returns the end of the card number that n starts with, or 0.
func (n *number) card() int {
	count := 1
	if n.groups[0].size == 4 && !n.glued {
		for count < n.count && n.groups[count].size <= 7 && (count == 1 || n.groups[count-1].size >= 4) &&
			n.groups[count].separator == n.groups[1].separator {
			count++
		}
	}
	for ; count > 0; count-- {
		last := n.groups[count-1]
		if digits := n.digits[:last.sum]; len(digits) >= anyCardLength[0] && n.endsAfter(count) && luhn(digits) && n.isIssued(digits) {
			return last.end
		}
	}
	return 0
}

func (n *number) isIssued(digits []byte) bool {
	for _, issuer := range issuers {
		lead := string(digits[:len(issuer.from)])
		if lead >= issuer.from && lead <= issuer.to && slices.Contains(issuer.lengths, len(digits)) &&
			(!issuer.needsCue || n.near(cardCues, n.groups[n.count-1].end, 8)) {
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
