package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a job object, whose processes end when its last handle closes, and
// so when decklog is killed.
type group windows.Handle

func startGroup(cmd *exec.Cmd) (group, error) {
	if err := throughShell(cmd); err != nil {
		return 0, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		err = join(job, cmd)
	}
	if err != nil {
		group(job).release()
		return 0, err
	}
	return group(job), nil
}

// throughShell has cmd.exe run a batch file. Windows would do that by itself,
// but on a line that is quoted for another parser.
func throughShell(cmd *exec.Cmd) error {
	script, err := filepath.Abs(cmd.Path)
	if ext := strings.ToLower(filepath.Ext(script)); err != nil || ext != ".cmd" && ext != ".bat" {
		return err
	}
	line, err := batchLine(script, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	cmd.Path, cmd.SysProcAttr = filepath.Join(system, "cmd.exe"), &windows.SysProcAttr{CmdLine: line}
	return err
}

func join(job windows.Handle, cmd *exec.Cmd) error {
	var joinErr error
	err := cmd.Process.WithHandle(func(process uintptr) {
		joinErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err == nil {
		err = joinErr
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

// Windows has no gentler way to end a process that has no window.
func (g group) terminate()  { g.kill() }
func (g group) kill()       { _ = windows.TerminateJobObject(windows.Handle(g), 1) }
func (g group) empty() bool { return true }
func (g group) release()    { _ = windows.CloseHandle(windows.Handle(g)) }

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }
