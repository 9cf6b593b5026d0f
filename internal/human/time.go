package human

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006",
		"Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006",
	}
	yearlessLayouts = []string{"Jan 2", "January 2", "2 Jan", "2 January"}
	clockLayouts    = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM"}
	offsetLayouts   = []string{"Z07:00", "Z0700", "Z07"}

	// dateAndClock splits a moment into its date, its time of day and its offset, if any.
	dateAndClock = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(.+?)(?:T|,? )(\d+:[\d:.,]+|[\d:.,]+ ?[AP]M) ?(Z|[+-][\d:]+)?$`)
	})

	errNotTime = errors.New("not a time: write a date such as 2026-12-25 or \"2026-12-25 14:00\", or an age such as 90m or 7d")
)

// ParseTime reads a moment: an age such as 90m or "2 days ago", a date with or
// without a time of day, a time of day today, RFC 3339 or now. Today and
// yesterday are dates. Without a zone of its own it is in now's zone, and a
// bare date is that day's first moment.
func ParseTime(s string, now time.Time) (time.Time, error) {
	s = strings.Join(strings.Fields(s), " ")
	upper := strings.ToUpper(s)
	if upper == "NOW" {
		return now, nil
	}
	date, err := yearFirst(spellOutDay(upper, now))
	if err != nil {
		return time.Time{}, err
	}
	for _, text := range []string{date, now.Format("2006-01-02 ") + upper} {
		if t, ok := parseDate(text, now); ok {
			return t, nil
		}
	}
	if _, err := strconv.ParseUint(s, 10, 64); err == nil {
		return time.Time{}, errors.New("a bare number could be an age, a year or an epoch time: add a unit, as in 5m or 5d, or write a date such as 2026-12-25")
	}
	age, err := ParseDuration(strings.TrimSuffix(strings.TrimPrefix(s, "-"), " ago"))
	switch {
	case err == nil:
		return now.Add(-age), nil
	case errors.Is(err, errNotDuration):
		return time.Time{}, errNotTime
	}
	return time.Time{}, err
}

// spellOutDay puts the date in place of today or yesterday, which may come
// before or after a time of day.
func spellOutDay(s string, now time.Time) string {
	year, month, today := now.Date()
	for ago, word := range []string{"TODAY", "YESTERDAY"} {
		if before, after, found := strings.Cut(s, word); found {
			clock := strings.TrimPrefix(strings.Trim(before+after, " ,"), "AT ")
			return strings.TrimSpace(time.Date(year, month, today-ago, 0, 0, 0, 0, time.UTC).Format("2006-01-02 ") + clock)
		}
	}
	return s
}

func parseDate(s string, now time.Time) (time.Time, bool) {
	zone := now.Location()
	for _, name := range []string{" UTC", " GMT"} {
		if rest, ok := strings.CutSuffix(s, name); ok {
			s, zone = rest, time.UTC
		}
	}
	date, clock, offset := s, "0:00", ""
	if parts := dateAndClock().FindStringSubmatch(s); parts != nil {
		date, clock, offset = parts[1], strings.ReplaceAll(parts[2], " ", ""), parts[3]
	}
	if offset != "" {
		t, ok := parseAs(offsetLayouts, offset)
		if !ok {
			return time.Time{}, false
		}
		zone = t.Location()
	}
	d, isDate := parseAs(dateLayouts, date)
	if !isDate {
		d, isDate = parseYearless(date, now)
	}
	c, isClock := parseAs(clockLayouts, clock)
	return time.Date(d.Year(), d.Month(), d.Day(), c.Hour(), c.Minute(), c.Second(), c.Nanosecond(), zone), isDate && isClock
}

// parseYearless gives a day its latest year. Tomorrow counts, since it ends today.
func parseYearless(s string, now time.Time) (time.Time, bool) {
	d, ok := parseAs(yearlessLayouts, s)
	year, month, day := now.AddDate(0, 0, 1).Date()
	if d.Month() > month || d.Month() == month && d.Day() > day {
		year--
	}
	dated := d.AddDate(year, 0, 0)
	return dated, ok && dated.Day() == d.Day() // not 29 February of a common year
}

// parseAs reads s by the first layout that fits. It never takes an offset for
// the local zone, as time.Parse may.
func parseAs(layouts []string, s string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// yearFirst rewrites a leading 25/12/2026 or 12/25/2026 as 2026-12-25, and
// refuses a date that reads both ways. It leaves other text alone.
func yearFirst(s string) (string, error) {
	date, clock := cutWhile(s, func(r rune) bool { return isDigit(r) || strings.ContainsRune("/.-", r) })
	parts := strings.FieldsFunc(date, unicode.IsPunct)
	if len(parts) != 3 || len(parts[0]) > 2 {
		return s, nil
	}
	if len(parts[2]) != 4 {
		return "", errors.New("a date with a short year reads several ways: write it as 2026-12-25")
	}
	a, _ := strconv.Atoi(parts[0])
	b, _ := strconv.Atoi(parts[1])
	if a != b && max(a, b) <= 12 {
		return "", fmt.Errorf("the day and the month could be in either order: write %[1]s-%02[2]d-%02[3]d or %[1]s-%02[3]d-%02[2]d", parts[2], a, b)
	}
	return fmt.Sprintf("%s-%d-%d%s", parts[2], min(a, b), max(a, b), clock), nil
}
