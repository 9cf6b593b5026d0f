package onwire

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

// reload saves the servers, and waits until the gateway has them.
func (c *client) reload(servers string) {
	c.Helper()
	const inForce = "the changed configuration is in force"
	before := strings.Count(c.gateway.Stderr(), inForce)
	if err := os.WriteFile(c.home.Path("decklog.yaml"), []byte("auth: none\nservers: {"+servers+"}\n"), 0o600); err != nil {
		c.Fatal(err)
	}
	testenv.Eventually(c, "the reload", func() bool { return strings.Count(c.gateway.Stderr(), inForce) > before })
}

func (c *client) expectStatus(want int, message string) {
	c.Helper()
	response, err := c.request(http.MethodPost, message)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		c.Fatalf("status %d, want %d", response.StatusCode, want)
	}
}

func TestAddingAServerOrChangingAHeaderDropsNoSession(t *testing.T) {
	t.Parallel()
	for _, kind := range everyUpstream {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var pass atomic.Value
			s := &server{front: func(_ http.ResponseWriter, r *http.Request, _ wire.Frame) bool {
				pass.Store(r.Header.Get("X-Pass"))
				return false
			}}
			_, entry := s.start(t, kind)
			home := rig.NewHome(t, "auth: none\n")
			c := overGateway(t, home, home.Serve())
			c.expectStatus(http.StatusNotFound, initialize)
			c.reload("shop: " + entry)
			c.greet().call("get", "done")

			changed := strings.Replace(entry, "{url:", "{headers: {X-Pass: second}, url:", 1)
			c.reload(fmt.Sprintf("other: %s, shop: %s", entry, changed))
			c.call("get", "done")
			if s.handshakes.Load() != 1 || kind != process && pass.Load() != "second" {
				t.Errorf("%d handshakes, and the header is %q", s.handshakes.Load(), pass.Load())
			}
		})
	}
}

func TestRemovedOrReplacedServerDrains(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, kind := range everyUpstream {
		for _, replaced := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, "/replaced=", replaced), func(t *testing.T) {
				t.Parallel()
				old, next := new(server), new(server)
				old.call = func(f wire.Frame, say func(string)) {
					say(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}}`)
					<-old.responses
					say(result(f.ID, "finished"))
				}
				_, entry := old.start(t, kind)
				_, nextEntry := next.start(t, kind)
				home := rig.NewHome(t, "auth: none\nservers: {shop: "+entry+"}\n")
				c := overGateway(t, home, home.Serve("--drain", rig.Patience.String())).greet()
				c.send(toolCall("delete"))
				c.expect(wire.MethodElicit)

				c.reload(map[bool]string{false: "other: ", true: "shop: "}[replaced] + nextEntry)
				c.expectStatus(http.StatusNotFound, toolCall("get"))
				c.send(`{"jsonrpc":"2.0","id":"q","result":{}}`)
				c.expect("finished")
				if c.session.Store(nil); replaced {
					c.greet().call("get", "done")
				} else {
					c.expectStatus(http.StatusNotFound, initialize)
				}
				if _, outcome := c.lastRow(); outcome != "succeeded" {
					t.Errorf("the trail says %q", outcome)
				}
			})
		}
	}
}
