package alert

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

const (
	maxIncidents = 100 // of one alert; further findings wait until one ends
	lastRetry    = 5 * time.Minute
	giveUpAfter  = 24 * time.Hour
)

// Details say what is wrong. They hold names and figures, never a call's bodies.
type Details struct {
	Summary   string `json:"summary"`
	Workspace string `json:"workspace,omitempty"`
	Server    string `json:"server,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Caller    string `json:"caller,omitempty"`
	Rule      string `json:"rule,omitempty"`
	Link      string `json:"link,omitempty"`
}

// Finding is a condition that holds now. Subject tells it from the alert's others.
type Finding struct {
	Subject string  `json:"subject"`
	Details Details `json:"details"`
}

// Incident is a finding from its firing until its resolution has been delivered.
type Incident struct {
	Finding
	ID        string    `json:"id"`
	Fired     time.Time `json:"fired"`
	Resolved  time.Time `json:"resolved,omitzero"`
	Announced bool      `json:"announced"` // the firing has been delivered

	removed bool // it ended because its alert did
}

func (i Incident) firing() bool { return i.Resolved.IsZero() }

// due reports whether the webhook is owed a message.
func (i Incident) due() bool { return !i.Announced || !i.firing() }

// incidentStore keeps incidents across processes.
type incidentStore interface {
	// Incidents returns an alert's, oldest first.
	Incidents(ctx context.Context, alertID string) ([]Incident, error)
	SaveIncident(ctx context.Context, alertID string, i Incident) error
	DeleteIncident(ctx context.Context, id string) error
}

// reconcile opens an incident for each new finding, resolves those that have
// not been found for calm, and reports whether a message is due.
func (w *watcher) reconcile(ctx context.Context, b incidentStore, found []Finding, now time.Time, calm time.Duration) (due bool, err error) {
	incidents, err := b.Incidents(ctx, w.id)
	if err != nil {
		return false, err
	}
	var changed []Incident
	lastSeen := map[string]time.Time{}
	for _, i := range incidents {
		due = due || i.due()
		if !i.firing() {
			continue
		}
		seen, known := w.lastSeen[i.ID]
		at := slices.IndexFunc(found, func(f Finding) bool { return f.Subject == i.Subject })
		if at >= 0 || !known {
			seen = now
		}
		lastSeen[i.ID] = seen
		if at >= 0 {
			found = slices.Delete(found, at, at+1)
		} else if now.Sub(seen) >= calm {
			i.Resolved = now
			changed = append(changed, i)
		}
	}
	for _, f := range found[:min(len(found), max(maxIncidents-len(incidents), 0))] {
		i := Incident{Finding: f, ID: call.NewID(now), Fired: now}
		changed, lastSeen[i.ID] = append(changed, i), now
	}
	w.lastSeen = lastSeen
	for _, i := range changed {
		if err := b.SaveIncident(ctx, w.id, i); err != nil {
			return false, err
		}
	}
	return due || len(changed) > 0, nil
}

// deliverNext sends the oldest message that is due, and reports whether it is
// done with. A crash between sending and saving repeats it, under the same id.
func (w *watcher) deliverNext(ctx context.Context, b incidentStore, now time.Time) (done bool, err error) {
	if now.Before(w.retry.notBefore) {
		return false, nil
	}
	incidents, err := b.Incidents(ctx, w.id)
	at := slices.IndexFunc(incidents, Incident.due)
	if at < 0 || err != nil {
		return false, err
	}
	i := incidents[at]
	m := i.message(w.Alert)
	switch _, err := w.webhook.send(ctx, m); {
	case err == nil:
		w.retry = backoff{}
	case w.clock.Certain(now).Sub(m.at) > giveUpAfter:
		w.Log.Error("an alert could not be delivered for a day, and is dropped", "error", err)
	default:
		if w.retry.wait == 0 {
			w.Log.Warn("an alert could not be delivered, and will be tried again", "error", err)
		}
		w.retry.fail(now, time.Since(w.checkBegan), err)
		return false, nil
	}
	if i.Announced {
		return true, b.DeleteIncident(ctx, i.ID)
	}
	i.Announced = true
	return true, b.SaveIncident(ctx, w.id, i)
}

// endIncidents forgets every incident, and resolves those that were announced.
// Each gets one try, for the webhook is no longer configured.
func (w *watcher) endIncidents(ctx context.Context, b incidentStore) error {
	incidents, err := b.Incidents(ctx, w.id)
	for _, i := range incidents {
		if i.firing() {
			i.Resolved, i.removed = time.Now(), true
		}
		if err = errors.Join(err, b.DeleteIncident(ctx, i.ID)); err == nil && i.Announced {
			_, err = w.webhook.send(ctx, i.message(w.Alert))
		}
	}
	return err
}

// message is the next that the incident owes.
func (i Incident) message(a config.Alert) message {
	if i.Announced {
		return newMessage(a, i, resolved, i.Resolved)
	}
	return newMessage(a, i, firing, i.Fired)
}

// backoff spaces the tries at a webhook that is failing.
type backoff struct {
	wait      time.Duration
	notBefore time.Time
}

// fail follows a try that ended some time after now, from which a Retry-After counts.
func (b *backoff) fail(now time.Time, took time.Duration, err error) {
	b.wait = min(max(2*b.wait, time.Second), lastRetry)
	b.notBefore = now.Add(b.wait)
	if r, ok := errors.AsType[*refusal](err); ok && r.retryAfter > 0 {
		b.notBefore = now.Add(max(b.wait, took+min(r.retryAfter, giveUpAfter)))
	}
}
