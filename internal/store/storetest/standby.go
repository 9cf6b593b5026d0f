package storetest

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"
)

// Node is a PostgreSQL server that belongs to one test.
type Node struct {
	t testing.TB
	s *server
}

// Replicated returns a new primary, and a standby that streams from it.
func Replicated(t testing.TB) (primary, standby Node) {
	t.Helper()
	needPrograms(t)
	primary = newNode(t, rand.Text(), "create")
	return primary, newNode(t, primary.s.password, fmt.Sprint("follow ", primary.s.port))
}

func newNode(t testing.TB, password, order string) Node {
	t.Helper()
	s, err := launch(password, order)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.orders.Close()
		_, _ = io.Copy(io.Discard, s.replies)
	})
	return Node{t, s}
}

// Address is the node's host and port.
func (n Node) Address() string { return fmt.Sprint("127.0.0.1:", n.s.port) }

// URL names the replicated database at some addresses.
func (n Node) URL(addresses ...string) string {
	return strings.Replace(n.s.url("postgres"), n.Address(), strings.Join(addresses, ","), 1)
}

// Crash stops the node.
func (n Node) Crash() { n.order("stop") }

// Freeze makes the node hang, on Linux.
func (n Node) Freeze() { n.order("freeze") }

// Promote makes a standby the primary.
func (n Node) Promote() { n.order("promote") }

// Demote starts a stopped primary as a standby that follows nobody.
func (n Node) Demote() { n.order("demote") }

func (n Node) order(order string) {
	n.t.Helper()
	if err := n.s.order(order); err != nil {
		n.t.Fatal(err)
	}
}
