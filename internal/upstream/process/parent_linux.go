package process

import (
	"runtime"
	"syscall"
)

// dieWithParent makes kill -9 of decklog reach the server, as it would have
// without the wrapper.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// holdThread keeps the starting thread alive, because Linux sends that signal
// when the thread ends, not the process.
func holdThread() (release func()) {
	runtime.LockOSThread()
	return runtime.UnlockOSThread
}
