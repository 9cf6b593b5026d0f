package cli

import (
	"context"
	"os"
	"runtime"
	"time"
)

// withLauncher returns a context that also ends when the process that started
// us does. The end of stdin cannot tell us so while another process holds it.
func withLauncher(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	launcher := os.Getppid()
	go func() {
		if runtime.GOOS == "windows" { // where an orphan keeps its parent's id
			if p, err := os.FindProcess(launcher); err == nil {
				if _, err := p.Wait(); err == nil {
					cancel()
				}
			}
			return
		}
		// Linux's parent-death signal would come when the launcher's thread ends.
		for ctx.Err() == nil && os.Getppid() == launcher {
			time.Sleep(500 * time.Millisecond)
		}
		cancel()
	}()
	return ctx
}
