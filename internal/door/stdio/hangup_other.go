//go:build !unix

package stdio

import "io"

// hungUp cannot tell here; a dead client shows at the next write.
func hungUp(io.Writer) bool { return false }
