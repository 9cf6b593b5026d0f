package onwire

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func answers(call func(f wire.Frame, say func(string))) func(*server) {
	return func(s *server) { s.call = call }
}

func TestQuotedIDIsTheCallsAnswer(t *testing.T) {
	quotes := answers(func(f wire.Frame, say func(string)) { say(result(wire.Quote(string(f.ID)), "done")) })
	eachPair(t, everyUpstream, "", quotes, func(c *client, _ *server) { c.greet().call("get", "done") })
}

func TestErrorWithNoIDFailsTheOnlyCall(t *testing.T) {
	unread := answers(func(_ wire.Frame, say func(string)) {
		say(string(wire.Error(nil, wire.CodeParseError, "unreadable").Raw))
	})
	eachPair(t, everyUpstream, "", unread, func(c *client, _ *server) {
		c.greet().call("get", "unreadable")
		if row, _ := c.lastRow(); row.Error != "upstream_error" {
			c.Errorf("the row is %+v", row)
		}
	})
}

func TestErrorAboutANotificationFailsNoCall(t *testing.T) {
	late := answers(func(f wire.Frame, say func(string)) {
		if string(f.ID) == "7" {
			say(string(wire.Error(nil, wire.CodeNoMethod, "no such notification").Raw))
		}
		say(result(f.ID, "done"))
	})
	eachPair(t, []string{process, older}, "", late, func(c *client, _ *server) {
		c.greet().send(strings.Replace(toolCall("get"), "7", "6", 1))
		c.expect("done")
		c.send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
		c.send(toolCall("delete"))
		if c.gateway == nil {
			c.expect(`"id":null`) // as it would come directly
		}
		c.expect(`"id":7`, "done")
	})
}

func TestFrameIsFoundBehindProgressButNotInALogLine(t *testing.T) {
	script := func(s *server) {
		s.preamble = "Loading... "
		s.call = func(f wire.Frame, say func(string)) {
			say("my own upstream said: " + result(f.ID, "another's"))
			say("Working... " + result(f.ID, "done"))
		}
	}
	eachPair(t, []string{process}, "", script, func(c *client, _ *server) { c.greet().call("get", "done") })
}

func TestClockStandsStillWhileAPersonIsAsked(t *testing.T) {
	testenv.Slow(t)
	const timeout = 2 * time.Second
	script := func(s *server) {
		s.call = func(f wire.Frame, say func(string)) {
			say(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}}`)
			if answer := <-s.responses; strings.Contains(string(answer.Result), "accept") {
				say(result(f.ID, "done"))
			} else {
				<-s.responses // the tool hangs
			}
		}
	}
	eachPair(t, everyUpstream, fmt.Sprintf("{timeout: %v}", timeout), script, func(c *client, s *server) {
		c.greet().send(toolCall("get"))
		c.expect(wire.MethodElicit)
		time.Sleep(timeout + time.Second) // the person thinks
		c.send(`{"jsonrpc":"2.0","id":"q","result":{"action":"accept"}}`)
		c.expect("done")

		c.send(toolCall("get"))
		c.expect(wire.MethodElicit)
		c.send(`{"jsonrpc":"2.0","id":"q","result":{"action":"decline"}}`)
		c.expect("timeout")
		s.responses <- wire.Frame{}
	})
}

func TestRefusedTaskIsAProtocolError(t *testing.T) {
	eachPair(t, everyUpstream, "{deny: Ask finance.}", func(*server) {}, func(c *client, _ *server) {
		c.greet().send(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"get","task":{"ttl":1000}}}`)
		if f := c.expect("Ask finance.", `"error":"denied"`); f.Error == nil {
			c.Errorf("got %s", f.Raw)
		}
	})
}

func TestSilentCallsAndStreamsGetComments(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, kind := range everyUpstream {
		release := make(chan struct{})
		s := &server{call: func(f wire.Frame, say func(string)) { <-release; say(result(f.ID, "done")) }}
		s.front = func(w http.ResponseWriter, r *http.Request, _ wire.Frame) bool {
			if kind != streamable || r.Method != http.MethodGet {
				return false
			}
			w.Header().Set("Content-Type", wire.TypeEvents)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return true
		}
		_, entry := s.start(t, kind)
		home := rig.NewHome(t, "auth: none\nservers: {shop: "+entry+"}\n")
		c := overGateway(t, home, home.Serve()).greet()
		c.send(toolCall("get"))
		stream, err := c.request(http.MethodGet, "")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { // so that all three wait together
			defer time.AfterFunc(rig.Patience, func() { stream.Body.Close() }).Stop()
			e, err := wire.NewEventReader(stream.Body).Next()
			if f := await(t, c.got); f.Method != ":" || string(e.Raw) != wire.KeepAlive {
				t.Errorf("%s: the call got %s, and the stream %q, %v", kind, f.Raw, e.Raw, err)
			}
			close(release)
			c.expect("done")
		}()
	}
}

func TestServerThatDiesAtEachStartIsNotStartedForEachInitialize(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, fmt.Sprintf("auth: none\nservers: {shop: {command: [%q, connect, nowhere]}}\n", os.Args[0]))
	c := overGateway(t, home, home.Serve())
	for range 20 {
		c.send(initialize)
		if f := c.expect("unavailable"); strings.Contains(string(f.Raw), "keeps ending") {
			if wire.Get(f.Error, "data", "retry_after_ms") == nil {
				t.Errorf("got %s", f.Raw)
			}
			return
		}
	}
	t.Error("it was started twenty times in a row")
}
