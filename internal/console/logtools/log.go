// Package logtools lets callers read their workspace's call log: as four MCP
// tools, and through the queries that the REST API shares with them.
package logtools

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
	"github.com/decklog/decklog/internal/wire"
)

const (
	defaultLimit = 50
	maxLimit     = 100
	catchUpWait  = 500 * time.Millisecond
)

// ErrNoCall means that the workspace has no such call.
var ErrNoCall = errors.New("no call has this call id or trace id; it may still be running, or have been pruned")

// Log is one workspace's call log. What is wrong with a query is told by a
// *calllog.ParamError; for the store's errors there is PublicError.
type Log struct {
	Engine    *engine.Engine
	Workspace string
	Caller    string // whose share of the engine's Scans applies
	Owner     string // if set, only this caller's rows are there
}

// Share is the caller as the limits that callers share know it.
func (l Log) Share() fair.Caller { return fair.Caller{Workspace: l.Workspace, ID: l.Caller} }

// List returns rows without their bodies, newest first. q holds filters, limit and cursor.
func (l Log) List(ctx context.Context, q url.Values) (page Page[jsontext.Value], err error) {
	f, limit, err := l.listQuery(ctx, q)
	if err != nil {
		return page, err
	}
	if q.Get("cursor") == "" {
		l.catchUp(ctx)
	}
	if f.Grep != "" { // a short or common text can cost a reading of every body
		release, err := l.Engine.Scans.Acquire(ctx, l.Share(), 1)
		if err != nil {
			return page, err
		}
		defer release()
	}
	rows, err := l.Engine.Store.Calls(ctx, f, store.Page{Cursor: q.Get("cursor"), Limit: limit + 1})
	if errors.Is(err, store.ErrBadCursor) {
		return page, BadCursor()
	} else if err != nil {
		return page, err
	}
	items := make([]jsontext.Value, len(rows))
	for i, row := range rows {
		items[i] = row.AppendJSON(nil, false)
	}
	page = NewPage(items, limit, func(i int) string { return rows[i].ID })
	gap, err := l.Engine.Store.TimelineGap(ctx, f)
	if gap != nil {
		page.Incomplete = insight.Incomplete(gap)
	}
	return page, err
}

// Runs returns the runs that have a matching call, the last to start first. q holds filters, limit and cursor.
func (l Log) Runs(ctx context.Context, q url.Values) (page Page[jsontext.Value], err error) {
	f, limit, err := l.listQuery(ctx, q)
	if err != nil {
		return page, err
	}
	l.catchUp(ctx)
	release, err := l.Engine.Scans.Acquire(ctx, l.Share(), 1)
	if err != nil {
		return page, err
	}
	defer release()
	runs, err := l.Engine.Store.Runs(ctx, f, q.Get("cursor"), limit+1)
	if errors.Is(err, store.ErrBadCursor) {
		return page, BadCursor()
	}
	items := make([]jsontext.Value, len(runs))
	for i, run := range runs {
		items[i] = run.AppendJSON(nil)
	}
	return NewPage(items, limit, func(i int) string { return runs[i].FirstCall }), err
}

// Get returns a row, by call id or trace id, with its bodies and its key's present name.
func (l Log) Get(ctx context.Context, id string) (jsontext.Value, error) {
	l.catchUp(ctx)
	row, err := l.Engine.Store.CallWithin(ctx, calllog.Filter{Workspace: l.Workspace, Owner: l.Owner}, strings.TrimSpace(id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, ErrNoCall
	}
	if err != nil {
		return nil, err
	}
	name, err := l.Engine.Store.DisplayName(ctx, l.Workspace, row.KeyID)
	quoted := []byte("null")
	if name != "" {
		quoted = wire.Quote(name)
	}
	return wire.Set(row.AppendJSON(nil, true), "key_name", quoted), err
}

// Summary returns counts and latency for each group of calls. q holds filters and by.
func (l Log) Summary(ctx context.Context, q url.Values) (*insight.Summary, error) {
	f, err := l.filter(ctx, q, "by")
	if err != nil {
		return nil, err
	}
	s := &insight.Summary{By: insight.ByTool, Rules: l.Engine.Guard.Settings().Policy}
	if name := q.Get("by"); name != "" {
		if s.By, err = insight.ParseBy(name); err != nil {
			return nil, &calllog.ParamError{Name: "by", Cause: err}
		}
	}
	l.catchUp(ctx)
	release, err := l.Engine.Scans.Acquire(ctx, l.Share(), 1)
	if err != nil {
		return nil, err
	}
	defer release()
	return s, s.AddAll(l.Engine.Store.EachCall(ctx, f, store.Page{OldestFirst: true}))
}

// PublicError returns what a caller is told of a store's error. The cause may name the
// database, so it goes to the operator, unless they know of an outage already.
func (l Log) PublicError(ctx context.Context, cause error) string {
	if ctx.Err() == nil && !l.Engine.Recorder.Stats().StoreDown {
		l.Engine.Guard.Log.Warn("a caller's query failed", "error", cause)
	}
	return "the store cannot answer this at the moment; decklog's stderr has the cause"
}

func (l Log) listQuery(ctx context.Context, q url.Values) (f calllog.Filter, limit int, err error) {
	if f, err = l.filter(ctx, q, "limit", "cursor"); err == nil {
		limit, err = Limit(q)
	}
	return f, limit, err
}

func (l Log) filter(ctx context.Context, q url.Values, except ...string) (calllog.Filter, error) {
	q = maps.Clone(q)
	for _, name := range except {
		q.Del(name)
	}
	f, err := calllog.ParseFilter(q, time.Now().UTC()) // the caller cannot know this machine's zone
	f.Workspace, f.Owner = l.Workspace, l.Owner
	if err == nil && f.Run != "" {
		l.catchUp(ctx)
		f.Run, err = l.Engine.Store.ResolveRun(ctx, f)
	}
	return f, err
}

// catchUp waits for the batch that holds this process's latest rows, so that an
// agent finds the call that has just failed.
func (l Log) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	s := l.Engine.Recorder.Stats()
	for due := s.Stored + s.Lost + int64(s.Queued); s.Stored+s.Lost < due && !s.StoreDown; s = l.Engine.Recorder.Stats() {
		if !wait.For(ctx, 5*time.Millisecond) {
			return
		}
	}
}
