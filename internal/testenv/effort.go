package testenv

import (
	"flag"
	"os"
	"testing"
)

// "go test ./..." has five minutes on two cores, of which compiling takes most.
// CI=true asks for every seed, size and deadline, and for every peer.
var thorough = os.Getenv("CI") == "true"

// Many tests mostly wait, so more run at once than there are cores, unless
// -parallel says otherwise. CI has other work to fill the cores with.
func init() {
	if testing.Testing() && !thorough {
		testing.Init()
		_ = flag.Set("test.parallel", "12") // Init has defined it
	}
}

// Size chooses how many seeds or rounds a test takes.
func Size(quick, inCI int) int {
	if thorough {
		return inCI
	}
	return quick
}

// Slow leaves to CI a test that costs seconds, or waits out a long deadline.
func Slow(t testing.TB) {
	t.Helper()
	if !thorough {
		t.Skip("it is slow, and needs CI=true")
	}
}
