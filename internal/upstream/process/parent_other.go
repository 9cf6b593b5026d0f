//go:build !linux

package process

import "syscall"

// Only Linux has a parent-death signal. On Windows the job object does that work.
func dieWithParent(*syscall.SysProcAttr) {}

func holdThread() (release func()) { return func() {} }
