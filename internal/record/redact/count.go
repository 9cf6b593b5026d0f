package redact

// countItems reads a body for `bodies: count`. The items of an object are
// those of its longest list, or else its keys; those of a result are its
// payload's, or else its blocks of content.
func countItems(src []byte, z zone) int {
	c := cursor{src: src}
	if c.peek() != '{' {
		return countList(&c)
	}
	keys, longest, payload := 0, -1, -1
	for ; c.more(keys, '}'); keys++ {
		inner, _ := z.member(c.key())
		first := c.peek()
		start := c.pos
		if first == '[' {
			longest = max(longest, countList(&c))
		} else {
			c.skip()
		}
		switch {
		case z == zoneResult && inner == zonePayload:
			payload = countItems(src[start:c.pos], zonePayload)
		case inner == zoneBlock && first == '[' && payload < 0:
			payload = countInText(src[start:c.pos])
		}
	}
	switch {
	case payload >= 0:
		return payload
	case longest >= 0:
		return longest
	}
	return keys
}

// countList reads a value and counts its items; what is no list is one item.
func countList(c *cursor) int {
	if c.peek() != '[' {
		c.skip()
		return 1
	}
	if !c.more(0, ']') {
		return 0
	}
	return 1 + c.skipRest()
}

// countInText counts the items of the JSON in the first block of content, or
// returns -1.
func countInText(blocks []byte) int {
	c := cursor{src: blocks}
	if !c.more(0, ']') || c.peek() != '{' {
		return -1
	}
	for n := 0; c.more(n, '}'); n++ {
		if string(c.key()) != "text" || c.peek() != '"' {
			c.skip()
			continue
		}
		var buf []byte
		if raw := c.str(); mayHoldJSON(raw) {
			text, whole := unescape(&buf, raw, searchBytes)
			inner := cursor{src: text}
			if inner.skip(); whole && inner.finish() {
				return countItems(text, zonePayload)
			}
		}
	}
	return -1
}
