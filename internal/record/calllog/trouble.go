package calllog

import (
	"log/slog"
	"time"
)

const reportEvery = 10 * time.Second

// trouble logs what goes wrong, at a rate that a failing disk cannot raise.
// Only the batcher uses it, and after that Close.
type trouble struct {
	log       *slog.Logger
	storeDown bool
	cause     error // of the latest loss

	reported Stats
	at       time.Time
}

func (t *trouble) noteStore(err error) {
	switch {
	case err != nil && !t.storeDown:
		t.log.Warn("the store is down; calls go on, and their rows wait in the journal", "error", err)
	case err == nil && t.storeDown:
		t.log.Info("the store is back")
	}
	t.storeDown = err != nil
}

// report logs what has happened since the last report, if that is old enough.
func (r *Recorder) report(every time.Duration) {
	t := &r.trouble
	if time.Since(t.at) < every {
		return
	}
	stats := r.Stats()
	if err := r.queue.takeJournalErr(); err != nil {
		t.log.Warn("the journal cannot be written; until they are stored, rows are only in memory", "error", err)
		t.cause, t.at = err, time.Now()
	}
	if stats.Lost > t.reported.Lost {
		t.log.Error("rows of the call log are lost", "lost", stats.Lost, "error", t.cause)
		t.at = time.Now()
	}
	if stats.JSONLMissed > t.reported.JSONLMissed {
		t.log.Error("rows are missing from the jsonl file", "missing", stats.JSONLMissed, "error", r.jsonl.lastError())
		t.at = time.Now()
	}
	if stats.SealedLost > t.reported.SealedLost {
		t.log.Error("sealed bodies are lost, since the journal has no room for them", "calls", stats.SealedLost)
		t.at = time.Now()
	}
	t.reported = stats
}
