package guard

import (
	"encoding/hex"

	"github.com/oklog/ulid/v2"

	"github.com/decklog/decklog/internal/call"
)

// traceID returns the trace that the caller names. Anything but hex or a UUID
// could be a secret or an attack on whoever reads the log, so in its place the
// call's own id serves, which keeps the index of traces in time order.
func traceID(c *Call, callID string) string {
	if id := call.ParseTrace(c.Meta.Traceparent); id != "" {
		return id
	}
	for _, name := range [...]string{"Traceparent", "X-Request-Id", "X-Trace-Id"} {
		if id := call.ParseTrace(c.Header.Get(name)); id != "" {
			return id
		}
	}
	id := ulid.MustParse(callID)
	return hex.EncodeToString(id[:])
}
