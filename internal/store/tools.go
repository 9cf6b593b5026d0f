package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
)

// What one server can make the store keep.
const (
	maxTools    = 10_000
	maxToolName = 1024 // bytes
)

// SeeTools takes note of a server's present definitions and returns the pin of
// each, in order. It pins a new tool and audits a change, once however many
// processes see it. With nothing new it only reads. If only the write fails, the
// error comes with the pins, of which those of new tools are not stored.
//
// A tool past maxTools or maxToolName gets a pin that no definition matches.
func (s *Store) SeeTools(ctx context.Context, workspace, server string, definitions []admission.Definition) ([]admission.Pin, error) {
	var seen sighting
	look := func(t *tx) error {
		known, others, err := toolsToCompare(ctx, t, workspace, server, definitions)
		seen = sight(server, known, maxTools-others, definitions, time.Now())
		return err
	}
	err := s.read(ctx, look)
	if err != nil {
		return nil, fmt.Errorf("pin tools: %w", err)
	}
	read := seen.pins
	if len(seen.events) > 0 {
		err = s.control(ctx, workspace, synced, func(t *tx) error {
			if err := look(t); err != nil { // another process may have come first
				return err
			}
			return saveTools(ctx, t, workspace, seen.altered, seen.events)
		})
	}
	if err != nil {
		return read, fmt.Errorf("pin tools: %w", err)
	}
	return seen.pins, nil
}

// toolsToCompare reads a server's tools. A changed tool is looked up on every
// call, so for a single definition the others are at most counted.
func toolsToCompare(ctx context.Context, t *tx, workspace, server string, definitions []admission.Definition) (known []admission.Tool, others int, err error) {
	const ofServer = `workspace = $1 AND server = $2`
	if len(definitions) != 1 {
		known, err = selectTools(ctx, t, ofServer, workspace, server)
		return known, 0, err
	}
	known, err = selectTools(ctx, t, ofServer+` AND name = $3`, workspace, server, []byte(definitions[0].Name))
	if err == nil && len(known) == 0 {
		err = t.QueryRowContext(ctx, `SELECT count(*) FROM tools WHERE `+ofServer, workspace, server).Scan(&others)
	}
	return known, others, err
}

// sighting is what follows from one list of definitions.
type sighting struct {
	pins    []admission.Pin
	altered []admission.Tool
	events  []audit.Event
}

func sight(server string, known []admission.Tool, limit int, definitions []admission.Definition, now time.Time) sighting {
	tools := make(map[string]admission.Tool, len(known))
	for _, t := range known {
		tools[t.Seen.Name] = t
	}
	var s sighting
	listed := make(map[string]bool, len(definitions))
	for _, d := range definitions {
		t, isKnown := tools[d.Name]
		event := audit.Event{Time: now, Server: server, Tool: d.Name, Effect: d.Effect, Definition: d.Hash}
		switch {
		case !isKnown && (len(tools) >= limit || len(d.Name) > maxToolName):
			t.Pinned = admission.Pin{Name: d.Name, Effect: call.Destructive}
		case !isKnown:
			t = admission.Tool{Server: server, Pinned: admission.Pin(d), Seen: d, PinnedAt: now}
			event.Kind, event.Reason = audit.ToolPinned, "first seen"
		case d.Hash != t.Seen.Hash && !listed[d.Name]: // a name listed twice would otherwise change every time
			t.Seen, t.ChangedAt, event.Kind = d, now, audit.ToolChanged
			if !t.Changed() {
				t.ChangedAt, event.Reason = time.Time{}, "back to the pinned definition"
			}
		}
		if event.Kind != "" {
			tools[d.Name] = t
			s.altered, s.events = append(s.altered, t), append(s.events, event)
		}
		s.pins, listed[d.Name] = append(s.pins, t.Pinned), true
	}
	return s
}

// Tools returns the tools seen on a server, or on all if server is empty.
func (s *Store) Tools(ctx context.Context, workspace, server string) ([]admission.Tool, error) {
	tools, err := fetch(ctx, s, func(t *tx) ([]admission.Tool, error) { return toolsOf(ctx, t, workspace, server) })
	return tools, during("list tools", err)
}

// PinTools accepts the latest definitions of the named tools, or of all if none
// is named, and returns those that had changed. An empty server means every
// server. A server or name that was never seen is ErrNotFound, and pins nothing.
func (s *Store) PinTools(ctx context.Context, workspace, server string, names []string, by string) (pinned []admission.Tool, err error) {
	err = s.control(ctx, workspace, synced, func(t *tx) error {
		tools, err := toolsOf(ctx, t, workspace, server)
		if err != nil {
			return err
		}
		if server != "" && len(tools) == 0 {
			return fmt.Errorf("server %q: %w", server, ErrNotFound)
		}
		for _, name := range names {
			if !slices.ContainsFunc(tools, func(tool admission.Tool) bool { return tool.Seen.Name == name }) {
				return fmt.Errorf("tool %q: %w", name, ErrNotFound)
			}
		}
		now := time.Now().UTC().Truncate(time.Millisecond)
		var events []audit.Event
		for _, tool := range tools {
			d := tool.Seen
			if tool.Changed() && (len(names) == 0 || slices.Contains(names, d.Name)) {
				pinned = append(pinned, admission.Tool{Server: tool.Server, Pinned: admission.Pin(d), Seen: d, PinnedAt: now})
				events = append(events, audit.Event{
					Kind: audit.ToolPinned, Time: now, Server: tool.Server, Tool: d.Name, Effect: d.Effect, Definition: d.Hash, Actor: by,
				})
			}
		}
		return saveTools(ctx, t, workspace, pinned, events)
	})
	if err != nil {
		return nil, fmt.Errorf("pin tools: %w", err)
	}
	return pinned, nil
}

func toolsOf(ctx context.Context, t *tx, workspace, server string) ([]admission.Tool, error) {
	return selectTools(ctx, t, `workspace = $1 AND (server = $2 OR $2 = '')`, workspace, server)
}

const toolColumns = `server, name, pinned_hash, pinned_effect, pinned_at, seen_hash, seen_effect, changed_at`

func selectTools(ctx context.Context, t *tx, where string, args ...any) ([]admission.Tool, error) {
	scan := func(rows *sql.Rows) (tool admission.Tool, err error) {
		err = rows.Scan(&tool.Server, &tool.Seen.Name, &tool.Pinned.Hash, &tool.Pinned.Effect, (*millis)(&tool.PinnedAt),
			&tool.Seen.Hash, &tool.Seen.Effect, (*millis)(&tool.ChangedAt))
		tool.Pinned.Name = tool.Seen.Name
		return tool, err
	}
	return queryAll(ctx, t, scan, `SELECT `+toolColumns+` FROM tools WHERE `+where+` ORDER BY server, name`, args...)
}

func saveTools(ctx context.Context, t *tx, workspace string, tools []admission.Tool, events []audit.Event) error {
	for _, tool := range tools {
		_, err := t.ExecContext(ctx, `
			INSERT INTO tools (workspace, `+toolColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (workspace, server, name) DO UPDATE SET
				pinned_hash = $4, pinned_effect = $5, pinned_at = $6, seen_hash = $7, seen_effect = $8, changed_at = $9`,
			workspace, tool.Server, []byte(tool.Seen.Name), tool.Pinned.Hash, tool.Pinned.Effect, millis(tool.PinnedAt),
			tool.Seen.Hash, tool.Seen.Effect, millis(tool.ChangedAt))
		if err != nil {
			return err
		}
	}
	return appendEvents(ctx, t, workspace, events...)
}
