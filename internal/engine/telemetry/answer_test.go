package telemetry

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

func TestCollectorsAnswersAreReadAsOTLPSays(t *testing.T) {
	const pb, js = "application/x-protobuf", "application/json; charset=utf-8"
	secrets := wire.Secrets(&url.URL{Path: "/v1/traces", RawQuery: "key=greengage"}, http.Header{"Authorization": {"Bearer mirabelle"}, "X-Team": {"o"}})
	for _, c := range []struct {
		status                 int
		kind, retryAfter, body string
		says                   string
		retry                  bool
		after                  time.Duration
	}{
		{status: 200, kind: pb},
		{status: 200, kind: pb, body: "\x0a\x00"},
		{status: 200, kind: pb, body: "\x0a\x06\x12\x04hint"}, // a warning rejects nothing
		{status: 200, kind: pb, body: "\x0a\xff"},
		{status: 200, kind: js, body: `{"partialSuccess":{"rejectedSpans":"0"}}`},
		{status: 202, kind: "text/html", body: "\x0a\x02\x08\x01"},
		{status: 200, kind: pb, body: "\x0a\x0b\x08\x03\x12\x07too old", says: "rejected a part of a batch: too old"},
		{status: 200, kind: js, body: `{"partialSuccess":{"rejectedSpans":"3","errorMessage":"too old"}}`, says: "a batch: too old"},
		{status: 200, kind: js, body: `{"partialSuccess":{"rejectedDataPoints":10}}`, says: "a part of a batch"},
		{status: 400, kind: pb, body: "\x08\x03\x12\x07no team", says: "400 Bad Request: no team"},
		{status: 401, kind: js, body: `{"code":16,"message":"no team"}`, says: "401 Unauthorized: no team"},
		{status: 401, kind: js, body: `{"message":"mirabelle is no key"}`, says: "401 Unauthorized"},
		{status: 403, kind: js, body: `{"message":"nor is greengage"}`, says: "403 Forbidden"},
		{status: 500, retryAfter: "7", body: "a proxy's page", says: "500 Internal Server Error"},
		{status: 429, retryAfter: "7", says: "429 Too Many Requests", retry: true, after: 7 * time.Second},
		{status: 503, retryAfter: "soon", says: "503 Service Unavailable", retry: true},
	} {
		got := readAnswer(&http.Response{
			StatusCode: c.status, Header: http.Header{"Content-Type": {c.kind}, "Retry-After": {c.retryAfter}}, Body: io.NopCloser(strings.NewReader(c.body)),
		}, secrets)
		if (got.err == nil) != (c.says == "") || got.err != nil && !strings.HasSuffix(got.err.Error(), c.says) || got.retry != c.retry || got.after != c.after {
			t.Errorf("%d %q: got %v, retry %v after %v", c.status, c.body, got.err, got.retry, got.after)
		}
	}
	if wait := wire.AskedWait(http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}); wait < time.Minute {
		t.Errorf("a date in an hour is a wait of %v", wait)
	}
}
