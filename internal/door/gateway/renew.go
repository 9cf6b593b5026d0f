package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

// A GET that is cut with its token ends on an event id of ours, since the Go SDK
// gives up its whole session once six streams in a row have brought no new id.
// Ours is this prefix, a time, a colon, and the server's last id if there is one.
const renewalPrefix = "decklog-renewal-"

var errTokenExpired = errors.New("the token has expired")

// endWithToken cuts a stream when its token runs out, on which its client opens another
// with the next. A call is left to finish: it has a timeout, and its outcome would be lost.
func (q *request) endWithToken() (stop func()) {
	expiry, hasToken := q.caller.TokenExpiry()
	if !hasToken {
		return func() {}
	}
	ctx, stop := context.WithDeadlineCause(q.r.Context(), expiry, errTokenExpired)
	q.r, q.exchange.Connection = q.r.WithContext(ctx), ctx
	return stop
}

// askToRenew ends a GET's stream, if its token has run out.
func (r *reply) askToRenew() {
	if errors.Is(context.Cause(r.r.Context()), errTokenExpired) && r.r.Method == http.MethodGet {
		r.write(fmt.Appendf(nil, "event: renewal\nid: %s%d:%s\n\n", renewalPrefix, time.Now().UnixMilli(), r.lastEventID))
	}
}

// restoreEventID leaves in the request only the id that the server gave.
func (r *reply) restoreEventID() {
	r.lastEventID = r.r.Header.Get(wire.HeaderLastEvent)
	if !strings.HasPrefix(r.lastEventID, renewalPrefix) {
		return
	}
	_, r.lastEventID, _ = strings.Cut(r.lastEventID, ":")
	r.r.Header.Del(wire.HeaderLastEvent)
	if r.lastEventID != "" {
		r.r.Header.Set(wire.HeaderLastEvent, r.lastEventID)
	}
}
