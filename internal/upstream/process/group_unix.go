//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
)

// group is a process group's id.
type group int

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return group(cmd.Process.Pid), nil
}

// The only likely error from these signals is that nobody is left.
func (g group) terminate()  { _ = syscall.Kill(-int(g), syscall.SIGTERM) }
func (g group) kill()       { _ = syscall.Kill(-int(g), syscall.SIGKILL) }
func (g group) empty() bool { return syscall.Kill(-int(g), 0) != nil }
func (g group) release()    {}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
