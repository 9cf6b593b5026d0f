// Package human reads values as people type them and writes values for people
// to read. Its errors name the cause and never quote the input, which may have
// come from a secret.
package human

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

var errNotDuration = errors.New("not a duration: write a number and a unit, such as 30s, 90m, 1h30m or 7d")

// ParseDuration reads a length of time such as 7d, 1h30m, 1.5s or "2 days".
// A day is 24 hours. Only 0 may go without a unit.
func ParseDuration(s string) (time.Duration, error) {
	rest := strings.TrimSpace(s)
	switch {
	case rest == "0":
		return 0, nil
	case rest == "":
		return 0, errNotDuration
	case rest[0] == '-':
		return 0, errors.New("a duration cannot be negative")
	}
	total := new(big.Rat) // exact, so that 0.1s is 100ms and overflow shows
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return isDigit(r) || r == '.' || r == ',' })
		name, rest = cutWhile(strings.TrimSpace(rest), unicode.IsLetter)
		if strings.Contains(number, ",") {
			return 0, errComma
		}
		n, ok := new(big.Rat).SetString(number)
		if !ok || name == "" && rest != "" {
			return 0, errNotDuration
		}
		unit, err := durationUnit(name)
		if err != nil {
			return 0, err
		}
		total.Add(total, n.Mul(n, big.NewRat(int64(unit), 1)))
		rest = strings.TrimSpace(strings.TrimPrefix(rest, ","))
		rest = strings.TrimPrefix(rest, "and ")
	}
	ns := new(big.Int).Quo(total.Num(), total.Denom())
	if !ns.IsInt64() {
		return 0, errors.New("a duration can be at most 292 years")
	}
	return time.Duration(ns.Int64()), nil
}

func durationUnit(name string) (time.Duration, error) {
	if name == "M" {
		return 0, errors.New("the unit M could mean minutes or months: write m for minutes, or a number of days such as 30d")
	}
	switch strings.ToLower(name) {
	case "":
		return 0, errors.New("the number has no unit: add ms, s, m, h or d")
	case "ns":
		return time.Nanosecond, nil
	case "us", "µs", "μs":
		return time.Microsecond, nil
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond, nil
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, nil
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, nil
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, nil
	case "d", "day", "days":
		return day, nil
	case "w", "wk", "wks", "week", "weeks":
		return 7 * day, nil
	case "mo", "month", "months", "y", "yr", "yrs", "year", "years":
		return 0, errors.New("months and years vary in length: write a number of days, such as 30d or 365d")
	}
	return 0, errors.New("unknown unit of time: use ms, s, m, h, d or w")
}

// Duration writes d briefly, as in 250µs, 1.5s, 1h30m or 7d. Under a minute it
// keeps three digits; from there up, whole seconds.
func Duration(d time.Duration) string {
	if d < 0 {
		return "-" + Duration(d.Abs())
	}
	step := time.Duration(1)
	for d/step >= 1000 && step < time.Second {
		step *= 10
	}
	d = d.Round(step)
	if d < time.Minute {
		return d.String()
	}
	d = d.Round(time.Second)
	var b strings.Builder
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		if d >= unit {
			b.WriteString(strconv.FormatInt(int64(d/unit), 10))
			b.WriteByte("dhms"[i])
			d %= unit
		}
	}
	return b.String()
}

// cutWhile splits s after its leading runes that satisfy f.
func cutWhile(s string, f func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(s, f)
	return s[:len(s)-len(rest)], rest
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
