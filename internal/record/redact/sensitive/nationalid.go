package sensitive

// nationalID returns the end of the US social security number, or the Korean
// or Chinese resident number, that n starts with, or 0.
func (n *number) nationalID() int {
	first, digits := n.groups[0], n.digits[:]
	switch {
	case n.hasShape(3, 2, 4) && n.endsAfter(3):
		if n.groups[1].separator == n.groups[2].separator && (!n.glued || n.near(idCues, n.groups[2].end, 2)) {
			return n.groups[2].end
		}
	case n.hasShape(9) && n.endsAfter(1):
		if n.near(idCues, first.end, 5) {
			return first.end
		}
	case n.hasShape(6, 7) && n.endsAfter(2):
		if isKorean(digits) && n.groups[1].separator != '.' && !n.glued {
			return n.groups[1].end
		}
	case n.hasShape(13) && n.endsAfter(1): // alone, it looks like a time in milliseconds
		if isKorean(digits) && n.near(idCues, first.end, 5) {
			return first.end
		}
	case n.hasShape(18) && n.endsAfter(1):
		if n.isChinese(digits[17]) {
			return first.end
		}
	case n.hasShape(17) && toLower(at(n.text, first.end)) == 'x' && !is(n.text, first.end+1, alnum):
		if n.isChinese('x') {
			return first.end + 1
		}
	}
	return 0
}

// isKorean checks the birth date and the digit for sex and century. Numbers
// given out since 2020 have no check digit.
func isKorean(digits []byte) bool {
	return isMonthAndDay(decimal(digits[2:4]), decimal(digits[4:6])) && digits[6] >= '1' && digits[6] <= '8'
}

// isChinese checks the birth date, and then wants a right check digit or a cue.
func (n *number) isChinese(check byte) bool {
	digits := n.digits[:17]
	if digits[0] == '0' || !isYear(decimal(digits[6:10])) || !isMonthAndDay(decimal(digits[10:12]), decimal(digits[12:14])) {
		return false
	}
	sum := 0
	for _, c := range digits {
		sum = (sum + int(c-'0')) * 2 % 11
	}
	return "10x98765432"[sum] == check || n.near(idCues, n.groups[0].end, 5)
}
