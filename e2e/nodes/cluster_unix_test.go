//go:build unix

// Package nodes tests several real gateways on one PostgreSQL.
package nodes

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// cluster is what nodes share: a database, a key file and their rules.
type cluster struct {
	*testing.T
	store, keyFile, rules string
	changes               string    // the file in which the servers note each change that ran
	admin                 *rig.Home // for commands; no gateway uses it
	key                   struct{ ID, Secret string }
}

func newCluster(t *testing.T, rules string) *cluster {
	return newClusterOn(t, storetest.Postgres(t), rules)
}

func newClusterOn(t *testing.T, store, rules string) *cluster {
	c := &cluster{T: t, store: store, keyFile: newKeyFile(t), rules: rules, changes: filepath.Join(t.TempDir(), "changes")}
	c.admin = c.home(c.keyFile)
	accesstest.Must(0, json.Unmarshal(c.admin.Run("keys", "create", "agent", "--scope", "read,write,logs", "--json"), &c.key))(t)
	return c
}

func newKeyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "key")
	accesstest.Must(0, os.WriteFile(path, []byte(rand.Text()+rand.Text()), 0o600))(t)
	return path
}

func (c *cluster) home(keyFile string) *rig.Home {
	return rig.NewHome(c.T, fmt.Sprintf("store: %q\nkey_file: %q\nrules: [%s]\nservers: {puppet: {command: [%q, -changes, %q]}}\n",
		c.store, keyFile, c.rules, testenv.Build(c.T, "./e2e/puppet"), c.changes))
}

// ran returns the marks of the changes that reached a server.
func (c *cluster) ran() []string {
	text, _ := os.ReadFile(c.changes) // there is no file before the first
	return strings.Fields(string(text))
}

// node is a running gateway, and one client's session with it.
type node struct {
	*cluster
	*rig.Server
	home    *rig.Home
	session string
	lastID  atomic.Int64
}

// pair starts two nodes, each in a home of its own, and signs in to both.
func (c *cluster) pair() []*node {
	nodes := []*node{c.start(c.home(c.keyFile)), c.start(c.home(c.keyFile))}
	for _, n := range nodes {
		n.greet()
	}
	return nodes
}

func (c *cluster) start(h *rig.Home) *node { return &node{cluster: c, Server: h.Serve(), home: h} }

// send may be used from any goroutine. After a failure the status is 0.
func (n *node) send(method, path, body string) (status int, header http.Header, answer []byte) {
	r, _ := http.NewRequest(method, n.URL()+path, strings.NewReader(body)) // the URL is the gateway's own
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if n.session != "" {
		r.Header.Set("Mcp-Session-Id", n.session)
	}
	client := http.Client{Transport: accesstest.Bearer(n.key.Secret), Timeout: rig.Patience}
	response, err := client.Do(r)
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
	}
	if err != nil {
		n.Errorf("%s %s: %v", method, path, err)
		return 0, nil, nil
	}
	return response.StatusCode, response.Header, answer
}

func (n *node) status(path string) int {
	status, _, _ := n.send(http.MethodGet, path, "")
	return status
}

func (n *node) greet() {
	status, header, answer := n.send(http.MethodPost, "/mcp/puppet",
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	if status != http.StatusOK {
		n.Fatalf("initialize: %d %s", status, answer)
	}
	n.session = header.Get("Mcp-Session-Id")
	n.send(http.MethodPost, "/mcp/puppet", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

func (n *node) post(tool, mark string) (status int, body []byte) {
	status, _, body = n.send(http.MethodPost, "/mcp/puppet", fmt.Sprintf(
		`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"mark":%q}}}`, n.lastID.Add(1), tool, mark))
	return status, body
}

// call returns decklog's code for the answer, which is empty for a success.
func (n *node) call(tool, mark string) string {
	status, body := n.post(tool, mark)
	if i := bytes.LastIndex(body, []byte("data: ")); i >= 0 { // the answer is a stream's last event
		body = body[i+len("data: "):]
	}
	var a rig.Answer
	if err := json.Unmarshal(body, &a); err != nil || status != http.StatusOK || !a.OK() && a.Code() == "" {
		n.Errorf("%s got %d %s", tool, status, body)
		return "no answer"
	}
	return a.Code()
}

// together makes the same call many times on each node at once, and counts the codes.
func together(nodes []*node, each int, tool, mark string) map[string]int {
	codes := make(chan string)
	for _, n := range nodes {
		for range each {
			go func() { codes <- n.call(tool, mark) }()
		}
	}
	counts := map[string]int{}
	for range each * len(nodes) {
		counts[<-codes]++
	}
	return counts
}

// settle stops the nodes and verifies the trail. It checks that every change
// that ran has one intent and succeeded, and that every other intent has an end.
func (c *cluster) settle(nodes []*node) []rig.Entry {
	for _, n := range nodes {
		n.Stop()
	}
	trail, outcomes, succeeded := c.admin.Trail(), map[string]string{}, 0
	for _, e := range trail {
		if e.Kind == "intent" || e.Kind == "outcome" {
			outcomes[e.Call] += e.Kind + " " + e.Outcome
		}
	}
	for id, story := range outcomes {
		if story == "intent outcome succeeded" {
			succeeded++
		} else if story != "intent outcome not_run" {
			c.Errorf("call %s has the entries %q", id, story)
		}
	}
	if ran := len(c.ran()); ran != succeeded {
		c.Errorf("%d changes ran, and the trail has %d", ran, succeeded)
	}
	return trail
}
