//go:build unix

package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// lockHolder describes the other process that holds the database's write lock.
// It is empty if there is none.
func lockHolder(path string) string {
	// The bytes that SQLite locks to write or recover the log, and to have the whole file.
	pid, held := holderOf(path+"-shm", 120, 1)
	if !held {
		pid, held = holderOf(path+"-shm", 122, 1)
	}
	if !held {
		pid, held = holderOf(path, 1<<30, 512)
	}
	switch {
	case !held:
		return ""
	case pid <= 0:
		return "a process that cannot be seen from here, as in another container"
	}
	state, command := processStatus(pid)
	if state == "stopped" {
		return fmt.Sprintf("process %d (%s), which is stopped. Let it go on with `kill -CONT %[1]d`, or end it with `kill -9 %[1]d`", pid, command)
	}
	return fmt.Sprintf("process %d (%s), which is %s. Wait for it, or end it", pid, command, state)
}

// lockFiles stay open for good, since closing one would drop the locks that this
// process has on it. Only a store that was found locked has any.
var lockFiles struct {
	sync.Mutex
	open []*os.File
}

func holderOf(path string, start, length int64) (pid int, held bool) {
	f := lockFile(path)
	if f == nil {
		return 0, false
	}
	lock := unix.Flock_t{Type: unix.F_RDLCK, Whence: io.SeekStart, Start: start, Len: length}
	err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock)
	return int(lock.Pid), err == nil && lock.Type != unix.F_UNLCK
}

func lockFile(path string) *os.File {
	named, err := os.Stat(path)
	if err != nil {
		return nil
	}
	lockFiles.Lock()
	defer lockFiles.Unlock()
	for _, f := range lockFiles.open {
		if open, err := f.Stat(); err == nil && os.SameFile(open, named) {
			return f
		}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	lockFiles.open = append(lockFiles.open, f)
	return f
}

// processStatus gives only a command's first words: the rest may hold secrets.
func processStatus(pid int) (state, command string) {
	code, args := readProcess(strconv.Itoa(pid))
	if code == "" || len(args) == 0 {
		return "in an unknown state", "unknown command"
	}
	command = filepath.Base(args[0])
	if len(args) > 1 && strings.Trim(args[1], "abcdefghijklmnopqrstuvwxyz") == "" {
		command = strings.TrimSpace(command + " " + args[1])
	}
	switch code[0] {
	case 'T', 't':
		return "stopped", command
	case 'S', 'I':
		return "sleeping", command
	case 'D', 'U':
		return "waiting for a disk, or frozen", command
	}
	return "running", command
}

// readProcess returns a state as ps spells it, or nothing.
func readProcess(pid string) (state string, args []string) {
	if runtime.GOOS == "linux" {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		_, state, _ = strings.Cut(string(status), "\nState:\t")
		return state, strings.Split(string(line), "\x00")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	line, _ := exec.CommandContext(ctx, "/bin/ps", "-o", "state=", "-o", "command=", "-p", pid).Output()
	state, command, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	return state, strings.Fields(command)
}
