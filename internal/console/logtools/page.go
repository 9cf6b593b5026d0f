package logtools

import (
	"errors"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/record/calllog"
)

// Page is part of a list. Next is nil on the last.
type Page[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next_cursor"`
	// Incomplete says why a record's calls may not all be listed.
	Incomplete string `json:"incomplete,omitzero"`
}

// NewPage makes a page from up to limit+1 items, of which the extra one only
// shows that there is a next page.
func NewPage[T any](items []T, limit int, cursor func(i int) string) Page[T] {
	if len(items) <= limit {
		return Page[T]{Items: items}
	}
	return Page[T]{Items: items[:limit], Next: new(cursor(limit - 1))}
}

// Limit reads a query's page size. Who asks for more than a page holds gets a full one.
func Limit(q url.Values) (int, error) {
	if q.Get("limit") == "" {
		return defaultLimit, nil
	}
	n, err := strconv.Atoi(q.Get("limit"))
	if err != nil && !errors.Is(err, strconv.ErrRange) || n < 1 {
		return 0, &calllog.ParamError{Name: "limit", Cause: errors.New("it is a whole number above 0")}
	}
	return min(n, maxLimit), nil
}

// BadCursor is the error for a cursor that no page gave.
func BadCursor() error {
	return &calllog.ParamError{Name: "cursor", Cause: errors.New("it must be the next_cursor of the page before")}
}

// Encode returns a query's answer as JSON, with what was stored left as it is.
func Encode[T any](answer T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer, json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}
