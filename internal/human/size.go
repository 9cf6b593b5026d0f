package human

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

var errComma = errors.New("a comma in a number could mark decimals or thousands: write 1.5 or 1500")

// ParseSize reads a number of bytes such as 500MB, "1.5 GiB" or 4096.
// A kB is 1000 bytes and a KiB is 1024.
func ParseSize(s string) (int64, error) {
	s = strings.Join(strings.Fields(s), " ")
	if strings.Contains(s, ",") {
		return 0, errComma
	}
	if strings.HasPrefix(s, "-") {
		return 0, errors.New("a size cannot be negative")
	}
	n, err := humanize.ParseBytes(s)
	if err != nil || n > math.MaxInt64 {
		return 0, errors.New("not a size: write a number and a unit, such as 500MB or 2GiB")
	}
	return int64(n), nil
}

// Bytes writes a size in powers of 1000, as in "82 B" or "1.5 MB".
func Bytes(n int64) string {
	if n < 0 {
		return "-" + humanize.Bytes(uint64(-n))
	}
	return humanize.Bytes(uint64(n))
}
