package main

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// measureStart times a process from its start to the answers to initialize and a first call.
func measureStart() {
	const starts = 21
	h := newHome("")
	measure := func(command func() *exec.Cmd) (greeted, served time.Duration) {
		var greetings, answers []time.Duration
		for range starts {
			start := time.Now()
			p := connect(command())
			greetings = append(greetings, time.Since(start))
			p.call(readTool, 1)
			answers = append(answers, time.Since(start))
			p.close()
		}
		return quantile(greetings, 0.5), quantile(answers, 0.5)
	}
	greeted, served := measure(func() *exec.Cmd { return exec.Command(self, "as-server") })
	wrappedGreeted, wrappedServed := measure(h.wrapper)
	fmt.Printf("added to a server's start: %v until it is initialized, %v until its first call is answered\n",
		(wrappedGreeted - greeted).Round(100*time.Microsecond), (wrappedServed - served).Round(100*time.Microsecond))

	p := connect(h.wrapper())
	p.call(readTool, 1)
	time.Sleep(3 * time.Second)
	idle := p.close()
	fmt.Printf("idle after one call: %.1f MB, of which %.1f MB is private\n", idle.peakMB, idle.privateMB)
	h.settle(readTool, starts+1)
}

func measureLargeResult() {
	h := newHome("")
	defer h.settle(largeTool, 1)
	p := connect(h.wrapper())
	p.call(readTool, 1)
	time.Sleep(time.Second)
	before := usageOf(p.cmd.Process.Pid).peakMB
	p.call(largeTool, 2)
	peak := p.close().peakMB
	fmt.Printf("a 20 MiB result: peak memory %.0f MB, up by %.2f times its size\n", peak, (peak-before)*1e6/largeResult)
}

// measureCrowd paces 500 calls a second through each wrapper of one home, and
// through as many relays, which shows what the shared cores cost by themselves.
func measureCrowd() {
	const each, pace = 2500, 2 * time.Millisecond
	p99 := func(n int, command func() *exec.Cmd) time.Duration {
		var pipes []*pipe
		for i := range n {
			pipes = append(pipes, connect(command()))
			pipes[i].call(readTool, 1)
		}
		latencies := make([][]time.Duration, n)
		var clients sync.WaitGroup
		for i, p := range pipes {
			clients.Go(func() {
				start := time.Now().Add(pace * time.Duration(i) / time.Duration(n))
				for id := 2; id <= each; id++ {
					time.Sleep(time.Until(start.Add(time.Duration(id) * pace)))
					sent := time.Now()
					p.call(readTool, id)
					latencies[i] = append(latencies[i], time.Since(sent))
				}
			})
		}
		clients.Wait()
		for _, p := range pipes {
			p.close()
		}
		return quantile(slices.Concat(latencies...), 0.99)
	}
	show := func(name string, measure func(n int) time.Duration) {
		var alone, crowded []time.Duration
		for range *rounds {
			alone, crowded = append(alone, measure(1)), append(crowded, measure(8))
		}
		one, eight := quantile(alone, 0.5), quantile(crowded, 0.5)
		fmt.Printf("p99 at 500 calls/s each, %s: %v alone, %v among eight (%.1f times)\n",
			name, one.Round(time.Microsecond), eight.Round(time.Microsecond), float64(eight)/float64(one))
	}
	show("byte-copy relay", func(n int) time.Duration { return p99(n, relayed) })
	show("decklog run", func(n int) time.Duration {
		h := newHome("")
		defer h.settle(readTool, n*each)
		return p99(n, h.wrapper)
	})
}
