//go:build unix

package cli

import "syscall"

// detached lets a process outlive the signals that end its starter's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
