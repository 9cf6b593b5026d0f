package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func inspect(pid int) (p process, err error) {
	if pid <= 1 { // launchd is nobody's client
		return p, errors.New("no such process")
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return p, err
	}
	p.parent, p.started = int(info.Eproc.Ppid), info.Proc.P_starttime.Nano()
	p.identity = fmt.Sprint(pid, p.started)
	p.argv = []string{unix.ByteSliceToString(info.Proc.P_comm[:])}
	// This has the count of arguments, the program's path, padding, the arguments and
	// the environment. Another user's process hides it.
	if raw, err := unix.SysctlRaw("kern.procargs2", pid); err == nil && len(raw) > 4 {
		_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
		words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
		p.argv = words[:min(len(words), int(binary.NativeEndian.Uint32(raw)))]
	}
	return p, nil
}
