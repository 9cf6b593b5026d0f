package human

import (
	"io"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%q: got error %v, want one with %q", input, err, cause)
	}
}

func TestParseDuration(t *testing.T) {
	for input, want := range map[string]time.Duration{
		"0": 0, "7d": 7 * day, "90m": 90 * time.Minute, "1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute,
		"1.5s": 1500 * time.Millisecond, ".1s": 100 * time.Millisecond, "2 days": 2 * day, " 2\u00a0Days ": 2 * day,
		"1 hour and 30 minutes": 90 * time.Minute, "1 hour, 30 min": 90 * time.Minute, "2W": 14 * day,
		"30S": 30 * time.Second, "250µs": 250 * time.Microsecond, "010s": 10 * time.Second,
	} {
		if got, err := ParseDuration(input); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", input, got, err, want)
		}
	}
	for input, cause := range map[string]string{
		"5": "no unit", "1h30": "no unit", "1M": "minutes or months", "1 month": "vary in length", "1y": "vary in length",
		"-5s": "negative", "1,5s": "comma", "5 fortnights": "unknown unit", "": "not a duration", "s": "not a duration",
		"1:30": "not a duration", "1.2.3s": "not a duration", "999999999d": "at most",
	} {
		_, err := ParseDuration(input)
		wantError(t, input, err, cause)
	}
}

func TestDurationReadsBack(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 1234567: "1.23ms", 1500 * time.Millisecond: "1.5s", 59999 * time.Millisecond: "1m",
		90 * time.Minute: "1h30m", 30 * day: "30d", day + 1400*time.Millisecond: "1d1s", 61400 * time.Millisecond: "1m1s",
	} {
		got := Duration(d)
		back, err := ParseDuration(got)
		if got != want || err != nil || (back-d).Abs() > d/100 {
			t.Errorf("%v: got %q, which reads as %v, %v; want %q", d, got, back, err, want)
		}
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 12, 25, 15, 30, 0, 0, time.FixedZone("", 9*3600))
	for want, inputs := range map[string][]string{
		"2026-12-25T15:30:00+09:00": {"now"},
		"2026-12-24T00:00:00+09:00": {"Yesterday"},
		"2026-12-24T13:00:00+09:00": {"yesterday 13:00", "Yesterday at 1pm", "yesterday, 1:00 PM", "13:00 yesterday", "yesterday 04:00 UTC"},
		"2026-12-23T15:30:00+09:00": {"2d", "2 days ago", "-48h"},
		"2026-12-25T00:00:00+09:00": {
			"today", "2026-12-25", "2026/12/25", "25/12/2026", "12/25/2026", "25.12.2026", "25 Dec 2026", "December 25, 2026",
			"2026.12.25", "25 december 2026", "25-Dec-2026", "Dec 25 2026", "Dec 25, 2026", "December 25 2026", "12am",
		},
		"2026-12-25T14:00:00+09:00": {
			"90m", "today 14:00", "14:00", "2pm", "2026-12-25 14:00", "2026-12-25T14:00", "2026-12-25  14:00:00", "12/25/2026 2:00 PM",
			"2026-12-25T05:00:00Z", "2026-12-25t05:00:00.000z", "2026-12-25 05:00 UTC", "2026-12-25 06:00:00 +0100",
			"Dec 25, 2026, 2 pm", "25 Dec 2026 2:00:00PM", "2026-12-25T06:00+01", "2026-12-24 11:30 PM -05:30", "5am GMT", "05:00:00,0 Z",
		},
		"2026-03-03T00:00:00+09:00": {"03/03/2026", "2026-3-3", "Mar 3", "3 March"},
		"2026-10-05T14:00:07+09:00": {"Oct 5 14:00:07", "2026-10-05 14:00:07.000 +09:00"},
		"2026-12-26T00:00:00+09:00": {"Dec 26"},
		"2025-12-31T23:59:00+09:00": {"Dec 31 23:59"},
	} {
		for _, input := range inputs {
			got, err := ParseTime(input, now)
			if err != nil || got.In(now.Location()).Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v; want %s", input, got, err, want)
			}
		}
	}
	for input, cause := range map[string]string{
		"01/02/2026": "2026-01-02 or 2026-02-01", "25/12/26": "short year", "5": "bare number", "20261225": "bare number",
		"1M": "minutes or months", "2026-02-30": "not a time", "2026-12-25 14:00 EST": "not a time", "soon": "not a time", "": "not a time",
		"2026-12-25 14": "not a time", "2026-12-25 25:00": "not a time", "2026-12-25 13pm": "not a time", "2026-12-25 14:00+1": "not a time",
	} {
		_, err := ParseTime(input, now)
		wantError(t, input, err, cause)
	}
}

func TestSizes(t *testing.T) {
	for input, want := range map[string]int64{"4096": 4096, "500MB": 500e6, "1.5 GiB": 3 << 29, "2g": 2e9} {
		if got, err := ParseSize(input); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", input, got, err, want)
		}
	}
	for input, cause := range map[string]string{"1,5GB": "comma", "-1MB": "negative", "big": "not a size", "10EiB": "not a size"} {
		_, err := ParseSize(input)
		wantError(t, input, err, cause)
	}
	if got := Bytes(1_500_000); got != "1.5 MB" {
		t.Errorf("got %q", got)
	}
}

func TestPrintable(t *testing.T) {
	for input, want := range map[string]string{
		"plain 연락처 é 🙂": "plain 연락처 é 🙂", "a\nb\t\x1b[2J\x7f": `a\nb\t\x1b[2J\x7f`, "\u009b": `\u009b`, "\xff\ufffd": `\xff` + "\ufffd",
		"a\u202eb\u200b": `a\u202eb\u200b`, "\u3164\u00a0\ufe0f": `\u3164\u00a0\ufe0f`, "\U000e0041": `\U000e0041`,
		"ثبت\u200cنام": "ثبت\u200cنام", "അവന്\u200d": "അവന്\u200d", "a\u200cb": `a\u200cb`, "نام\u200c": `نام\u200c`, "ب\u200c\u200cن": `ب\u200c\u200cن`,
	} {
		if got := Printable(input); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
		if got := string(AppendVisibleJSON(nil, []byte(input))); strings.ContainsAny(input, nonJoiner+joiner) && got != want {
			t.Errorf("%q in JSON: got %q, want %q", input, got, want)
		}
	}
}

func TestTextReaderFollowsByteOrderMark(t *testing.T) {
	for _, input := range []string{"hé", "\xef\xbb\xbfhé", "\xff\xfeh\x00\xe9\x00", "\xfe\xff\x00h\x00\xe9"} {
		if got, err := io.ReadAll(NewTextReader(strings.NewReader(input))); string(got) != "hé" || err != nil {
			t.Errorf("%q: got %q, %v", input, got, err)
		}
	}
}
