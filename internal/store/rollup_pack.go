package store

import (
	"encoding/binary"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/tally"
)

// A period is packed like a row's fields, so that one statement reads or writes
// all of its tools.

func packPeriod(b []byte, p *tally.Period) []byte {
	b = binary.AppendVarint(b, int64(len(p.Tools)))
	tools := make([]*tally.Counts, 0, len(p.Tools))
	for tool, c := range p.Tools {
		b, tools = packCounts(packText(packText(b, tool.Server), tool.Name), c), append(tools, c)
	}
	b = binary.AppendVarint(b, int64(len(p.Callers)))
	for caller, c := range p.Callers {
		b = packCounts(packText(packText(b, caller.ID), caller.Client), c)
	}
	for _, c := range tools { // last, where an older binary ignores them
		b = packHistogram(packHistogram(b, c.Took.Calls), c.Took.Micros)
	}
	return b
}

func packCounts(b []byte, c *tally.Counts) []byte {
	b = binary.AppendVarint(packText(b, string(c.Effect)), c.Calls)
	b = binary.AppendVarint(b, int64(len(c.Errors)))
	for code, n := range c.Errors {
		b = binary.AppendVarint(packText(b, string(code)), n)
	}
	return packHistogram(b, c.Latency)
}

func packHistogram(b []byte, h tally.Histogram) []byte {
	b = binary.AppendVarint(binary.AppendVarint(b, int64(h.First)), int64(len(h.Counts)))
	for _, n := range h.Counts {
		b = binary.AppendVarint(b, n)
	}
	return b
}

// unpackPeriod takes a damaged period for an empty one: a chart is not worth a
// log that cannot be written.
func unpackPeriod(startMS int64, b []byte) *tally.Period {
	p, u := tally.NewPeriod(time.UnixMilli(startMS)), unpacker{bytes: b, text: string(b)}
	var tools []*tally.Counts
	for range u.nextLength() {
		tool, c := tally.Tool{Server: u.nextText(), Name: u.nextText()}, u.nextCounts()
		p.Tools[tool], tools = c, append(tools, c)
	}
	for range u.nextLength() {
		caller := tally.Caller{ID: u.nextText(), Client: u.nextText()}
		p.Callers[caller] = u.nextCounts()
	}
	for _, c := range tools {
		c.Took = tally.Durations{Calls: u.nextHistogram(), Micros: u.nextHistogram()}
	}
	if u.damaged {
		return tally.NewPeriod(p.Start)
	}
	return p
}

func (u *unpacker) nextCounts() *tally.Counts {
	c := &tally.Counts{Effect: call.Effect(u.nextText()), Calls: u.nextNumber()}
	for range u.nextLength() {
		c.AddErrors(call.Code(u.nextText()), u.nextNumber())
	}
	c.Latency = u.nextHistogram()
	return c
}

func (u *unpacker) nextHistogram() tally.Histogram {
	first := u.nextNumber()
	u.damaged = u.damaged || first < 0 || first >= tally.Bins
	h := tally.Histogram{First: int(first), Counts: make([]int64, u.nextLength())}
	for i := range h.Counts {
		h.Counts[i] = u.nextNumber()
	}
	return h
}
