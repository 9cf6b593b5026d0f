package policy

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var noon = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func TestTakeIsAllOrNothing(t *testing.T) {
	var c Counter
	hourly, total := Limit{ID: "hourly", Calls: 1, Every: time.Hour}, Limit{ID: "total", Calls: 2}
	take := func(after time.Duration) *Exceeded {
		over, _ := c.Take(noon.Add(after), []Limit{hourly, total})
		return over
	}
	same(t, take(0), nil)
	same(t, take(20*time.Minute), &Exceeded{Limit: hourly, RetryAfter: 40 * time.Minute})
	same(t, take(time.Hour), nil)
	same(t, take(time.Hour), &Exceeded{Limit: total, RetryAfter: 0})
	c.Refund(noon.Add(time.Hour), []Limit{hourly, total})
	same(t, take(time.Hour), nil)
}

func TestAdvisoryLimitWarnsAndStaysSmall(t *testing.T) {
	var c Counter
	limits := []Limit{{ID: "a", Calls: 2, Every: time.Hour, Advisory: true}}
	for i := range 100 {
		over, warned := c.Take(noon, limits)
		same(t, over, nil)
		same(t, warned, i >= 2)
	}
	same(t, len(c.windows["a"].times), 2)
}

func TestCounterAgreesWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c Counter
	var taken []time.Time
	now := noon
	for range 5000 {
		now = now.Add(time.Duration(random.IntN(4)) * time.Second)
		l := Limit{ID: "a", Calls: 3 + random.IntN(3), Every: 10 * time.Second} // as if reloaded with another number
		for len(taken) > 0 && now.Sub(taken[0]) >= l.Every {
			taken = taken[1:]
		}
		var want *Exceeded
		if len(taken) >= l.Calls {
			want = &Exceeded{Limit: l, RetryAfter: taken[len(taken)-l.Calls].Add(l.Every).Sub(now)}
		}
		same(t, c.Peek(now, []Limit{l}), want)
		over, _ := c.Take(now, []Limit{l})
		same(t, over, want)
		if over == nil && random.IntN(5) == 0 {
			c.Refund(now, []Limit{l})
		} else if over == nil {
			taken = append(taken, now)
		}
	}
}

func TestConcurrentTakesAreExact(t *testing.T) {
	var c Counter
	var passed atomic.Int32
	var racers sync.WaitGroup
	p := withRules(t, "{when: args.n == 1, limit: {calls: 7, every: 1h}}")
	for range 50 {
		racers.Go(func() {
			if over, _ := c.Take(time.Now(), p.Decide(Call{Arguments: []byte(`{"n":1}`)}).Limits); over == nil {
				passed.Add(1)
			}
		})
	}
	racers.Wait()
	same(t, passed.Load(), 7)
}

func TestFullCounterForgetsOnlyIdleWindows(t *testing.T) {
	var c Counter
	take := func(now time.Time, id int) bool {
		over, _ := c.Take(now, []Limit{{ID: strconv.Itoa(id), Calls: 1, Every: time.Minute}})
		return over == nil
	}
	for id := range maxWindows {
		same(t, take(noon, id), true)
	}
	same(t, take(noon, maxWindows), false)
	same(t, take(noon, 0), false)
	same(t, take(noon.Add(time.Minute), maxWindows), true)
	same(t, len(c.windows), 1)
}
