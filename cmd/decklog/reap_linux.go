package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// Only a lock taken in an init keeps main on the first thread.
func init() {
	if os.Getpid() == 1 {
		runtime.LockOSThread()
	}
}

// reapOrphans runs the command, and as PID 1 also collects the processes that its
// servers leave behind. Linux gives orphans to the first thread, and a child to the
// thread that started it. The first thread starts none and waits only for its own,
// so no status that os/exec is waiting for is taken.
func reapOrphans(command func()) {
	if os.Getpid() != 1 {
		command()
		return
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go command()
	for {
		// An error says that there is no child.
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WNOTHREAD, nil); pid <= 0 {
			<-ended
		}
	}
}
