package agent

import (
	"os"
	"sync"
)

// Process names a process, so that another can tell later whether it has ended.
type Process struct {
	PID       int
	Identity  string // empty if this system tells nothing of its processes
	Namespace string // in which PID counts
}

var (
	ownClient    = sync.OnceValue(func() process { return findClient(os.Getpid(), inspect) })
	pidNamespace = sync.OnceValue(func() string {
		name, _ := os.Readlink("/proc/self/ns/pid") // only Linux has them
		return name
	})
)

// Client returns the process of the client that started this one.
func Client() Process { return ownClient().named() }

// ClientIs reports whether that process is the given program.
func ClientIs(program string) bool {
	argv := ownClient().argv
	return len(argv) > 0 && programName(argv[0]) == program
}

// Self returns this process.
func Self() Process {
	p, _ := inspect(os.Getpid())
	p.pid = os.Getpid()
	return p.named()
}

func (p process) named() Process {
	if p.identity == "" {
		return Process{}
	}
	return Process{p.pid, digest(p.identity), pidNamespace()}
}

// Ended reports whether the process is known to be gone.
func (p Process) Ended() bool {
	if p.Identity == "" || p.Namespace != pidNamespace() {
		return false
	}
	now, err := inspect(p.PID)
	return err != nil || digest(now.identity) != p.Identity
}
