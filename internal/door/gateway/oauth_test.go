package gateway_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

// withIssuer returns a gateway that takes tokens, and a function that gives one with these claims.
func withIssuer(t *testing.T) (*rig, *script, func(map[string]any) string) {
	issuer := accesstest.NewIssuer(t)
	r, server := scripted(t, setup{auth: fmt.Sprintf("{oidc: {issuer: %q, audience: %q}}", issuer.URL, accesstest.Audience)})
	return r, server, func(claims map[string]any) string { return issuer.Token(t, claims) }
}

func TestCallBeyondATokensScopesIs403WithARow(t *testing.T) {
	r, server, token := withIssuer(t)
	p := r.client("/mcp/shop").as(token(map[string]any{"scope": "read"})).post(modernCall(1, "delete", "{}"))
	p.expect(http.StatusForbidden, "decklog call id")
	holds(t, p.resp.Header.Get("WWW-Authenticate"), `error="insufficient_scope", scope="read destructive"`, true)
	server.expectNothing()
	same(t, r.expectRows("delete forbidden 403")[0].KeyID, "ada")
}

func TestStreamsEndWithTheirTokenButCallsAndSessionsGoOn(t *testing.T) {
	testenv.Slow(t)
	r, server, token := withIssuer(t)
	lasting := token(nil)
	renewed, idle := r.client("/mcp/shop").as(lasting).session(), r.client("/mcp/shop").as(lasting).session()
	brief := token(map[string]any{"exp": time.Now().Add(4 * time.Second).Unix()})
	running := renewed.as(brief).post(legacyCall(1, "get", "{}"))
	call := server.next()
	var streams []*response
	for _, open := range []func() *response{
		func() *response { return idle.as(brief).do(http.MethodGet, "") },
		func() *response {
			return r.client("/mcp/shop").as(brief).post(`{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{},` + modernMeta + `}}`)
		},
	} {
		streams = append(streams, open())
		server.next().stream(":\n\n")
	}
	for _, p := range streams {
		p.expect(http.StatusOK)
	}
	call.reply(http.StatusOK, result(1, "finished"))
	running.expect(http.StatusOK, "finished")
	renewed.post(listTools).expect(http.StatusOK)

	r.gateway.Age(10 * time.Minute) // a third of --session-idle
	r.gateway.Sweep()
	idle.post(listTools).expect(http.StatusOK)
}

// renewing gives each request a new token.
type renewing func() string

func (token renewing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token())
	return http.DefaultTransport.RoundTrip(r)
}

func TestGoSDKClientOutlivesItsTokensAndResumesWhereItWas(t *testing.T) {
	testenv.Slow(t)
	r, server, token := withIssuer(t)
	var streams atomic.Int64
	transport := &mcp.StreamableClientTransport{Endpoint: r.url + "/mcp/shop", MaxRetries: 1, HTTPClient: &http.Client{
		Transport: renewing(func() string {
			if streams.Load() == 3 {
				return token(nil)
			}
			return token(map[string]any{"exp": time.Now().Add(3 * time.Second).Unix()})
		}),
	}}
	connected := make(chan *mcp.ClientSession, 1)
	go func() {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "tester"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		if err != nil {
			t.Error(err)
		}
		connected <- session
	}()
	for _, step := range []struct{ resumes, events string }{{"", ":\n\n"}, {"", ":\n\n"}, {"", "id: a:1\ndata:\n\n"}, {"a:1", ":\n\n"}} {
		v := server.next()
		if v.Method == "notifications/initialized" {
			v = server.next()
		}
		same(t, v.stream(step.events).r.Header.Get(wire.HeaderLastEvent), step.resumes)
		streams.Add(1)
	}
	session := receive(t, connected)
	defer session.Close()
	must(t, session.Ping(t.Context(), nil))
}
