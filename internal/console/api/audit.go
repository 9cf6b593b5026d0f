package api

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/record/calllog"
)

func (q *request) trail() audit.Trail {
	return audit.Trail{Store: q.Engine.Store, Workspace: q.Workspace}
}

func listEntries(q *request) ([]byte, error) {
	limit, err := logtools.Limit(q.query)
	if err != nil {
		return nil, err
	}
	query := audit.Query{Call: strings.ToUpper(q.query.Get("call")), NewestFirst: true, Limit: limit + 1}
	if query.Call != "" && !call.IsID(query.Call) {
		return nil, &calllog.ParamError{Name: "call", Cause: errors.New("it is not a call's id")}
	}
	if cursor := q.query.Get("cursor"); cursor != "" {
		if query.From, err = strconv.ParseInt(cursor, 10, 64); err != nil || query.From < 1 {
			return nil, logtools.BadCursor()
		}
	}
	var lines []jsontext.Value
	var next int64 // the index of the extra entry, with which the next page starts
	for r, err := range q.Engine.Store.Entries(q.Context(), q.Workspace, query) {
		if err == nil {
			_, err = r.Entry() // what is not an entry must not pass for one
		}
		if err != nil {
			return nil, err
		}
		lines, next = append(lines, r.Line), r.Index
	}
	return logtools.Encode(logtools.NewPage(lines, limit, func(int) string { return strconv.FormatInt(next, 10) }), nil)
}

func exportTrail(q *request) ([]byte, error) { return nil, q.trail().Export(q.Context(), q.out) }

func checkpoint(q *request) ([]byte, error) {
	release, err := q.Engine.Scans.Acquire(q.Context(), q.Share(), 1)
	if err != nil {
		return nil, err
	}
	defer release()
	return q.Engine.Store.Checkpoint(q.Context(), q.trail())
}

func publicKey(q *request) ([]byte, error) {
	public, err := audit.PublicKeyOf(q.Engine.Key, q.Workspace)
	if err != nil {
		return nil, err
	}
	return []byte(public.String() + "\n"), nil
}
