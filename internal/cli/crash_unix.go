//go:build unix

package cli

import (
	"os"
	"runtime/debug"
	"syscall"
)

// abortOnCrash makes a panic or a fatal error end the process by SIGABRT. Go would
// exit with 2, which tells a supervisor that the configuration is bad.
func abortOnCrash() {
	if os.Getenv("GOTRACEBACK") == "crash" { // someone wants the core
		return
	}
	debug.SetTraceback("crash")
	// A core would hold the key and callers' data, unredacted.
	var core syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &core) == nil {
		core.Cur = 0
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &core) // lowering it cannot fail
	}
}
