package store

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestTasksAreKeptWithinBounds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		keep := func(key audit.Digest, owner string, at time.Time) admission.Task {
			t.Helper()
			task := admission.Task{Owner: owner, Call: "c", Tool: "t", Effects: call.AnyEffect, Mask: redact.All, Audited: true}
			if err := s.KeepTask(t.Context(), "default", key, task, at); err != nil {
				t.Fatal(err)
			}
			return task
		}
		expect := func(key audit.Digest, want admission.Task) {
			t.Helper()
			if got, found, err := s.Task(t.Context(), key); got != want || found != (want.Owner != "") || err != nil {
				t.Errorf("task %s is %+v, %v, %v; want %+v", key, got, found, err, want)
			}
		}
		keep("reused", "a", epoch)
		quiet := keep("reused", "quiet", epoch)
		keep("oldest", "busy", epoch)
		if err := s.exec(t.Context(), unsynced, `
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $1)
			INSERT INTO tasks SELECT CAST(i AS text), workspace, owner, call_id, tool, effects, mask, audited, started + i FROM n, tasks WHERE task = 'oldest'`,
			int64(maxTasksPerOwner)); err != nil {
			t.Fatal(err)
		}
		newest := keep("newest", "busy", epoch.Add(time.Hour))
		expect("oldest", admission.Task{})
		expect("1", newest)
		expect("reused", quiet)

		keep("later", "b", epoch.Add(taskLifetime+time.Millisecond))
		expect("reused", admission.Task{})
		expect("newest", newest)
	})
}
