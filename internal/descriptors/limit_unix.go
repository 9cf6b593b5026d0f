//go:build unix

package descriptors

import "syscall"

const numbered = true

// limit is the soft one, which Go has raised to the hard one.
func limit() int {
	const most = 1 << 20
	var l syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &l) != nil {
		return most
	}
	return int(min(l.Cur, most))
}
