package call

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzParseTrace(f *testing.F) {
	hexOrUUID := regexp.MustCompile(`^([0-9a-f]{8,32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	f.Add("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	f.Add("123E4567-e89b-12d3-a456-426614174000")
	f.Fuzz(func(t *testing.T, header string) {
		if id := ParseTrace(header); id != "" && (!hexOrUUID.MatchString(id) || !strings.Contains(strings.ToLower(header), id)) {
			t.Fatalf("got %q", id)
		}
	})
}
