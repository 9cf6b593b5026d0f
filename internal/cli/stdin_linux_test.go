package cli

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestStdinIsPolledOnlyWhileItIsOursAlone(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	stdin, client := os.NewFile(uintptr(ends[0]), "stdin"), os.NewFile(uintptr(ends[1]), "client")
	defer stdin.Close()
	blocks := func() bool {
		flags, _ := unix.FcntlInt(uintptr(ends[0]), unix.F_GETFL, 0)
		return flags&unix.O_NONBLOCK == 0
	}

	in, restore := polled(stdin)
	if _, err := client.WriteString("a frame"); err != nil {
		t.Fatal(err)
	}
	client.Close()
	if got, err := io.ReadAll(in); string(got) != "a frame" || err != nil || blocks() {
		t.Errorf("read %q, %v; blocking: %v", got, err, blocks())
	}
	if restore(); !blocks() {
		t.Error("stdin was left non-blocking")
	}

	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = stdin
	if polled(stdin); !blocks() {
		t.Error("a socket that is also an output was made non-blocking")
	}
}
