package store

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

func TestEraseLeavesNothingInTheIndexesAndHidesNoOtherCall(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		const secret = "zyxwquokka"
		ctx, rows := t.Context(), wordyLog(rand.New(rand.NewPCG(3, 4)), 900)
		var erased []string
		for i, row := range rows {
			row.Records = []string{"customer:other", "order:7"}
			if i%40 == 0 {
				row.Records, row.Target, row.Sealed = []string{"customer:ana", "order:7", "file:/" + secret}, secret, []byte(secret)
				row.Arguments, erased = redact.Stored([]byte(`"`+secret+`"`)), append(erased, row.ID)
			}
		}
		for batch := range slices.Chunk(rows, 280) { // the last stays outside the index of text
			insert(t, n.Store, batch...)
		}
		held := proposal(`{}`)
		held.Workspace = "default"
		n.execAll(`UPDATE approvals SET call_id = '` + erased[0] + `' WHERE id = '` + n.propose(held).ID + `'`)
		traces := func() (blocks, terms int) {
			bitmaps, err := readAll(ctx, n.Store, scanOne[[]byte], `SELECT bitmap FROM call_grams`)
			n.check(err)
			l := newTermList("default", nil)
			return len(slices.DeleteFunc(bitmaps, func(b []byte) bool { return !mayHold(b, []byte(secret)) })),
				int(queryNumber(t, n.Store, `SELECT count(*) FROM call_terms WHERE term IN ($1, $2)`, int64(l.term(recordField, "ana")), int64(l.term(recordField, "/"+secret))))
		}
		if blocks, terms := traces(); blocks == 0 || terms == 0 {
			t.Fatal("the indexes never had it")
		}

		n.check(n.Erase(ctx, calllog.Erasure{Workspace: "default", Record: "customer:ana"}))
		n.check(n.Purge(ctx))
		if blocks, terms := traces(); blocks+terms+n.count("sealed_bodies")+n.count("approval_inputs WHERE sealed IS NOT NULL")+n.count("approvals WHERE "+isOpen) > 0 {
			t.Errorf("%d blocks and %d terms are left, or a sealed body, or the approval", blocks, terms)
		}
		for f, want := range map[calllog.Filter]int{
			{Record: "order:7"}: 900, {Record: "customer:other"}: 900 - len(erased), {Grep: "wört"}: 900 - len(erased), {Client: "c0"}: 700,
		} {
			f.Workspace = "default"
			found, err := n.Calls(ctx, f, Page{Bodies: true})
			if err != nil || len(found) != want {
				t.Errorf("%+v finds %d calls, want %d: %v", f, len(found), want, err)
			}
			for _, row := range found {
				if bytes.Contains(row.AppendJSON(nil, true), []byte(secret)) || slices.Contains(row.Warnings, call.Erased) != slices.Contains(erased, row.ID) {
					t.Fatalf("a row is %s", row.AppendJSON(nil, true))
				}
			}
		}
	})
}
