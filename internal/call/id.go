package call

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/oklog/ulid/v2"
)

var entropy = sync.OnceValue(func() *ulid.LockedMonotonicReader {
	return &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}
})

// NewID returns a ULID for the time t. Ids sort by time, and within one
// millisecond of one process by the order in which they were made.
func NewID(t time.Time) string {
	id, err := ulid.New(ulid.Timestamp(t), entropy())
	if err != nil { // this millisecond's counter overflowed
		id = ulid.MustNew(ulid.Timestamp(t), rand.Reader)
	}
	return id.String()
}

// IsID reports whether id is spelled as NewID spells one.
func IsID(id string) bool {
	_, err := ulid.ParseStrict(id)
	return err == nil && id == strings.ToUpper(id)
}

// FindIDs returns the ids in text that someone pasted, such as a whole error
// message, the last first: ours end with their call's. Traces are returned only
// if there is no id, so that a call which is gone is not taken for another.
func FindIDs(text string) (ids, traces []string) {
	const most = 8
	words := strings.FieldsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	for _, word := range slices.Backward(words) {
		for part := range strings.SplitSeq(strings.ToUpper(word), "-") {
			if IsID(part) && len(ids) < most {
				ids = append(ids, part)
			}
		}
		if trace := ParseTrace(word); trace != "" && len(traces) < most {
			traces = append(traces, trace)
		}
	}
	if len(ids) > 0 {
		return ids, nil
	}
	return nil, traces
}
