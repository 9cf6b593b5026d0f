package store

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

// All of a row but its id and bodies is packed into one column, because the
// driver's price is per value, on the way in and on the way out. A number is a
// varint; a text or a list is its length and then its content.
//
// Only its place tells one field from another, so a new one joins calllog.LastFields.

func packFields(b []byte, r *calllog.Row) []byte {
	var truncated int64
	if r.Truncated {
		truncated = 1
	}
	b = packText(b, r.Workspace)
	b = packText(b, string(r.Source))
	b = packText(b, r.Server)
	b = packText(b, r.Profile)
	b = packText(b, r.KeyID)
	b = packText(b, r.User)
	b = packText(b, r.Client)
	b = packText(b, r.Session)
	b = packText(b, r.Tool)
	b = packText(b, string(r.Effect))
	b = packText(b, string(r.Error))
	b = packText(b, r.ToolCode)
	b = packText(b, r.ResultType)
	b = packText(b, r.Continues)
	b = packText(b, r.TraceID)
	b = binary.AppendVarint(b, r.Time.Unix())
	b = binary.AppendVarint(b, int64(r.Time.Nanosecond()))
	b = binary.AppendVarint(b, int64(r.HTTPStatus))
	b = binary.AppendVarint(b, int64(r.Duration))
	b = binary.AppendVarint(b, int64(r.Run))
	b = binary.AppendVarint(b, r.ResultBytes)
	b = binary.AppendVarint(b, truncated)
	b = packList(b, r.Warnings)
	b = packList(b, r.Records)
	b = packText(b, r.Method)
	for _, f := range &calllog.LastFields {
		b = packText(b, *f.In(r))
	}
	return b
}

func unpackFields(b []byte, r *calllog.Row) error {
	u := unpacker{bytes: b, text: string(b)}
	r.Workspace = u.nextText()
	r.Source = calllog.Source(u.nextText())
	r.Server = u.nextText()
	r.Profile = u.nextText()
	r.KeyID = u.nextText()
	r.User = u.nextText()
	r.Client = u.nextText()
	r.Session = u.nextText()
	r.Tool = u.nextText()
	r.Effect = call.Effect(u.nextText())
	r.Error = call.Code(u.nextText())
	r.ToolCode = u.nextText()
	r.ResultType = u.nextText()
	r.Continues = u.nextText()
	r.TraceID = u.nextText()
	r.Time = time.Unix(u.nextNumber(), u.nextNumber()).UTC()
	r.HTTPStatus = int(u.nextNumber())
	r.Duration = time.Duration(u.nextNumber())
	r.Run = time.Duration(u.nextNumber())
	r.ResultBytes = u.nextNumber()
	r.Truncated = u.nextNumber() != 0
	r.Warnings = nextList[call.Code](&u)
	r.Records = nextList[string](&u)
	r.Method = u.nextText()
	for _, f := range &calllog.LastFields {
		*f.In(r) = u.nextText()
	}
	if u.damaged {
		return errors.New("its fields are damaged")
	}
	return nil
}

func packText(b []byte, s string) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

func packList[T ~string](b []byte, list []T) []byte {
	b = binary.AppendVarint(b, int64(len(list)))
	for _, s := range list {
		b = packText(b, string(s))
	}
	return b
}

type unpacker struct {
	bytes   []byte
	text    string // the same bytes: all of a row's strings share this one copy
	at      int
	damaged bool
}

func (u *unpacker) nextNumber() int64 {
	n, size := binary.Varint(u.bytes[u.at:])
	if size <= 0 {
		u.damaged = u.damaged || u.at < len(u.bytes)
		return 0
	}
	u.at += size
	return n
}

func (u *unpacker) nextLength() int {
	n := u.nextNumber()
	if n < 0 || n > int64(len(u.bytes)-u.at) {
		u.damaged = true
		return 0
	}
	return int(n)
}

func (u *unpacker) nextText() string {
	n := u.nextLength()
	u.at += n
	return u.text[u.at-n : u.at]
}

func nextList[T ~string](u *unpacker) []T {
	n := u.nextLength()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = T(u.nextText())
	}
	return list
}
