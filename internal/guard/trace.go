package guard

import (
	"encoding/hex"
	"strings"

	"github.com/oklog/ulid/v2"
)

// traceID returns the trace that the caller names. Anything but hex or a UUID
// could be a secret or an attack on whoever reads the log, so in its place the
// call's own id serves, which keeps the index of traces in time order.
func traceID(c *Call, callID string) string {
	if id := parseTrace(c.Meta.Traceparent); id != "" {
		return id
	}
	for _, name := range [...]string{"Traceparent", "X-Request-Id", "X-Trace-Id"} {
		if id := parseTrace(c.Header.Get(name)); id != "" {
			return id
		}
	}
	id := ulid.MustParse(callID)
	return hex.EncodeToString(id[:])
}

func parseTrace(s string) string {
	if len(s) >= 55 && s[2] == '-' && s[35] == '-' && s[52] == '-' { // a W3C traceparent
		s = s[3:35]
	}
	digits := s
	if len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' {
		digits = s[:8] + s[9:13] + s[14:18] + s[19:23] + s[24:]
	}
	if len(digits) < 8 || len(digits) > 32 || strings.Trim(digits, "0") == "" || strings.Trim(digits, "0123456789abcdefABCDEF") != "" {
		return ""
	}
	return strings.ToLower(s)
}
