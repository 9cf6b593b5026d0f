//go:build unix

package cli

import (
	"os"
	"syscall"
)

// keepOwner saves a user from losing a file to root under sudo. Nobody else may give a file away.
func keepOwner(draft *os.File, old os.FileInfo) error {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		return draft.Chown(int(stat.Uid), int(stat.Gid))
	}
	return nil
}
