package web

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
)

// tailRows is about how many calls one answer adds to the live tail.
const tailRows = 500

// tail is where the live tail goes on. Like `logs --follow` it goes by the order
// of storing, since a slow call is stored long after newer ones.
type tail struct {
	After  int64
	Behind bool // more may be there already
}

// Live reports whether the address asks for the live tail.
func (v *visit) Live() bool { return v.query("live") != "" }

// storedSince returns the matching calls past a position, the last stored first.
func (v *visit) storedSince(f calllog.Filter, position string) (rows []*calllog.Row, t *tail, err error) {
	t = &tail{Behind: true}
	if t.After, err = strconv.ParseInt(position, 10, 64); err != nil {
		return nil, nil, &problem{http.StatusBadRequest, "The live tail has lost its place", "Start again from the list of calls."}
	}
	for start := time.Now(); t.Behind && len(rows) < tailRows && time.Since(start) < searchPatience; {
		more, next, err := v.engine.Store.CallsAfter(v.ctx, f, t.After)
		if err != nil {
			return nil, nil, err
		}
		rows, t.After, t.Behind = append(rows, more...), next, next != t.After
	}
	slices.Reverse(rows)
	return rows, t, nil
}
