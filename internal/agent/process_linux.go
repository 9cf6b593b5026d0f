package agent

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// machine tells this boot and container from all others, whose pids and clocks may be the same.
var machine = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return string(boot) + namespace
})

func inspect(pid int) (p process, err error) {
	dir := fmt.Sprint("/proc/", pid)
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return p, err
	}
	// These count from after the program's name, which may hold anything.
	const parent, started = 1, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started {
		return p, fmt.Errorf("%s/stat is cut short", dir)
	}
	p.identity = fmt.Sprintf("%s %d %s", machine(), pid, fields[started])
	p.parent, _ = strconv.Atoi(fields[parent])
	p.started, _ = strconv.ParseInt(fields[started], 10, 64)
	// Another user's process hides the rest.
	cmdline, _ := os.ReadFile(dir + "/cmdline")
	p.argv = strings.Split(strings.TrimRight(string(cmdline), "\x00"), "\x00")
	p.stdin, _ = os.Readlink(dir + "/fd/0")
	if p.stdin != "" && !strings.HasPrefix(p.stdin, "pipe:") && !strings.HasPrefix(p.stdin, "socket:") {
		p.stdin = notAPipe
	}
	return p, nil
}
