//go:build unix

package gateway

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/decklog/decklog/internal/descriptors"
)

func TestSpoolLeavesTheLastDescriptorsToTheJournal(t *testing.T) {
	var usual syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual)
	if err != nil {
		t.Fatal(err)
	}
	low := usual
	low.Cur = 256
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &low); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }()

	for err == nil {
		var remove func()
		_, remove, err = spool([]byte("an answer"))
		defer remove()
	}
	if !errors.Is(err, descriptors.ErrScarce) {
		t.Errorf("the spool ran out with %v", err)
	}
	journal, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	journal.Close()
}
