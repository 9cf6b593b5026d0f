package bridge

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const largeRequest = `{"jsonrpc":"2.0","id":1,"method":"large"}`

func wantEmpty(t *testing.T, room *Room) {
	t.Helper()
	testenv.Eventually(t, "all room is free", func() bool { used, overdrawn := room.Use(0); return used == 0 && !overdrawn })
}

func TestChildIsNotReadWhileItsAnswerHasNoRoom(t *testing.T) {
	room := NewRoom(new(atomic.Int64))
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

func stallIn(t *testing.T, c *Children) <-chan error {
	stalled, ended := newCaller(t, c, legacy), make(chan error, 1)
	go func() { _, err := stalled.post(`{"jsonrpc":"2.0","id":1,"method":"stall"}`); ended <- err }()
	return ended
}

func TestStalledServerHoldsUpNoOther(t *testing.T) {
	var used atomic.Int64
	room := NewRoom(&used)
	room.stallWait = time.Hour
	used.Add(RoomSize)
	stallIn(t, newChildren(t, "refuses", Options{Room: room}))
	testenv.Eventually(t, "half a line is read", func() bool { return used.Load() > RoomSize })

	other := newCaller(t, newChildren(t, "refuses", Options{Room: NewRoom(&used)}), legacy)
	other.must(other.post(largeRequest)).Body.Close()
}

func TestChildThatStallsInAFullRoomIsStopped(t *testing.T) {
	room := NewRoom(new(atomic.Int64))
	room.stallWait = 100 * time.Millisecond
	var logged testenv.Buffer
	c := newChildren(t, "refuses", Options{Room: room, Log: slog.New(slog.NewTextHandler(&logged, nil))})
	room.Use(RoomSize)
	if err := <-stallIn(t, c); !errors.Is(err, guard.ErrServerGone) || !strings.Contains(logged.String(), errStalled.Error()) {
		t.Errorf("got %v, and logged %q", err, logged.String())
	}
	room.Use(-RoomSize)
	wantEmpty(t, room)
}

func TestReplyIsCutOnlyIfItStallsInAFullRoom(t *testing.T) {
	for used, want := range map[int64]error{0: nil, RoomSize: errStalled} {
		room := NewRoom(new(atomic.Int64))
		room.stallWait = 10 * time.Millisecond
		room.Use(used)
		reply, server := io.Pipe()
		go func() {
			if used == 0 {
				time.Sleep(10 * room.stallWait)
				_, _ = server.Write(make([]byte, 1<<20))
				server.Close()
			}
		}()
		from := room.Meter(t.Context(), reply, func() { reply.Close() })
		if _, err := from.Whole(1 << 20); !errors.Is(err, want) {
			t.Errorf("with %d bytes in the room: %v", used, err)
		}
		from.Release()
		room.Use(-used)
		wantEmpty(t, room)
	}
}

func sized(n int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"sized","params":{"size":%d}}`, n)
}

func TestAnswerThatWaitedInVainIsNotPrinted(t *testing.T) {
	room := NewRoom(new(atomic.Int64))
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
	room := NewRoom(new(atomic.Int64))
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

func TestUnfinishedBatchKeepsNoRoom(t *testing.T) {
	for used, want := range map[int64]error{0: errExited, RoomSize: errNoRoom} {
		room := NewRoom(new(atomic.Int64))
		room.Use(used + 1<<20)
		batch := newStream(false, 2)
		batch.attach(t.Context(), func() {})
		batch.answer(wire.Result(wire.ID("1"), []byte("{}")), &share{room: room, bytes: 1 << 20})
		batch.end(errExited)
		if _, _, err := batch.respond(true); !errors.Is(err, want) { //nolint:bodyclose // there is none
			t.Errorf("with %d bytes in the room: %v", used, err)
		}
		room.Use(-used)
		wantEmpty(t, room)
	}
}
