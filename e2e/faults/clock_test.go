//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/testenv"
)

// The home is first used on a fake clock that is ahead. To the binary that comes
// next, the clock has stepped back.
func TestClockStepsBack(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, step := range []time.Duration{time.Hour, 400 * 24 * time.Hour} {
		t.Run(step.String(), func(t *testing.T) {
			r := newRun(t, setup{rule: "{tool: fail, limit: {calls: 1, per: workspace, every: 1m}}"})
			future := time.Now().Add(step)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(future))
				r.workInProcess(t)
			})

			r.work(openWrapper)
			r.work(openGateway)
			d := r.enter(openWrapper)
			if a, _ := d.send(r.request("fail", `{}`)); a.Code() != "rate_limited" {
				t.Errorf("the step lifted a limit: %+v", a)
			}
			d.stop()
			r.Run("prune")
			r.Run("summary")
			r.check()
		})
	}
}

func TestClockAheadForTwoSecondsWipesNothing(t *testing.T) {
	t.Parallel()
	r := newRun(t, setup{})
	r.work(openWrapper)
	future := time.Now().Add(40 * 24 * time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(future))
		guard, err := decklog.Open(t.Context(), decklog.Options{Home: r.Dir, Config: r.Path("decklog.yaml"), Name: "puppet"})
		ok(t, err)
		time.Sleep(2 * time.Second)
		ok(t, guard.Close())
	})
	r.check()
}

// workInProcess leaves rows, intents, an open approval and a used-up limit.
func (r *run) workInProcess(t *testing.T) {
	guard, err := decklog.Open(t.Context(), decklog.Options{
		Home: r.Dir, Config: r.Path("decklog.yaml"), Name: "puppet", Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	ok(t, err)
	do := func(tool string, effect decklog.Effect, mark string) error {
		trace := traceID(int(r.lastID.Add(1)))
		c := decklog.Call{Tool: tool, Effect: effect, Arguments: []byte(arguments(mark)), Header: map[string][]string{"X-Trace-Id": {trace}}}
		_, err := guard.Do(t.Context(), c, func(context.Context) (json.RawMessage, error) { return nil, nil })
		if r.answered[trace] = ""; err != nil {
			refusal, _ := errors.AsType[*decklog.Error](err)
			r.answered[trace] = refusal.Code
		}
		return err
	}
	for i := range 20 {
		ok(t, do("change", decklog.Write, fmt.Sprint("ahead-", i)))
	}
	ok(t, do("fail", decklog.Read, ""))
	if do("change", decklog.Write, string(gated)) == nil {
		t.Error("the gated call was not held")
	}
	ok(t, guard.Close())
}
