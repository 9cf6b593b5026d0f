package sensitive

const (
	mostGroups = 8
	mostDigits = 19
)

// number is digits as people write them: in groups, perhaps after a plus sign
// and with one group in brackets.
type number struct {
	text     []byte
	start    int
	plus     bool
	brackets bool // around the first or second group
	glued    bool // the tail of an identifier, as in ORD-1234
	count    int
	groups   [mostGroups]group
	digits   [mostDigits]byte
}

type group struct {
	end       int  // in the text
	size, sum int  // its digits, and those of all groups so far
	separator byte // before it
}

// numbers finds cards, national ids and phone numbers.
func (f *Finder) numbers() {
	const fewestDigits = 7
	text := f.text
	for i := until(text, 0, digit); i+fewestDigits <= len(text); i = until(text, i, digit) {
		run := skip(text, i, digit)
		if run-i >= fewestDigits || is(text, run+1, digit) || is(text, run+2, digit) || is(text, run+3, digit) {
			var n number
			if n.read(text, i) && n.total() >= fewestDigits {
				if end, kind := n.identify(); kind != None {
					f.add(n.start, end, kind)
					run = max(run, end)
				}
			}
		}
		// Another number can start only where this word ends.
		for i = skip(text, run, alnum); (at(text, i) == '-' || at(text, i) == '.') && is(text, i+1, digit); {
			i = skip(text, i+1, alnum)
		}
	}
}

func (n *number) identify() (end int, kind Kind) {
	if !n.plus && !n.brackets {
		if n.isDate() {
			return 0, None
		}
		if end := n.nationalID(); end > 0 {
			return end, NationalID
		}
		if end := n.card(); end > 0 {
			return end, Card
		}
	}
	if end := n.phone(); end > 0 {
		return end, Phone
	}
	return 0, None
}

// read takes the number whose first digit is at i.
func (n *number) read(text []byte, i int) bool {
	n.text, n.start = text, i
	if at(text, i-1) == '+' && !is(text, i-2, alnum) {
		n.plus = true
		n.start--
	}
	if at(text, n.start-1) == '(' && at(text, skip(text, i, digit)) == ')' && skip(text, i, digit)-i <= 5 {
		n.brackets = true
		n.start--
		if at(text, n.start-1) == '+' {
			n.plus = true
			n.start--
		}
	}
	if is(text, i-1, letter) && !isLabel(text[skipBack(text, i, alnum, reach):i]) {
		return false
	}
	inPath := at(text, n.start-1) == '/' && (is(text, n.start-2, letter) || at(text, skip(text, i, digit)) == '.' && is(text, skip(text, i, digit)+1, letter))
	n.glued = inPath || is(text, n.start-1, joiner) && is(text, n.start-2, alnum)
	for sum, separator := 0, byte(0); n.count < mostGroups; {
		end := skip(text, i, digit)
		if sum+end-i > mostDigits || n.count > 0 && at(text, end) == ':' && is(text, end+1, digit) {
			break
		}
		sum += copy(n.digits[sum:], text[i:end])
		n.groups[n.count] = group{end: end, size: end - i, sum: sum, separator: separator}
		n.count++
		previous := separator
		if i, separator = n.nextGroup(end); i == 0 {
			break
		}
		if separator == ' ' && (previous == '-' || previous == '.') && sum >= 7 && (sum != 4*n.count || sum >= 16) {
			break // 555-0134 555-0135 is two numbers
		}
	}
	return n.count > 0
}

// nextGroup returns the first digit after the separator at i, or 0.
func (n *number) nextGroup(i int) (next int, separator byte) {
	text := n.text
	next = i
	if at(text, next) == ')' && n.brackets && n.count <= 2 {
		next, separator = next+1, ' '
	}
	inFours := n.total() == 4*n.count
	afterArea := n.plus && n.total() <= 7 || n.count == 1 && (n.total() == 3 || n.total() > 3 && n.digits[0] == '0')
	switch c := at(text, next); {
	case hasAt(text, next, " - ") && (n.plus || n.brackets || n.digits[0] == '0' || inFours), hasAt(text, next, " / ") && afterArea:
		next, separator = next+3, ' '
	case hasAt(text, next, "  ") && inFours:
		next, separator = next+2, ' '
	case c == ' ', c == '-', c == '.', c == '/' && afterArea:
		next, separator = next+1, c
	}
	if at(text, next) == '(' && n.count == 1 && n.groups[0].size <= 4 && at(text, skip(text, next+1, digit)) == ')' {
		next, separator, n.brackets = next+1, ' ', true
	}
	if separator == 0 || !is(text, next, digit) {
		return 0, 0
	}
	return next, separator
}

func (n *number) total() int { return n.groups[n.count-1].sum }

// endsAfter reports whether the first count groups can stand alone.
func (n *number) endsAfter(count int) bool {
	end := n.groups[count-1].end
	if c := at(n.text, end); c == '-' || c == '.' {
		return !is(n.text, end+1, digit)
	}
	return !is(n.text, end, alnum)
}

// hasShape reports whether the number starts with groups of these sizes.
func (n *number) hasShape(sizes ...int) bool {
	if n.count < len(sizes) {
		return false
	}
	for i, size := range sizes {
		if n.groups[i].size != size {
			return false
		}
	}
	return true
}

// value is the number that group i spells.
func (n *number) value(i int) int {
	g := n.groups[i]
	return decimal(n.digits[g.sum-g.size : g.sum])
}

func (n *number) isDate() bool {
	if n.count < 3 || n.groups[1].size > 2 || n.groups[1].separator != n.groups[2].separator {
		return false
	}
	a, b, c := n.value(0), n.value(1), n.value(2)
	return isYear(a) && isMonthAndDay(b, c) || isYear(c) && (isMonthAndDay(a, b) || isMonthAndDay(b, a)) && n.groups[0].size <= 2
}

func isYear(y int) bool { return y >= 1900 && y < 2100 }

func isMonthAndDay(m, d int) bool { return m >= 1 && m <= 12 && d >= 1 && d <= 31 }

func decimal(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}
