// Package decklog guards and records tool calls inside a Go program. It is the
// engine of the decklog command with no proxy in between: the same rules, the
// same call log and the same audit trail.
//
// An MCP server needs three more lines:
//
//	guard, err := decklog.Open(ctx, decklog.Options{})
//	defer guard.Close()
//	mcpsdk.Install(server, guard)
//
// Package [github.com/decklog/decklog/mcpsdk] serves the official Go SDK,
// and [github.com/decklog/decklog/mcpgo] serves mark3labs/mcp-go.
// [Guard.Do] guards any other function, such as the work of a REST handler.
package decklog

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/decklog/decklog/internal/door/inproc"
)

// Options configure a [Guard]. The zero value uses the home and configuration
// that the decklog command would.
type Options struct {
	// Home is the folder of the database, the journals and the key. The default
	// is DECKLOG_HOME, or else "decklog" in the user's state directory.
	Home string

	// Config is the path of the configuration, which is followed as it changes.
	// The default is DECKLOG_CONFIG, or else decklog.yaml in the home, if it exists.
	Config string

	// Name is the server's name in rows and rules. The default is the name that
	// the MCP server declares, and for [Guard.Do] the program's.
	Name string

	// Workspace is that of callers who have none. The default is "default".
	Workspace string

	// Logger gets decklog's diagnostics, masked. The default writes to stderr.
	Logger *slog.Logger

	// Identify names the caller, from the server's own authentication. header is
	// the HTTP request's, and nil off HTTP. It runs for every call and list of
	// tools, concurrently. After an error or a panic the call is refused
	// as "forbidden".
	Identify func(ctx context.Context, header http.Header) (Caller, error)
}

// Caller is who makes a call.
type Caller struct {
	// ID is the row's key_id. Rules match it as their key, and limits and
	// approvals belong to it. One that needs masking, such as an email address,
	// is stored as a digest.
	ID string

	// Workspace keeps rows, limits and approvals apart from those of other tenants.
	Workspace string

	// ReadOnly refuses every tool that does more than read.
	ReadOnly bool
}

// Guard decides whether calls may run, and records how they ended. Get one from
// [Open]. It is safe for concurrent use, and any number of servers may share it.
type Guard inproc.Host

// Open reads the configuration and starts a guard, which runs until [Guard.Close]
// whatever becomes of ctx. It does not wait for the store: while that is down,
// reads pass and changes are refused.
func Open(ctx context.Context, o Options) (*Guard, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("decklog: %w", err)
	}
	options := inproc.Options{Home: o.Home, Config: o.Config, Name: o.Name, Workspace: o.Workspace, Log: o.Logger}
	if o.Identify != nil {
		options.Identify = func(ctx context.Context, header http.Header) (inproc.Caller, error) {
			caller, err := o.Identify(ctx, header)
			return inproc.Caller(caller), err
		}
	}
	host, err := inproc.Open(options)
	if err != nil {
		return nil, fmt.Errorf("decklog: %w", err)
	}
	return (*Guard)(host), nil
}

// Close gives the calls in flight five seconds to finish, ends the rest, and
// moves their rows to the store. Later calls are refused, and leave no row.
func (g *Guard) Close() error { return g.host().Close() }

// Abandoned counts the handlers that are still running although their calls have
// timed out or were cancelled. At 256 of one tool, or 4,096 in all, new calls are
// refused as "rate_limited" until some return.
func (g *Guard) Abandoned() int { return g.host().Abandoned() }

func (g *Guard) host() *inproc.Host { return (*inproc.Host)(g) }
