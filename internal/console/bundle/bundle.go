// Package bundle makes and checks the one file that an auditor needs: a ZIP
// archive of a period's entries and what explains them, under a signed list of its files.
package bundle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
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

// actor says who an id stood for, from an entry on.
type actor struct {
	ID   string `json:"actor"`
	From int64  `json:"from_entry,omitzero"`
	Name string `json:"name,omitempty"`
	Is   string `json:"is"`
}

// keyActor reads what an entry about an API key says of it.
func keyActor(e *audit.Entry) actor {
	a := actor{ID: e.Subject, From: e.Index, Is: "an API key " + e.Reason}
	if e.Kind == audit.KeyRevoked {
		a.Is += ", revoked"
	}
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(e.Reason, "named ")) // without a name the id will do
	a.Name, _ = strconv.Unquote(quoted)
	return a
}

// actors holds what each id stood for, oldest first.
type actors map[string][]actor

// at names the actor of an entry as they were then.
func (all actors) at(e *audit.Entry) string {
	for _, a := range slices.Backward(all[e.Actor]) {
		if a.From <= e.Index && a.Name != "" {
			return fmt.Sprintf("%s (%s)", a.Name, a.ID)
		}
	}
	return e.Actor
}

// Step is one in the life of an approval.
type Step struct {
	audit.Entry
	By string `json:"by"` // the actor, with their name at the time
}

func (all actors) step(e *audit.Entry) Step {
	s := Step{*e, all.at(e)}
	if s.By == "" && e.Kind == audit.Approved {
		s.By = "the rule itself"
	}
	return s
}
