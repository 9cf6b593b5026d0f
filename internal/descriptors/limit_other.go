//go:build !unix

package descriptors

// A handle's number says nothing of how many are open, and only memory limits them.
const numbered = false

func limit() int { return 1 << 16 }
