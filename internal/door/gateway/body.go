package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

const (
	maxBody = 16 << 20
	// Bodies past smallBody share largeBodies, which they take as their bytes come.
	smallBody   = 32 << 10
	largeBodies = 128 << 20
	readWait    = 10 * time.Second // for a small body, as httpserver allows
	minBodyRate = 128 << 10        // bytes a second, beyond readWait
)

var (
	errBodyTooLarge  = fmt.Errorf("the request is larger than %d MiB", maxBody>>20)
	errTooManyBodies = errors.New("too many large requests are open")
)

// readBody returns the whole of a POST's body, or answers it. Streaming it on
// instead would let a server's early reply cut it off.
func (q *request) readBody() (body []byte, ok bool) {
	var err error
	switch n := q.r.ContentLength; {
	case !isJSON(q.r.Header):
		q.refuseBody(http.StatusUnsupportedMediaType, "the request must be application/json, and not compressed")
		return nil, false
	case n > maxBody:
		err = errBodyTooLarge
	case n >= 0 && n <= smallBody:
		body = make([]byte, n)
		_, err = io.ReadFull(q.r.Body, body)
	default:
		body, err = io.ReadAll(&meteredBody{request: q})
	}
	switch {
	case err == nil:
		return bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")), true
	case errors.Is(err, errBodyTooLarge):
		q.refuseBody(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, errTooManyBodies):
		q.refuseBody(http.StatusServiceUnavailable, err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		q.refuseBody(http.StatusRequestTimeout, "the request came too slowly")
	default:
		q.refuseBody(http.StatusBadRequest, "the request was cut short")
	}
	return nil, false
}

// refuseBody does not wait for the rest, as net/http would to keep the connection.
func (q *request) refuseBody(status int, reason string) {
	q.w.Header().Set("Connection", "close")
	q.refuse(status, nil, reason)
}

func isJSON(h http.Header) bool {
	kind := h.Get("Content-Type")
	if kind != wire.TypeJSON {
		kind, _, _ = mime.ParseMediaType(kind)
	}
	encoding := h.Get("Content-Encoding")
	return kind == wire.TypeJSON && (encoding == "" || encoding == "identity")
}

// meteredBody reads a body that may be large, within the limits on size and time.
type meteredBody struct {
	*request
	size int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	if b.size > smallBody {
		allowed := readWait + time.Duration(b.size)*time.Second/minBodyRate
		_ = http.NewResponseController(b.w).SetReadDeadline(b.exchange.Arrived.Add(allowed)) // or the server's holds
	}
	n, err := b.r.Body.Read(p)
	if b.size += int64(n); b.size > maxBody {
		return n, errBodyTooLarge
	}
	if more := b.size - smallBody - b.charged.bodyBytes; more > 0 {
		if err := b.gateway.bodies.Take(b.caller.Share(), more); err != nil {
			return n, fmt.Errorf("%w: %w", errTooManyBodies, err)
		}
		b.charged.bodyBytes += more
	}
	return n, err
}
