package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"
)

func relayed() *exec.Cmd { return exec.Command(self, "as-relay", self, "as-server") }

func overStdio(tool string) []contender {
	return []contender{
		{"byte-copy relay", func() sample { return connect(relayed()).load(tool) }},
		{"decklog run", func() sample {
			h := newHome("")
			s := connect(h.wrapper()).load(tool)
			h.settle(tool, len(s.latencies))
			return s
		}},
	}
}

// pipe is a client of a stdio server. It writes each call by itself, as real clients do.
type pipe struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func connect(cmd *exec.Cmd) *pipe {
	p := &pipe{cmd: cmd, in: must(cmd.StdinPipe()), out: bufio.NewScanner(must(cmd.StdoutPipe()))}
	p.out.Buffer(make([]byte, pipeSize), 2*largeResult)
	check(cmd.Start())
	must(io.WriteString(p.in, initialize))
	p.next()
	must(io.WriteString(p.in, initialized))
	return p
}

func (p *pipe) next() []byte {
	if !p.out.Scan() {
		check(fmt.Errorf("%s stopped answering: %w", p.cmd.Path, p.out.Err()))
	}
	return p.out.Bytes()
}

func (p *pipe) call(tool string, id int) {
	must(p.in.Write(appendCall(nil, tool, id)))
	answered(p.next())
}

func (p *pipe) close() usage {
	used := usageOf(p.cmd.Process.Pid)
	check(p.in.Close())
	check(p.cmd.Wait())
	return used
}

// load replaces each answered call with a new one. It needs no second goroutine,
// as the calls in flight fit in the pipe.
func (p *pipe) load(tool string) (s sample) {
	var line []byte
	var sent []time.Duration // by id, less one
	start := time.Now()
	for {
		for len(sent)-len(s.latencies) < inFlight && time.Since(start) < *span {
			sent = append(sent, time.Since(start))
			line = appendCall(line[:0], tool, len(sent))
			must(p.in.Write(line))
		}
		if len(sent) == len(s.latencies) {
			break
		}
		id := answered(p.next())
		s.latencies = append(s.latencies, time.Since(start)-sent[id-1])
	}
	s.usage = p.close()
	s.took = time.Since(start)
	return s
}

// answered returns the id of a response, which must be the server's own result.
func answered(response []byte) int {
	_, rest, _ := bytes.Cut(response, []byte(`"id":`))
	if !bytes.Contains(response, []byte(`"content":`)) || bytes.Contains(response, []byte(`"isError":true`)) {
		check(fmt.Errorf("a call failed: %.300s", response))
	}
	return must(strconv.Atoi(string(rest[:bytes.IndexAny(rest, ",}")])))
}
