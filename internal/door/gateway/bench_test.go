package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wire"
)

type buffers struct{ sync.Pool }

func (b *buffers) Get() []byte  { return b.Pool.Get().(*[32 << 10]byte)[:] }
func (b *buffers) Put(p []byte) { b.Pool.Put((*[32 << 10]byte)(p)) }

// BenchmarkRead makes read calls from 16 clients a core, through a reverse proxy
// that does nothing else and through the gateway. Client and server share the process.
func BenchmarkRead(b *testing.B) {
	answer := result(1, strings.Repeat(`{"id":12,"status":"paid","email":"ada@example.org"},`, 8))
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		if r.Header.Get(wire.HeaderMethod) == wire.MethodList {
			_, _ = w.Write(wire.Result(wire.ID("1"), []byte(tools)).Raw)
		} else {
			_, _ = io.WriteString(w, answer)
		}
	}))
	defer upstream.Close()
	target, _ := url.Parse(upstream.URL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		BufferPool: &buffers{sync.Pool{New: func() any { return new([32 << 10]byte) }}},
	})
	defer proxy.Close()
	r := start(b, setup{upstream: upstream.URL, auth: "keys"})

	request := modernCall(1, "get", `{"id":12}`)
	header := http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + r.key("default", call.ScopeRead)}}
	wire.Mirror(header, wire.Split([]byte(request)), nil)
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	defer transport.CloseIdleConnections()
	for _, door := range [][2]string{{"ReverseProxy", proxy.URL}, {"gateway", r.url + "/mcp/shop"}} {
		b.Run(door[0], func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					req, _ := http.NewRequest(http.MethodPost, door[1], strings.NewReader(request))
					req.Header = header
					resp, err := transport.RoundTrip(req)
					if err != nil {
						b.Error(err)
						return
					}
					got, _ := io.ReadAll(resp.Body)
					if resp.Body.Close(); string(got) != answer {
						b.Errorf("the answer was %s", got)
						return
					}
				}
			})
		})
	}
}
