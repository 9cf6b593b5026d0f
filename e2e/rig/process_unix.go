//go:build unix

package rig

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// Alive reports whether a process still runs. One that nobody has reaped, as
// happens in a container, does not.
func Alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}
