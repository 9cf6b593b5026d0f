package main

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// relay copies bytes both ways, and looks at none of them. It reads through Go's
// poller, as decklog does, which is no slower than blocking and often faster.
func relay(argv []string) {
	check(syscall.SetNonblock(syscall.Stdin, true))
	in := os.NewFile(uintptr(syscall.Stdin), "stdin")
	server := exec.Command(argv[0], argv[1:]...)
	// Hidden behind interfaces, the files are copied and not handed to the child.
	server.Stdin, server.Stdout = struct{ io.Reader }{in}, struct{ io.Writer }{os.Stdout}
	check(server.Run())
}

func reverseProxy(args []string) {
	listen, target := args[0], must(url.Parse(args[1]))
	check(http.ListenAndServe(listen, &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  &http.Transport{MaxIdleConns: 128, MaxIdleConnsPerHost: 128},
		BufferPool: &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}},
	}))
}

const bufferSize = 32 << 10

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }
