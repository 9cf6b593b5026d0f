package agent

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

func inspect(pid int) (p process, err error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return p, err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // it was only read
	var basic windows.PROCESS_BASIC_INFORMATION
	err = windows.NtQueryInformationProcess(handle, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil)
	if err != nil {
		return p, err
	}
	var created, exited, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(handle, &created, &exited, &kernel, &user); err != nil {
		return p, err
	}
	p.parent, p.started = int(basic.InheritedFromUniqueProcessId), created.Nanoseconds()
	p.identity = fmt.Sprint(pid, p.started)
	line := new(struct {
		text windows.NTUnicodeString
		_    [32 << 10]uint16 // what text points to
	})
	if windows.NtQueryInformationProcess(handle, windows.ProcessCommandLineInformation, unsafe.Pointer(line), uint32(unsafe.Sizeof(*line)), nil) == nil {
		p.argv, _ = windows.DecomposeCommandLine(line.text.String()) // without it, the process counts as a client
	}
	return p, nil
}
