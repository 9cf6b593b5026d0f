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
	for tool, c := range p.Tools {
		b = packCounts(packText(packText(b, tool.Server), tool.Name), c)
	}
	b = binary.AppendVarint(b, int64(len(p.Callers)))
	for caller, c := range p.Callers {
		b = packCounts(packText(packText(b, caller.ID), caller.Client), c)
	}
	return b
}

func packCounts(b []byte, c *tally.Counts) []byte {
	b = binary.AppendVarint(packText(b, string(c.Effect)), c.Calls)
	b = binary.AppendVarint(b, int64(len(c.Errors)))
	for code, n := range c.Errors {
		b = binary.AppendVarint(packText(b, string(code)), n)
	}
	b = binary.AppendVarint(binary.AppendVarint(b, int64(c.Latency.First)), int64(len(c.Latency.Counts)))
	for _, n := range c.Latency.Counts {
		b = binary.AppendVarint(b, n)
	}
	return b
}

// unpackPeriod takes a damaged period for an empty one: a chart is not worth a
// log that cannot be written.
func unpackPeriod(startMS int64, b []byte) *tally.Period {
	p, u := tally.NewPeriod(time.UnixMilli(startMS)), unpacker{bytes: b, text: string(b)}
	for range u.nextLength() {
		tool := tally.Tool{Server: u.nextText(), Name: u.nextText()}
		p.Tools[tool] = u.nextCounts()
	}
	for range u.nextLength() {
		caller := tally.Caller{ID: u.nextText(), Client: u.nextText()}
		p.Callers[caller] = u.nextCounts()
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
	first := u.nextNumber()
	u.damaged = u.damaged || first < 0 || first >= tally.Bins
	c.Latency = tally.Histogram{First: int(first), Counts: make([]int64, u.nextLength())}
	for i := range c.Latency.Counts {
		c.Latency.Counts[i] = u.nextNumber()
	}
	return c
}
