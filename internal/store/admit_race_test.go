package store

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/store/storetest"
)

const (
	raceProcesses    = 5
	racersPerProcess = 10
	raceLocationVar  = "DECKLOG_TEST_RACE_LOCATION"
)

// raceInProcesses starts the running test again in several processes, where
// racer runs in several goroutines, all at once. In the first process it runs
// prepare before them, and judge on the words that the racers returned.
func raceInProcesses(t *testing.T, prepare func(*node), racer func(*node) string, judge func(t *testing.T, n *node, tally map[string]int)) {
	if location := os.Getenv(raceLocationVar); location != "" {
		runRacers(newNode(t, location), racer)
		return
	}
	test := t.Name()
	storetest.Each(t, func(t *testing.T, location string) {
		n := newNode(t, location)
		prepare(n)
		var starts []io.Closer
		var finishes []func()
		tally := map[string]int{}
		for range raceProcesses {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
			cmd.Env, cmd.Stderr = append(os.Environ(), raceLocationVar+"="+location), os.Stderr
			stdin, err := cmd.StdinPipe()
			n.check(err)
			stdout, err := cmd.StdoutPipe()
			n.check(err)
			n.check(cmd.Start())
			lines := bufio.NewScanner(stdout)
			lines.Scan() // it is ready
			starts = append(starts, stdin)
			finishes = append(finishes, func() {
				for lines.Scan() {
					if words, ok := strings.CutPrefix(lines.Text(), "racer: "); ok {
						for word := range strings.FieldsSeq(words) {
							tally[word]++
						}
					} else if lines.Text() != "PASS" {
						t.Log(lines.Text())
					}
				}
				n.check(cmd.Wait())
			})
		}
		for _, start := range starts {
			start.Close()
		}
		for _, finish := range finishes {
			finish()
		}
		judge(t, n, tally)
	})
}

func runRacers(n *node, racer func(*node) string) {
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	n.check(err)
	var wg sync.WaitGroup
	for range racersPerProcess {
		wg.Go(func() { fmt.Println("racer:", racer(n)) })
	}
	wg.Wait()
}

func TestFiftyRacersSpendOneApprovalOnce(t *testing.T) {
	raceInProcesses(t,
		func(n *node) { n.approved(proposal(`{}`)) },
		func(n *node) string { return fmt.Sprint(n.admit(spendRequest(n.listed(true)[0].ID)).OK()) },
		func(t *testing.T, n *node, tally map[string]int) {
			if tally["true"] != 1 || tally["false"] != 49 {
				t.Errorf("got %v", tally)
			}
			n.wantTrail("approval_opened ana", "approved bo", "intent")
		})
}

func TestFiftyRacersProposeOneApproval(t *testing.T) {
	raceInProcesses(t,
		func(*node) {},
		func(n *node) string { return n.propose(proposal(`{}`)).ID },
		func(t *testing.T, n *node, tally map[string]int) {
			if tally[n.listed(true)[0].ID] != 50 {
				t.Errorf("got %v", tally)
			}
			n.wantTrail("approval_opened ana")
		})
}

func TestExactlyTheLimitPassesAcrossProcesses(t *testing.T) {
	const calls, tries = 137, 6
	raceInProcesses(t,
		func(*node) {},
		func(n *node) (verdicts string) {
			for range tries {
				verdicts += fmt.Sprint(n.admit(changeRequest(keyLimit("l", calls, time.Hour))).OK(), " ")
			}
			return verdicts
		},
		func(t *testing.T, n *node, tally map[string]int) {
			if tally["true"] != calls || tally["false"] != 50*tries-calls {
				t.Errorf("got %v", tally)
			}
			n.wantTrail(slices.Repeat([]string{"intent"}, calls)...)
		})
}
