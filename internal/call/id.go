package call

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"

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
