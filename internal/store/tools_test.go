package store

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/store/storetest"
)

var (
	firstRefund   = admission.Definition{Name: "refund", Hash: "1", Effect: call.Destructive}
	changedRefund = admission.Definition{Name: "refund", Hash: "2", Effect: call.Read}
)

func (n *node) wantPin(server string, seen, pinned admission.Definition) {
	n.t.Helper()
	pins, err := n.SeeTools(n.t.Context(), "w", server, []admission.Definition{seen})
	if err != nil || pins[0].Pinned != admission.Pin(pinned) {
		n.t.Errorf("got %+v, %v; want %+v", pins, err, pinned)
	}
}

func TestChangedToolKeepsItsPinUntilAccepted(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n := newNode(t, location)
		n.wantPin("shop", firstRefund, firstRefund)
		var wg sync.WaitGroup
		for range 4 {
			other := newNode(t, location)
			wg.Go(func() { other.wantPin("shop", changedRefund, firstRefund) })
		}
		wg.Wait()
		n.wantTrail("tool_pinned", "tool_changed")
		tools, err := n.Tools(t.Context(), "w", "")
		if err != nil || len(tools) != 1 || !tools[0].Changed() || tools[0].Effect() != call.Destructive {
			t.Fatalf("got %+v, %v", tools, err)
		}

		if _, err := n.PinTools(t.Context(), "w", "", []string{"refund", "refnud"}, "bo"); !errors.Is(err, ErrNotFound) {
			t.Errorf("pinning a name never seen: %v", err)
		}
		writes := n.faults.writes.Load()
		n.wantPin("shop", changedRefund, firstRefund)
		if n.faults.writes.Load() != writes {
			t.Error("seeing nothing new wrote to the store")
		}

		_, err = n.PinTools(t.Context(), "w", "shop", []string{"refund"}, "bo")
		n.check(err)
		n.wantPin("shop", changedRefund, changedRefund)
		n.wantTrail("tool_pinned", "tool_changed", "tool_pinned bo")
	})
}

func TestToolThatChangesBackLeavesNothingToPin(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		for _, d := range []admission.Definition{firstRefund, changedRefund, firstRefund} {
			n.wantPin("shop", d, firstRefund)
		}
		n.wantPin("other server", changedRefund, changedRefund)
		if pinned, err := n.PinTools(t.Context(), "w", "", nil, "bo"); err != nil || len(pinned) != 0 {
			t.Errorf("got %+v, %v", pinned, err)
		}
		n.wantTrail("tool_pinned", "tool_changed", "tool_changed", "tool_pinned")
	})
}

func TestOddToolNamesSpoilNoOtherPin(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		binary := admission.Definition{Name: "a\x00\xff", Hash: "3"}
		long := admission.Definition{Name: strings.Repeat("x", maxToolName+1), Hash: "4", Effect: call.Read}
		for range 2 {
			pins, err := n.SeeTools(t.Context(), "w", "shop", []admission.Definition{firstRefund, changedRefund, binary, long})
			n.check(err)
			if pins[0].Pinned != admission.Pin(firstRefund) || pins[1].Pinned != pins[0].Pinned || pins[2].Pinned != admission.Pin(binary) || pins[3].Pinned.Hash == long.Hash {
				t.Errorf("got %+v", pins)
			}
		}
		n.wantTrail("tool_pinned", "tool_pinned")
	})
}

func TestToolsPastTheLimitAreNotPinned(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		list := make([]admission.Definition, maxTools-1)
		for i := range list {
			list[i] = admission.Definition{Name: strconv.Itoa(i), Hash: "1"}
		}
		_, err := n.SeeTools(t.Context(), "w", "shop", list)
		n.check(err)
		n.wantPin("shop", firstRefund, firstRefund)
		n.wantPin("shop", admission.Definition{Name: "late", Hash: "1"}, admission.Definition{Name: "late", Effect: call.Destructive})
		n.wantPin("shop", changedRefund, firstRefund)
	})
}

func TestPinThatHoldsOnlyAHashGainsItsDefinition(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		wantChanged := func(d admission.Definition, want bool) {
			t.Helper()
			if tools, err := n.SeeTools(t.Context(), "w", "shop", []admission.Definition{d}); err != nil || tools[0].Changed() != want {
				t.Fatalf("%+v: got %+v, %v", d, tools, err)
			}
		}
		whole := admission.Definition{Name: "refund", Hash: "1", Effect: call.Destructive, Normal: "n", Others: call.Send.Set(), Declared: true, Sealed: "old\x00\xff"}
		reordered := whole
		reordered.Hash = "9"
		wantChanged(firstRefund, false)
		wantChanged(whole, false)
		writes := n.faults.writes.Load()
		wantChanged(reordered, false)
		if n.faults.writes.Load() != writes {
			t.Error("a reordered definition wrote to the store")
		}
		n.wantTrail("tool_pinned")

		next := admission.Definition{Name: "refund", Hash: "3", Effect: call.Read, Normal: "o", Sealed: "new"}
		wantChanged(admission.Definition{Name: "refund", Hash: "2", Normal: "m", Sealed: "between"}, true)
		wantChanged(next, true)
		pinned, err := n.PinTools(t.Context(), "w", "", nil, "bo")
		if err != nil || pinned[0].Replaced != admission.Pin(whole) || pinned[0].Seen != next {
			t.Errorf("got %+v, %v", pinned, err)
		}
		if kept, err := readOne[int](t.Context(), n.Store, `SELECT count(*) FROM tool_definitions`); err != nil || kept != 1 {
			t.Errorf("%d definitions are kept: %v", kept, err)
		}
	})
}

func TestServerKeepsItsFirstName(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		madeUp, shop := admission.Naming{Name: "npx", Provisional: true}, admission.Naming{Name: "shop"}
		for _, c := range [][2]admission.Naming{{madeUp, madeUp}, {shop, shop}, {{Name: "other"}, shop}, {madeUp, shop}} {
			if got, err := n.NameServer(t.Context(), "origin", c[0]); err != nil || got != c[1] {
				t.Errorf("after %+v: got %+v, %v", c[0], got, err)
			}
		}
		if got, err := n.ServerName(t.Context(), "another origin"); err != nil || got.Name != "" {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
