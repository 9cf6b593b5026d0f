package cli

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// polled returns in as a file that Go's poller waits for, if it is a pipe or a
// socket. A blocking read takes a thread from the scheduler each time, which
// costs a busy wrapper a sixth of its calls. restore undoes the change, which
// other holders of the pipe can see.
func polled(in io.Reader) (_ io.Reader, restore func()) {
	f, ok := in.(*os.File)
	if !ok || !isOwnStream(f) {
		return in, func() {}
	}
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 {
		return in, func() {}
	}
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return in, func() {}
	}
	_ = unix.SetNonblock(fd, true) // if this fails, the copy blocks as the original did
	copied := os.NewFile(uintptr(fd), f.Name())
	return copied, func() {
		copied.Close()
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETFL, flags) // the process is ending
	}
}

// isOwnStream is false for a socket that is also an output, whose writes must block.
func isOwnStream(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return false
	}
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if other, err := out.Stat(); err == nil && os.SameFile(info, other) {
			return false
		}
	}
	return true
}
