package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

func overHTTP(tool string) []contender {
	behind := func(front func(url string) sample) func() sample {
		return func() sample {
			addr := freeAddress()
			server := exec.Command(self, "as-http-server", addr)
			listening(server, addr)
			defer stop(server)
			return front("http://" + addr)
		}
	}
	return []contender{
		{"reverse proxy", behind(func(url string) sample {
			addr := freeAddress()
			return loadHTTP(exec.Command(self, "as-proxy", addr, url), addr, "", tool)
		})},
		{"decklog serve", behind(func(url string) sample { return throughGateway("url: "+url, tool) })},
	}
}

func overBridge() []contender {
	gateway := contender{"decklog serve", func() sample { return throughGateway(fmt.Sprintf("command: [%q, as-server]", self), readTool) }}
	if *supergateway == "" {
		return []contender{gateway}
	}
	return []contender{{"supergateway", func() sample {
		addr := freeAddress()
		_, port, _ := net.SplitHostPort(addr) // it takes no host, and listens on every interface
		return loadHTTP(exec.Command(*supergateway, "--stdio", self+" as-server", "--outputTransport", "streamableHttp", "--stateful",
			"--streamableHttpPath", "/mcp/bench", "--port", port, "--logLevel", "none"), addr, "", readTool)
	}}, gateway}
}

func throughGateway(upstream, tool string) sample {
	h, addr := newHome(upstream), freeAddress()
	var key struct{ Secret string }
	create, serve := h.command("keys", "create", "bench", "--scope", "read,write", "--json"), h.command("serve", "--listen", addr)
	create.Stderr, serve.Stderr = nil, nil
	check(json.Unmarshal(must(create.Output()), &key))
	s := loadHTTP(serve, addr, key.Secret, tool)
	h.settle(tool, len(s.latencies))
	return s
}

// caller is a client on one connection. net/http's own costs as much as the
// floor does, and would hide the difference between the contenders.
type caller struct {
	net.Conn
	responses *bufio.Reader
	header    string
}

func dial(addr, header string) caller {
	conn := must(net.Dial("tcp", addr))
	return caller{conn, bufio.NewReader(conn), header}
}

func (c caller) post(body []byte) (answer []byte, session string) {
	must(fmt.Fprintf(c, "POST /mcp/bench HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", c.header, len(body), body))
	response, err := http.ReadResponse(c.responses, nil)
	check(err)
	defer response.Body.Close()
	return must(io.ReadAll(response.Body)), response.Header.Get("Mcp-Session-Id")
}

func loadHTTP(front *exec.Cmd, addr, key, tool string) sample {
	listening(front, addr)
	first := dial(addr, "Host: "+addr+"\r\nAuthorization: Bearer "+key+"\r\nMcp-Protocol-Version: 2025-11-25\r\n"+
		"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n")
	if _, session := first.post([]byte(initialize)); session != "" {
		first.header += "Mcp-Session-Id: " + session + "\r\n"
	}
	first.post([]byte(initialized))
	first.Close()

	latencies, start := make([][]time.Duration, inFlight), time.Now()
	var callers sync.WaitGroup
	for i := range inFlight {
		callers.Go(func() {
			c := dial(addr, first.header)
			defer c.Close()
			var call []byte
			for id := i + 1; time.Since(start) < *span; id += inFlight {
				call = appendCall(call[:0], tool, id)
				sent := time.Now()
				answer, _ := c.post(call)
				latencies[i] = append(latencies[i], time.Since(sent))
				answered(answer)
			}
		})
	}
	callers.Wait()
	used := usageOf(front.Process.Pid)
	stop(front)
	return sample{time.Since(start), slices.Concat(latencies...), used}
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func listening(cmd *exec.Cmd, addr string) {
	check(cmd.Start())
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
			return
		}
		if time.Now().After(deadline) {
			check(err)
		}
	}
}

func stop(cmd *exec.Cmd) {
	check(cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // the floors just die of the signal
}
