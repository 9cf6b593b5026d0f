package jsonscan

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const order = `{"order_id":48213,"status":"pending","total":129.95,"customer":{"id":81,"email":"kim@example.org"},` +
	`"items":[{"sku":"TEA-0042","quantity":2},{"sku":"MUG-0007","quantity":1}],` +
	`"reason":"the parcel came late, leave the next at the \"side\" door","notify":true}`

// walk reads every token of a value, and counts its names and scalars.
func walk(c *Cursor) (count int) {
	switch c.Peek() {
	case '{':
		for n := 0; c.More(n, '}'); n++ {
			c.Key()
			count += 1 + walk(c)
		}
	case '[':
		for n := 0; c.More(n, ']'); n++ {
			count += walk(c)
		}
	default:
		c.Skip()
		return 1
	}
	return count
}

// library is jsontext at its fastest: reused, and with every check off that can be.
type library struct {
	source bytes.Buffer
	jsontext.Decoder
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func (l *library) open(text []byte) {
	l.source = *bytes.NewBuffer(text)
	l.Reset(&l.source, lenient...)
}

func (l *library) walk(text []byte) (count int) {
	l.open(text)
	for {
		token, err := l.ReadToken()
		if err != nil {
			return count
		}
		if kind := token.Kind(); kind != '{' && kind != '}' && kind != '[' && kind != ']' {
			count++
		}
	}
}

func FuzzCursorAgreesWithLibrary(f *testing.F) {
	long := strings.Repeat("a", 40)
	for _, seed := range []string{
		order, order[:len(order)/2], ` [ -0.5e+3 , null , {} ] `, `"` + long + `\\"`, `["` + long + `\\\"]"]`, `"\`, `{"a":NaN}`, `[1,]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		walker, skipper := Cursor{Src: text}, Cursor{Src: text}
		count, raw := walk(&walker), skipper.Raw()
		if !jsontext.Value(text).IsValid(lenient...) {
			// The cursor leaves what is inside strings to its caller.
			if walker.Finish() && !bytes.ContainsRune(text, '"') && len(text) < 10_000 {
				t.Errorf("accepted %q", text)
			}
			return
		}
		if want := new(library).walk(text); count != want || !walker.Finish() {
			t.Errorf("read %d of %d names and scalars in %q", count, want, text)
		}
		if !bytes.Equal(raw, bytes.TrimSpace(text)) || !skipper.Finish() {
			t.Errorf("skipped %q of %q", raw, text)
		}
	})
}

// BenchmarkAgainstLibrary reports how many times as fast as jsontext the cursor
// reads every token of a text, and skips the whole of it.
func BenchmarkAgainstLibrary(b *testing.B) {
	rows := "[" + strings.Repeat(order+",", 250) + "0]"
	embedded, _ := jsontext.AppendQuote(nil, rows)
	for _, input := range []struct{ name, text string }{
		{"arguments", order},
		{"rows", rows},
		{"JSON text", string(embedded)},
		{"prose", `"` + strings.Repeat(`The parcel left the depot at 09:26 and is due on Monday.\n`, 1000) + `"`},
	} {
		text, l := []byte(input.text), new(library)
		compare(b, "walk/"+input.name,
			func() int { return walk(&Cursor{Src: text}) },
			func() int { return l.walk(text) })
		compare(b, "skip/"+input.name,
			func() int { return len((&Cursor{Src: text}).Raw()) },
			func() int {
				l.open(text)
				value, _ := l.ReadValue()
				return len(value)
			})
	}
}

// compare alternates the two, so that a busy machine slows both alike.
func compare(b *testing.B, name string, ours, theirs func() int) {
	b.Run(name, func(b *testing.B) {
		if ours() != theirs() {
			b.Fatal("the two disagree")
		}
		timed := func(read func() int) float64 {
			start := b.Elapsed()
			for range 20 {
				read()
			}
			return float64(b.Elapsed() - start)
		}
		var cursor, library float64
		for b.Loop() {
			cursor += timed(ours)
			library += timed(theirs)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(library/cursor, "times")
	})
}

func TestEveryRunOfEscapesEndsWhereAByteAtATimeWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		text := bytes.Repeat([]byte("a"), random.IntN(90))
		for range min(len(text), random.IntN(12)) {
			at := random.IntN(len(text))
			copy(text[at:], []string{`\`, `\\`, `\"`, `\\\"`, `"`}[random.IntN(5)])
		}
		want := 0
		for ; want < len(text) && text[want] != '"'; want++ {
			if text[want] == '\\' {
				want++
			}
		}
		if got := closingQuote(text, 0); got != min(want, len(text)) {
			t.Fatalf("%s ends at %d, not %d", text, want, got)
		}
	}
}
