package redact

import (
	"slices"
	"strings"
)

// PathMayHoldKey reports whether the path of a server's URL should be kept like a
// credential. Such keys have no form to know them by, so a long part is taken for one.
func PathMayHoldKey(path string) bool {
	return Text(path) != path || slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return len(part) >= 16 && (strings.ContainsAny(part, "0123456789") || len(part) >= 20 && part != strings.ToLower(part))
	})
}
