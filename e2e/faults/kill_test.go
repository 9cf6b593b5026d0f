//go:build linux

package faults

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

const killsPerHome = 25 // keeps the check, which reads everything, quick

func TestAnsweredCallSurvivesKill(t *testing.T) {
	t.Parallel()
	killRepeatedly(t, setup{stubborn: true}, openWrapper, killDoor)
}

func TestAnsweredCallSurvivesKillOfGateway(t *testing.T) {
	t.Parallel()
	killRepeatedly(t, setup{stubborn: true}, openGateway, killDoor)
}

func TestAnsweredCallSurvivesKillOfUpstream(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, open := range map[string]opener{"wrapper": openWrapper, "gateway": openGateway} {
		t.Run(name, func(t *testing.T) { t.Parallel(); killRepeatedly(t, setup{}, open, killUpstream) })
	}
}

// killRepeatedly leaves some journals to the next process, and some to the check.
// All the while a coding agent's hooks write to the same home, and are killed too.
func killRepeatedly(t *testing.T, s setup, open opener, kill func(*run, opener, *rand.Rand)) {
	random, sum := random(t), new(totals)
	for left := *kills; left > 0; left -= killsPerHome {
		r := newRun(t, s)
		a := &agent{r, rand.New(rand.NewPCG(random.Uint64(), 0)), map[string]time.Duration{}}
		stopAgent := a.work()
		for range min(left, killsPerHome) {
			kill(r, open, random)
			if r.checkProcesses(); random.IntN(10) == 0 {
				stopAgent()
				r.check()
				stopAgent = a.work()
			}
		}
		d := r.enter(open)
		stop := r.load(d, mixed, time.Millisecond)
		r.awaitHealth()
		stop()
		d.kill()
		stopAgent()
		r.check()
		sum.add(r)
	}
	t.Logf("%d kills: %s", *kills, sum)
}

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

// loadForAWhile returns at a random moment at which calls are in flight.
func (r *run) loadForAWhile(d door, random *rand.Rand) (stop func()) {
	stop = r.load(d, mixed, 0)
	r.await(1+random.IntN(20), outcome{kind: change})
	time.Sleep(upTo(random, 120*time.Millisecond)) // longer than a batch takes to fall due
	return stop
}

func killDoor(r *run, open opener, random *rand.Rand) {
	if random.IntN(6) == 0 { // while it starts, migrates, or takes in the last one's journal
		d := open(r)
		time.Sleep(upTo(random, 40*time.Millisecond))
		d.kill()
		return
	}
	d := r.enter(open)
	stop := r.loadForAWhile(d, random)
	d.kill()
	stop()
}

func killUpstream(r *run, open opener, random *rand.Rand) {
	d := r.enter(open)
	stop := r.loadForAWhile(d, random)
	r.killServers()
	r.checkProcesses()
	stop() // which hangs if a call is left without an answer
	if g, outlives := d.(*gateway); outlives {
		if !g.greet() {
			r.t.Fatal("no new session after the server's death")
		}
		if a, _ := r.call(g, change); a.Text() == "" || !a.OK() {
			r.t.Fatalf("a change in the new session: %+v", a)
		}
	}
	d.stop()
}
