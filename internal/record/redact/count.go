package redact

import "github.com/decklog/decklog/internal/jsonscan"

// countItems reads a body for `bodies: count`. The items of an object are
// those of its longest list, or else its keys; those of a result are its
// payload's, or else its blocks of content.
func countItems(src []byte, z zone) int {
	c := jsonscan.Cursor{Src: src}
	if c.Peek() != '{' {
		return countList(&c)
	}
	keys, longest, payload := 0, -1, -1
	for ; c.More(keys, '}'); keys++ {
		inner, _ := z.member(c.Key())
		first := c.Peek()
		start := c.Pos
		if first == '[' {
			longest = max(longest, countList(&c))
		} else {
			c.Skip()
		}
		switch {
		case z == zoneResult && inner == zonePayload:
			payload = countItems(src[start:c.Pos], zonePayload)
		case inner == zoneBlock && first == '[' && payload < 0:
			payload = countInText(src[start:c.Pos])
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
func countList(c *jsonscan.Cursor) int {
	if c.Peek() != '[' {
		c.Skip()
		return 1
	}
	if !c.More(0, ']') {
		return 0
	}
	commas, _ := c.SkipRest()
	return 1 + commas
}

// countInText counts the items of the JSON in the first block of content, or
// returns -1.
func countInText(blocks []byte) int {
	c := jsonscan.Cursor{Src: blocks}
	if !c.More(0, ']') || c.Peek() != '{' {
		return -1
	}
	for n := 0; c.More(n, '}'); n++ {
		if string(c.Key()) != "text" || c.Peek() != '"' {
			c.Skip()
			continue
		}
		var buf []byte
		if raw := c.Str(); mayHoldJSON(raw) {
			text, whole := unescape(&buf, raw, searchBytes)
			inner := jsonscan.Cursor{Src: text}
			inner.Skip()
			if whole && inner.Finish() {
				return countItems(text, zonePayload)
			}
		}
	}
	return -1
}
