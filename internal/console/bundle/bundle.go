// Package bundle makes and checks the one file that an auditor needs: a ZIP
// archive of a period's entries and what explains them, under a signed list of its files.
package bundle

import (
	"context"
	_ "embed"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

const (
	manifestFile   = "manifest.txt"
	pageFile       = "README.html"
	keyFile        = "audit.pub"
	checkpointFile = "checkpoint.txt"
	checkpointsDir = "checkpoints/"
	entriesFile    = "entries.jsonl"
	actorsFile     = "actors.jsonl"
	refusedFile    = "refused.jsonl"

	// heading starts the manifest's signed text, so that it passes for nothing else.
	heading = "decklog audit bundle 1\n"
)

// Period is that of a bundle. A zero time is no bound.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Manifest is what the signature covers.
type Manifest struct {
	Workspace string `json:"workspace"`
	Period
	Made       time.Time         `json:"made"`
	ChainSize  int64             `json:"chain_size"` // when it was made
	Before     audit.Anchor      `json:"before"`     // stands for the entries before the first
	KeyChanges []audit.Entry     `json:"key_changes"`
	Files      map[string]string `json:"files"` // the SHA-256 of each of the others
}

// Covers words the period.
func (m Manifest) Covers() string {
	since, until := "the trail's start", m.Made
	if !m.Since.IsZero() {
		since = moment(m.Since)
	}
	if !m.Until.IsZero() && m.Until.Before(until) {
		until = m.Until
	}
	return "from " + since + " until " + moment(until)
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Request says what to bundle.
type Request struct {
	Store *store.Store
	Trail audit.Trail
	Key   home.Key
	Period
	Refusals bool // whoever asks may read the call log
}

// Bundle is one whose trail has been verified, and that has yet to be written.
type Bundle struct {
	Manifest
	Public audit.PublicKey

	request  Request
	span     audit.Span
	keys     actors // from every entry about an API key
	policies []audit.Entry
	breaks   []audit.Entry
}

// Prepare verifies the whole trail. If that is broken, the error is an *audit.Fault.
func Prepare(ctx context.Context, r Request) (*Bundle, error) {
	workspace := r.Trail.Workspace
	public, err := audit.PublicKeyOf(r.Key, workspace)
	if err != nil {
		return nil, err
	}
	b := &Bundle{
		Manifest: Manifest{Workspace: workspace, Period: r.Period, Made: time.Now().UTC(), Files: map[string]string{}},
		Public:   public, request: r, keys: actors{},
	}
	err = r.Store.Unbroken(ctx, workspace, func(newest *audit.Checkpoint) (err error) {
		b.span, err = r.Trail.Span(ctx, r.Key, r.Since, r.Until, newest, b.note)
		return err
	})
	b.Before, b.ChainSize = b.span.Before, b.span.Size
	return b, err
}

func (b *Bundle) note(e *audit.Entry) {
	switch e.Kind {
	case audit.KeyCreated, audit.KeyRenamed, audit.KeyRevoked:
		b.keys[e.Subject] = append(b.keys[e.Subject], keyActor(e))
	case audit.PolicyChanged:
		b.policies = append(b.policies, *e)
	case audit.Rekeyed:
		b.KeyChanges = append(b.KeyChanges, *e)
	case audit.Acknowledged:
		b.breaks = append(b.breaks, *e)
	}
}

// Entries counts those of the period.
func (b *Bundle) Entries() int64 { return b.span.End.Head.Size - b.Before.Head.Size }
