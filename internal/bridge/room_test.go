package bridge

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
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

func TestStalledChildLetsOthersGoFirst(t *testing.T) {
	room := new(Room)
	c := newChildren(t, "refuses", Options{Room: room})
	stalled, other := newCaller(t, c, legacy), newCaller(t, c, legacy)
	room.Use(RoomSize)
	go func() { _, _ = stalled.post(`{"jsonrpc":"2.0","id":1,"method":"stall"}`) }()
	testenv.Eventually(t, "half a line is read", func() bool { used, _ := room.Use(0); return used > RoomSize })

	other.must(other.post(largeRequest)).Body.Close()
	stalled.must(stalled.do(http.MethodDelete, ""))
	room.Use(-RoomSize)
	wantEmpty(t, room)
}

func sized(n int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"sized","params":{"size":%d}}`, n)
}

func TestAnswerThatWaitedInVainIsNotPrinted(t *testing.T) {
	room := new(Room)
	var printed testenv.Buffer
	c := newChildren(t, "refuses", Options{Room: room, Stderr: &printed, Log: slog.New(slog.NewTextHandler(&printed, nil))})
	holder, me := newCaller(t, c, legacy), newCaller(t, c, legacy)
	room.Use(RoomSize)
	unread := holder.must(holder.post(largeRequest))
	go func() { _, _ = me.post(sized(330 << 10)) }()
	time.Sleep(300 * time.Millisecond) // for it to begin its wait

	c.Close(t.Context())
	if unread.Body.Close(); printed.String() != "" {
		t.Errorf("printed %.200q", printed.String())
	}
	room.Use(-RoomSize)
	wantEmpty(t, room)
}

func batchOf(n int, request string) string {
	return "[" + strings.Repeat(request+",", n-1) + request + "]"
}

func TestBatchHoldsRoomForAllItsAnswers(t *testing.T) {
	room := new(Room)
	me := newCaller(t, newChildren(t, "refuses", Options{Room: room}), legacy)
	for _, batch := range []string{batchOf(2, largeRequest), batchOf(100, sized(100<<10))} {
		r := me.must(me.post(batch))
		if used, _ := room.Use(0); r.ContentLength < 9<<20 || used < r.ContentLength-(1<<20) {
			t.Errorf("answers of %d bytes hold room for %d", r.ContentLength, used)
		}
		r.Body.Close()
		wantEmpty(t, room)

		room.Use(RoomSize)
		if _, err := me.post(batch); !errors.Is(err, errNoRoom) {
			t.Errorf("with no room: %v", err)
		}
		me.must(me.post(batchOf(2, sized(1)))).Body.Close()
		room.Use(-RoomSize)
		wantEmpty(t, room)
	}
	if _, err := me.post(batchOf(5, largeRequest)); !errors.Is(err, guard.ErrTooLarge) {
		t.Errorf("past the frame limit: %v", err)
	}
	wantEmpty(t, room)
}
