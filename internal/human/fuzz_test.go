package human

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzParseDuration(f *testing.F) {
	for _, s := range []string{"1h30m", "0.1s", "2 days and 3 hours", "106751d", "250µs"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		d, err := ParseDuration(s)
		if err != nil {
			return
		}
		// Package time rounds each fraction by itself.
		if usual, err := time.ParseDuration(s); d < 0 || err == nil && (usual-d).Abs() > time.Microsecond {
			t.Fatalf("got %v; package time reads %v", d, usual)
		}
		if again, err := ParseDuration(Duration(d)); err != nil || (again-d).Abs() > d/100 {
			t.Fatalf("%v is written as %s, which reads as %v, %v", d, Duration(d), again, err)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5 GiB")
	f.Add("4096")
	f.Fuzz(func(t *testing.T, s string) {
		n, err := ParseSize(s)
		if plain, plainErr := strconv.ParseUint(s, 10, 53); n < 0 || plainErr == nil && (err != nil || uint64(n) != plain) {
			t.Fatalf("got %d, %v", n, err)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for _, s := range []string{"2026-12-25T14:00:00.5+01:00", "25/12/2026 3pm", "2 days ago", "Jan 2, 2026 UTC", "14:00"} {
		f.Add(s)
	}
	now := time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, s string) {
		got, err := ParseTime(s, now)
		if want, wantErr := time.Parse(time.RFC3339, s); wantErr == nil && (err != nil || !got.Equal(want)) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func FuzzVisibleText(f *testing.F) {
	f.Add("a\x1b[2J\u202e\U000e0041\xff\x7f")
	f.Fuzz(func(t *testing.T, s string) {
		if shown := Printable(s); !utf8.ValidString(shown) || strings.ContainsFunc(WithoutJoiners(shown), hidden) {
			t.Fatalf("Printable gave %q", shown)
		}
		text := []byte(`"` + s + `"`)
		var want, got any
		if json.Unmarshal(text, &want) != nil {
			return
		}
		if visible := AppendVisibleJSON(nil, text); json.Unmarshal(visible, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("AppendVisibleJSON gave %s", visible)
		}
	})
}
