package bridge

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

func newResponse(status int, contentType string, body io.ReadCloser, length int) *http.Response {
	header := http.Header{}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	return &http.Response{
		StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, Body: body, ContentLength: int64(length),
	}
}

func emptyResponse(status int) *http.Response { return newResponse(status, "", http.NoBody, 0) }

func jsonResponse(status int, body []byte) *http.Response {
	return newResponse(status, typeJSON, io.NopCloser(bytes.NewReader(body)), len(body))
}

func eventResponse(body io.ReadCloser) *http.Response {
	response := newResponse(http.StatusOK, typeEvents, body, -1)
	response.Header.Set("Cache-Control", "no-cache")
	return response
}

func refusal(status int, id wire.ID, reason string) *http.Response {
	return jsonResponse(status, wire.Error(id, wire.CodeInvalidRequest, reason).Raw)
}

// AcceptsEvents reports whether a caller asks for SSE by name. A plain script
// that sends "*/*", or nothing, expects JSON.
func AcceptsEvents(r *http.Request) bool {
	return slices.ContainsFunc(r.Header["Accept"], func(accepted string) bool { return strings.Contains(accepted, typeEvents) })
}

// ReadFrame reads a body that is one frame, whose length is -1 if it is not known.
func ReadFrame(body io.Reader, length int64) (frame []byte, err error) {
	switch {
	case length > wire.MaxFrame:
		return nil, guard.ErrTooLarge
	case length > 0:
		frame = make([]byte, length)
		_, err = io.ReadFull(body, frame)
	default:
		frame, err = io.ReadAll(io.LimitReader(body, wire.MaxFrame+1))
	}
	switch {
	case err != nil:
		return nil, err
	case len(frame) > wire.MaxFrame:
		return nil, guard.ErrTooLarge
	}
	return bytes.TrimPrefix(frame, []byte("\xef\xbb\xbf")), nil
}

const maxHeaderTools = 20_000

// headerParams remembers, from the tool lists that pass, which arguments each
// tool wants mirrored in headers.
type headerParams struct {
	mu     sync.Mutex
	byTool map[string][]wire.HeaderParam
}

func (h *headerParams) learn(listResult []byte) {
	page, _ := wire.ParseToolPage(listResult)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTool == nil || len(h.byTool) > maxHeaderTools {
		h.byTool = make(map[string][]wire.HeaderParam)
	}
	for _, tool := range page.Tools {
		if params := wire.HeaderParams(tool.InputSchema); params != nil {
			h.byTool[tool.Name] = params
		} else {
			delete(h.byTool, tool.Name)
		}
	}
}

func (h *headerParams) of(f wire.Frame) []wire.HeaderParam {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.Method != wire.MethodCall || len(h.byTool) == 0 {
		return nil
	}
	return h.byTool[wire.String(wire.Get(f.Params, "name"))]
}
