package wire

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// stillOpen fails the test if a reader waits for more than it was sent.
type stillOpen struct{ t *testing.T }

func (s stillOpen) Read([]byte) (int, error) {
	s.t.Error("the reader waited beyond the blank line")
	return 0, io.EOF
}

func TestEventEndsAtItsBlankLine(t *testing.T) {
	long := strings.Repeat("x", 90<<10)
	for _, end := range []string{"\n", "\r\n", "\r"} {
		raw := strings.ReplaceAll("\xef\xbb\xbfid: 7\n: note\nretry: 250\nevent:message\ndata: [1,\ndata:\""+long+"\"]\n\n", "\n", end)
		for _, r := range []io.Reader{strings.NewReader(raw), iotest.OneByteReader(strings.NewReader(raw))} {
			e, err := NewEventReader(io.MultiReader(r, stillOpen{t})).Next()
			if err != nil || string(e.Raw) != raw || string(e.Data) != "[1,\n\""+long+"\"]" ||
				string(e.ID) != "7" || e.Retry != 250*time.Millisecond || !e.IsMessage() {
				t.Errorf("line end %q: got id %q, retry %v, data %.20q, error %v", end, e.ID, e.Retry, e.Data, err)
			}
		}
	}
}

func TestOversizeEventKeepsItsIDAndTheStream(t *testing.T) {
	events := NewEventReader(strings.NewReader("id: a\ndata: {\"result\":\"" + strings.Repeat("x", 50<<10) + "\",\ndata: \"id\":4}\n\n" +
		KeepAlive + "data: {}\n\ndata: cut short\n"))
	events.limit = 8 << 10
	if e, _ := events.Next(); !e.Oversize || string(Split(e.Data).ID) != "4" || string(e.ID) != "a" {
		t.Errorf("the large event is %+v", e)
	}
	if e, _ := events.Next(); e.IsMessage() || string(e.Raw) != KeepAlive {
		t.Errorf("the comment is %+v", e)
	}
	if e, _ := events.Next(); string(e.Data) != "{}" {
		t.Errorf("the small event is %+v", e)
	}
	if e, err := events.Next(); err == nil {
		t.Errorf("an unfinished event was read: %+v", e)
	}
}

func TestRewrittenEventKeepsItsID(t *testing.T) {
	got := Event{ID: []byte("9")}.WithData([]byte("{\r\n\"a\":1}"))
	if want := "id: 9\nevent: message\ndata: {\"a\":1}\n\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
