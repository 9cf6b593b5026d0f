package logtools

import (
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/wire"
)

// inProcess holds each response whole, which suits a server that never streams.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	r.Header.Set("Accept", "application/json, text/event-stream") // the SDK insists on both, and a plain script names neither
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if w.Code == http.StatusBadRequest && w.Header().Get("Content-Type") != "application/json" && r.GetBody != nil {
		return refusal(r)
	}
	return w.Result(), nil
}

// refusal answers a message that the SDK has turned down in plain text, which a
// client would take for a broken server.
func refusal(r *http.Request) (*http.Response, error) {
	body, err := r.GetBody()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	raw, err := bridge.ReadFrame(body, r.ContentLength)
	if err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	served := []string{wire.MethodInitialize, wire.MethodDiscover, wire.MethodList, wire.MethodCall, "ping"}
	switch f := wire.Split(raw); {
	case f.IsBatch(), f.IsRequest() && slices.Contains(served, f.Method):
		w.WriteHeader(http.StatusBadRequest)
		w.Body.Write(wire.Error(f.ID, wire.CodeInvalidRequest, "the request is not valid in any revision of MCP that decklog speaks").Raw)
	case f.IsRequest():
		w.Body.Write(wire.Error(f.ID, jsonrpc.CodeMethodNotFound, "there is no such method").Raw)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
	return w.Result(), nil
}
