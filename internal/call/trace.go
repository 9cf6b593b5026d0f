package call

import "strings"

// ParseTrace returns the trace id that s is, or that a traceparent holds, or else "".
func ParseTrace(s string) string {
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
