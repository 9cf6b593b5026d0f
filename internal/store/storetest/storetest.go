// Package storetest gives tests an empty database of each kind. It does not
// import store, so that store's own tests can use it.
package storetest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/admission"
)

// Each runs test on an empty SQLite database and an empty PostgreSQL one.
func Each(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the path of a database that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "decklog.db") }

// Append adds events to a workspace's audit trail in one commit.
func Append(ctx context.Context, s admission.Store, workspace string, events ...audit.Event) error {
	_, err := s.Admit(ctx, admission.Batch{Workspace: workspace, Requests: []admission.Request{{Events: events}}})
	return err
}
