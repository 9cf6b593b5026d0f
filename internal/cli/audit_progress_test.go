package cli

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAnExportsEntriesAreCountedHoweverItArrives(t *testing.T) {
	p := &progress{out: io.Discard, format: verifiedFormat}
	text, err := io.ReadAll(trackedLines{iotest.HalfReader(strings.NewReader("{}\r\n{}\n{}\n")), p})
	if err != nil || len(text) != 10 || p.count != 3 {
		t.Errorf("read %q with %v, and counted %d", text, err, p.count)
	}
}
