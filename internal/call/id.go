package call

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/oklog/ulid/v2"
)

// latest holds the last id of each recent millisecond. One counter would not do:
// a call that arrived earlier may get its id between two of a later millisecond.
var latest struct {
	sync.Mutex
	ids [1024]ulid.ULID
}

// NewID returns a ULID for the time t. Ids sort by time, and within one
// millisecond of one process by the order in which they were made.
func NewID(t time.Time) string {
	ms := ulid.Timestamp(t)
	id := ulid.MustNew(ms, rand.Reader)
	id[8] &= 0x7f // room to count up
	latest.Lock()
	last := &latest.ids[ms%uint64(len(latest.ids))]
	if last.Time() == ms {
		step := 1 + uint64(binary.BigEndian.Uint32(id[12:]))
		id = *last
		binary.BigEndian.PutUint64(id[8:], binary.BigEndian.Uint64(id[8:])+step)
	}
	*last = id
	latest.Unlock()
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
