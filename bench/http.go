package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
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
	defer h.settle(tool, *calls)
	var key struct{ Secret string }
	create, serve := h.command("keys", "create", "bench", "--scope", "read,write", "--json"), h.command("serve", "--listen", addr)
	create.Stderr, serve.Stderr = nil, nil
	check(json.Unmarshal(must(create.Output()), &key))
	return loadHTTP(serve, addr, key.Secret, tool)
}

func loadHTTP(front *exec.Cmd, addr, key, tool string) sample {
	listening(front, addr)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *inFlight}}
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Authorization": {"Bearer " + key}, "Mcp-Protocol-Version": {"2025-11-25"},
	}
	post := func(body []byte) (answer []byte, session []string) {
		request := must(http.NewRequest(http.MethodPost, "http://"+addr+"/mcp/bench", bytes.NewReader(body)))
		request.Header = header
		response, err := client.Do(request)
		check(err)
		defer response.Body.Close()
		return must(io.ReadAll(response.Body)), response.Header["Mcp-Session-Id"]
	}
	_, header["Mcp-Session-Id"] = post([]byte(initialize))
	post([]byte(initialized))

	s, start := sample{latencies: make([]time.Duration, *calls)}, time.Now()
	var last atomic.Int64
	var callers sync.WaitGroup
	for range *inFlight {
		callers.Go(func() {
			for id := int(last.Add(1)); id <= *calls; id = int(last.Add(1)) {
				call, sent := appendCall(nil, tool, id), time.Now()
				answer, _ := post(call)
				s.latencies[id-1] = time.Since(sent)
				answered(answer)
			}
		})
	}
	callers.Wait()
	s.usage = usageOf(front.Process.Pid)
	client.CloseIdleConnections()
	stop(front)
	s.took = time.Since(start)
	return s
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
