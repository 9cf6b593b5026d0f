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

// SeeTools takes note of a server's present definitions and returns the state of
// each, in order. It pins a new tool and audits a change, once however many
// processes see it. With nothing new it only reads. If only the write fails, the
// error comes with the tools, of which the new ones are not stored.
//
// A tool past maxTools or maxToolName gets a pin that no definition matches.
func (s *Store) SeeTools(ctx context.Context, workspace, server string, definitions []admission.Definition) ([]admission.Tool, error) {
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
	read := seen.tools
	if len(seen.altered) > 0 {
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
	return seen.tools, nil
}

// toolsToCompare reads a server's tools. A changed tool is looked up on every
// call, so for a single definition the others are at most counted.
func toolsToCompare(ctx context.Context, t *tx, workspace, server string, definitions []admission.Definition) (known []admission.Tool, others int, err error) {
	if len(definitions) != 1 {
		known, err = selectTools(ctx, t, withoutText, ofServer, workspace, server)
		return known, 0, err
	}
	known, err = selectTools(ctx, t, withoutText, ofName, workspace, server, []byte(definitions[0].Name))
	if err == nil && len(known) == 0 {
		err = t.QueryRowContext(ctx, `SELECT count(*) FROM tools t WHERE `+ofServer, workspace, server).Scan(&others)
	}
	return known, others, err
}

// sighting is what follows from one list of definitions.
type sighting struct {
	tools   []admission.Tool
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
		if d.Same(admission.Definition(t.Pinned)) {
			d.Hash = t.Pinned.Hash
		} else if d.Same(t.Seen) {
			d.Hash = t.Seen.Hash
		}
		before := t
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
		// What an earlier version knew only by its hash is filled in when it is seen again.
		if t.Pinned.Hash == d.Hash && t.Pinned.Normal == "" {
			t.Pinned = admission.Pin(d)
		}
		if t.Seen.Hash == d.Hash && t.Seen.Normal == "" {
			t.Seen = d
		}
		if event.Kind != "" {
			s.events = append(s.events, event)
		}
		if t != before && t.Pinned.Hash != "" {
			tools[d.Name], s.altered = t, append(s.altered, t)
		}
		s.tools, listed[d.Name] = append(s.tools, t), true
	}
	return s
}

// Tool is Tools for one name. It returns the zero value if that was never seen.
func (s *Store) Tool(ctx context.Context, workspace, server, name string) (admission.Tool, error) {
	found, err := fetch(ctx, s, func(t *tx) ([]admission.Tool, error) {
		return selectTools(ctx, t, ifChanged, ofName, workspace, server, []byte(name))
	})
	if len(found) == 0 {
		return admission.Tool{}, during("read a pin", err)
	}
	return found[0], nil
}

// Tools returns the tools seen on a server, or on all if server is empty. Only
// those that have changed come with their text.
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
				pinned = append(pinned, admission.Tool{Server: tool.Server, Pinned: admission.Pin(d), Seen: d, PinnedAt: now, Replaced: tool.Pinned})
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
	return selectTools(ctx, t, ifChanged, `t.workspace = $1 AND (t.server = $2 OR $2 = '')`, workspace, server)
}

const (
	toolColumns = `server, name, pinned_hash, pinned_effect, pinned_at, seen_hash, seen_effect, changed_at`

	ofServer = `t.workspace = $1 AND t.server = $2`
	ofName   = ofServer + ` AND t.name = $3`

	// The conditions under which selectTools reads a tool's text.
	withoutText = `1 = 0`
	ifChanged   = `t.changed_at > 0`
)

func selectTools(ctx context.Context, t *tx, text, where string, args ...any) ([]admission.Tool, error) {
	scan := func(rows *sql.Rows) (tool admission.Tool, err error) {
		pinned, seen := &tool.Pinned, &tool.Seen
		var pinnedText, seenText []byte
		err = rows.Scan(&tool.Server, &seen.Name, (*millis)(&tool.PinnedAt), (*millis)(&tool.ChangedAt),
			&pinned.Hash, &pinned.Effect, &pinned.Normal, &pinned.Others, &pinned.Declared, &pinnedText,
			&seen.Hash, &seen.Effect, &seen.Normal, &seen.Others, &seen.Declared, &seenText)
		pinned.Name, pinned.Sealed, seen.Sealed = seen.Name, string(pinnedText), string(seenText)
		return tool, err
	}
	var columns, joins string
	for _, which := range []string{"pinned", "seen"} {
		columns += fmt.Sprintf(`, t.%[1]s_hash, t.%[1]s_effect, coalesce(%[1]s.normal, ''), coalesce(%[1]s.others, 0),
			coalesce(%[1]s.declared, false), CASE WHEN %[2]s THEN %[1]s.sealed END`, which, text)
		joins += fmt.Sprintf(` LEFT JOIN tool_definitions %[1]s
			ON %[1]s.workspace = t.workspace AND %[1]s.server = t.server AND %[1]s.name = t.name AND %[1]s.hash = t.%[1]s_hash`, which)
	}
	return queryAll(ctx, t, scan, `SELECT t.server, t.name, t.pinned_at, t.changed_at`+columns+` FROM tools t`+joins+
		` WHERE `+where+` ORDER BY t.server, t.name`, args...)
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
		if err := saveDefinition(ctx, t, workspace, tool); err != nil {
			return err
		}
	}
	return appendEvents(ctx, t, workspace, events...)
}

// saveDefinition keeps a tool's latest definition, and besides it only the pinned one.
func saveDefinition(ctx context.Context, t *tx, workspace string, tool admission.Tool) error {
	d := tool.Seen
	_, err := t.ExecContext(ctx, `DELETE FROM tool_definitions WHERE workspace = $1 AND server = $2 AND name = $3 AND hash NOT IN ($4, $5)`,
		workspace, tool.Server, []byte(d.Name), d.Hash, tool.Pinned.Hash)
	if err != nil || d.Normal == "" {
		return err
	}
	_, err = t.ExecContext(ctx, `
		INSERT INTO tool_definitions (workspace, server, name, hash, normal, others, declared, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		workspace, tool.Server, []byte(d.Name), d.Hash, d.Normal, int64(d.Others), d.Declared, []byte(d.Sealed))
	return err
}
