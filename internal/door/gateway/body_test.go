package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// rawPost writes a request's header, and leaves its body to the test.
func (r *rig) rawPost(header string) net.Conn { return r.rawPostTo("/mcp/shop", header) }

func (r *rig) rawPostTo(path, header string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n%s\r\n\r\n", path, header)
	return conn
}

func expectStatus(t *testing.T, conn net.Conn, want int) {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != want {
		t.Fatalf("status %d, want %d", resp.StatusCode, want)
	}
}

func TestBadBodiesAreRefusedWithoutBeingRead(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop")
	c.with("Content-Type", "text/plain").post(listTools).expect(http.StatusUnsupportedMediaType)
	c.with("Content-Encoding", "gzip").post(listTools).expect(http.StatusUnsupportedMediaType)
	c.with("Content-Type", "Application/JSON; charset=utf-8").post("\xef\xbb\xbf" + listTools + "\r\n").expect(http.StatusOK)
	c.do(http.MethodPut, "").expect(http.StatusMethodNotAllowed)
	expectStatus(t, r.rawPost("Content-Length: 1000000000"), http.StatusRequestEntityTooLarge)

	endless := r.rawPost("Transfer-Encoding: chunked")
	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(endless, "10000\r\n"+strings.Repeat(" ", 1<<16)+"\r\n")
		}
	}()
	expectStatus(t, endless, http.StatusRequestEntityTooLarge)
	server.expectNothing()
}

func TestLargeBodiesShareABoundedRoom(t *testing.T) {
	r, server := scripted(t, setup{})
	c, large := r.client("/mcp/shop").session(), strings.Repeat(" ", 15<<20)
	for id := range 8 {
		p := c.post(legacyCall(id, "get", "{}") + large)
		server.next().stream(primer).end() // the call stays open, for a later stream
		p.expect(http.StatusOK)
	}
	conn := r.rawPost(fmt.Sprint("Content-Length: ", len(large)))
	go func() { _, _ = io.WriteString(conn, large) }()
	expectStatus(t, conn, http.StatusServiceUnavailable)
	c.post(listTools).expect(http.StatusOK)
	c.post(cancelOne).expect(http.StatusAccepted)
	c.post(listTools + large).expect(http.StatusOK)
}

func TestSlowBodyIsCutOffButASlowToolIsNot(t *testing.T) {
	r, server := scripted(t, setup{readWait: 2 * time.Second})
	p := r.client("/mcp/shop").post(modernCall(1, "get", "{}"))
	v := server.next()
	expectStatus(t, r.rawPost("Content-Length: 100"), http.StatusRequestTimeout)
	v.reply(http.StatusOK, result(1, "x"))
	same(t, p.expect(http.StatusOK), result(1, "x"))
}
