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
// A new field goes at the end. Older binaries ignore it, and in older rows it
// reads as zero.

func packFields(b []byte, r *calllog.Row) []byte {
	for _, s := range textFields(r) {
		b = packText(b, *s)
	}
	var truncated int64
	if r.Truncated {
		truncated = 1
	}
	for _, n := range [...]int64{
		r.Time.Unix(), int64(r.Time.Nanosecond()), int64(r.HTTPStatus),
		int64(r.Duration), int64(r.Run), r.ResultBytes, truncated,
	} {
		b = binary.AppendVarint(b, n)
	}
	return packList(packList(b, r.Warnings), r.Records)
}

func unpackFields(b []byte, r *calllog.Row) error {
	u := unpacker{bytes: b, text: string(b)}
	for _, s := range textFields(r) {
		*s = u.nextText()
	}
	r.Time = time.Unix(u.nextNumber(), u.nextNumber()).UTC()
	r.HTTPStatus = int(u.nextNumber())
	r.Duration = time.Duration(u.nextNumber())
	r.Run = time.Duration(u.nextNumber())
	r.ResultBytes = u.nextNumber()
	r.Truncated = u.nextNumber() != 0
	r.Warnings = nextList[call.Code](&u)
	r.Records = nextList[string](&u)
	if u.damaged {
		return errors.New("its fields are damaged")
	}
	return nil
}

func textFields(r *calllog.Row) [15]*string {
	return [...]*string{
		&r.Workspace, (*string)(&r.Source), &r.Server, &r.Profile, &r.KeyID, &r.User, &r.Client, &r.Session,
		&r.Tool, (*string)(&r.Effect), (*string)(&r.Error), &r.ToolCode, &r.ResultType, &r.Continues, &r.TraceID,
	}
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
