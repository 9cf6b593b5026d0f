//go:build unix

package descriptors

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestDescriptorsAreKeptBackUnderAnyLimit(t *testing.T) {
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before) }()
	for _, l := range []syscall.Rlimit{{Cur: 64, Max: before.Max}, {Cur: 256, Max: before.Max}} {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &l); err != nil {
			t.Fatal(err)
		}
		if b := Divide(); b.Waiting+b.Processes+b.Requests > limit()-32 || min(b.Waiting, b.Processes, b.Requests) < 3 {
			t.Errorf("of %d the budget is %+v", limit(), b)
		}
		var files []*os.File
		usable := 0
		for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
			files = append(files, f)
			if !errors.Is(CheckOpen(f), ErrScarce) {
				usable = int(f.Fd()) + 1
			}
		}
		for _, f := range files {
			f.Close()
		}
		if limit()-usable != 32 {
			t.Errorf("%d of %d are kept back", limit()-usable, limit())
		}
	}
}
