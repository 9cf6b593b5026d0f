package bridge

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/testenv"
)

const largeRequest = `{"jsonrpc":"2.0","id":1,"method":"large"}`

func wantEmpty(t *testing.T, room *Room) {
	t.Helper()
	testenv.Eventually(t, "all room is free", func() bool { used, overdrawn := room.Use(0); return used == 0 && !overdrawn })
}

func TestChildIsNotReadWhileItsAnswerHasNoRoom(t *testing.T) {
	room := new(Room)
	c := newChildren(t, "refuses", Options{Room: room})
	first, second, third := newCaller(t, c, legacy), newCaller(t, c, legacy), newCaller(t, c, legacy)
	room.Use(RoomSize)
	unread := first.must(first.post(largeRequest))

	size := make(chan int64)
	go func() {
		defer close(size)
		if r, err := second.post(largeRequest); err == nil {
			defer r.Body.Close()
			n, _ := io.Copy(io.Discard, r.Body)
			size <- n
		}
	}()
	third.must(third.post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)) // small answers need no room
	select {
	case <-size:
		t.Fatal("a large answer passed with no room for it")
	case <-time.After(300 * time.Millisecond):
	}

	unread.Body.Close()
	if n := <-size; n < 15<<20 {
		t.Errorf("the answer that waited has %d bytes", n)
	}
	room.Use(-RoomSize)
	wantEmpty(t, room)
}

func TestBatchNeitherWaitsForItselfNorPassesTheFrameLimit(t *testing.T) {
	room := new(Room)
	me := newCaller(t, newChildren(t, "refuses", Options{Room: room}), legacy)
	room.Use(RoomSize)
	batch := func(n int) string { return "[" + strings.Repeat(largeRequest+",", n-1) + largeRequest + "]" }
	r := me.must(me.post(batch(2)))
	if r.Body.Close(); r.ContentLength < 30<<20 {
		t.Errorf("two answers have %d bytes", r.ContentLength)
	}
	if _, err := me.post(batch(5)); !errors.Is(err, guard.ErrTooLarge) {
		t.Errorf("five answers: %v", err)
	}
	room.Use(-RoomSize)
	wantEmpty(t, room)
}
