// Package descriptors divides the limit on open files, so that whatever callers
// do, the journal and the store can still open theirs.
package descriptors

import (
	"errors"
	"syscall"
)

// ErrScarce refuses a connection or a process that would use what is kept back.
var ErrScarce = errors.New("too many files are open; the rest are kept for the journal and the store")

// atStart is about how many a process has open before its first caller.
const atStart = 16

// Budget is how many descriptors each use may have.
type Budget struct {
	Waiting   int // connections on which no caller is being served
	Processes int // the pipes and handles of stdio servers
	Requests  int // connections of callers who are being served, and those to their servers
	Idle      int // those to one server that are kept for a few seconds after use
}

// Divide returns the budget under the present limit.
func Divide() Budget {
	all := limit()
	spare := max(all-keptBack(all)-atStart, 16)
	part := max(min(spare/4, 4096), spare/8)
	return Budget{Waiting: part, Processes: part, Requests: spare - 2*part, Idle: min(spare/16, 1024)}
}

func keptBack(all int) int { return min(max(all/8, 32), 256, all/2) }

// Check returns ErrScarce if a descriptor that has just been opened is one of those
// kept back. The system gives out the lowest free number, so this holds whatever
// the budget has not counted.
func Check(c syscall.RawConn) (err error) {
	all := limit()
	_ = c.Control(func(fd uintptr) { // one that is closed takes up nothing
		if numbered && int(fd) >= all-keptBack(all) {
			err = ErrScarce
		}
	})
	return err
}

// CheckOpen is Check for a file or a connection.
func CheckOpen(c syscall.Conn) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return Check(raw)
}
