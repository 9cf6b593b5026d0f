package alert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/record/redact"
)

// outageCalm is how long no process of the home must have had trouble before
// the alert resolves. Each looks every checkEvery.
const outageCalm = 3 * checkEvery

// outage is the state of an alert on rows that cannot be stored. That alert
// cannot use the store, so the processes of one home share a file lock
// and keep their incidents in a file, which each one in trouble keeps touching.
type outage struct {
	file      incidentFile
	downSince time.Time
	lost      int64     // as of the last check
	troubled  time.Time // when this process last was
}

func (w *watcher) checkOutage(ctx context.Context, now time.Time) error {
	o := &w.outage
	var found []Finding
	if summary := w.trouble(now); summary != "" {
		host, _ := os.Hostname()
		found, o.troubled = []Finding{{Details: Details{Summary: "on " + redact.Label(host) + ", " + summary}}}, now
		_ = os.Chtimes(o.file.path, now, now) // there may be no file yet
	}
	info, err := os.Stat(o.file.path)
	if err != nil && found == nil && !o.file.unsaved {
		return nil
	}
	calm := now.Sub(o.troubled) >= outageCalm && (err != nil || now.Sub(info.ModTime()).Abs() >= outageCalm)
	over := calm && w.storeWorks(ctx) // the process in trouble may merely have ended

	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return w.holdingFile(ctx, func() error {
		if found != nil || over {
			if _, err := w.reconcile(ctx, &o.file, found, now, 0); err != nil {
				return err
			}
		}
		for {
			if done, err := w.deliverNext(ctx, &o.file, now); !done || err != nil {
				return err
			}
		}
	})
}

// holdingFile runs step on the file's incidents, if this process gets the lock.
func (w *watcher) holdingFile(ctx context.Context, step func() error) error {
	lock := flock.New(w.outage.file.path + ".lock")
	defer lock.Close()
	// If there can be no lock, as on a full disk, twice is better than never.
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil && ctx.Err() != nil {
		return nil
	}
	w.outage.file.load()
	return step()
}

// trouble describes what is wrong with this process's rows, if anything is.
func (w *watcher) trouble(now time.Time) string {
	o, stats := &w.outage, w.Stats()
	newlyLost := stats.Lost > o.lost
	o.lost = stats.Lost
	if !stats.StoreDown {
		o.downSince = time.Time{}
	} else if o.downSince.IsZero() {
		o.downSince = now
	}
	switch {
	case newlyLost:
		return fmt.Sprintf("rows of the call log were lost (%d so far): neither the store nor the journal could hold them.", stats.Lost)
	case stats.StoreDown && now.Sub(o.downSince) >= w.Wait:
		return fmt.Sprintf("the store is down. Rows wait in the journal (%d so far), and changes are refused.", stats.Queued)
	}
	return ""
}

func (w *watcher) storeWorks(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	_, err := w.Store.TakeLease(ctx, "alert probe", w.holder, 0)
	return err == nil
}

// incidentFile keeps one alert's incidents in a file, or in memory while the disk
// will not take them. Its user holds the lock.
type incidentFile struct {
	path      string
	incidents []Incident
	unsaved   bool
}

func (b *incidentFile) load() {
	if b.unsaved {
		return
	}
	data, err := os.ReadFile(b.path)
	if b.incidents = nil; err == nil && json.Unmarshal(data, &b.incidents) != nil {
		b.incidents = nil // cut short by a crash
	}
}

func (b *incidentFile) save() {
	data, err := json.Marshal(b.incidents)
	if len(b.incidents) == 0 {
		err = os.Remove(b.path)
		b.unsaved = err != nil && !errors.Is(err, fs.ErrNotExist)
		return
	}
	b.unsaved = err != nil || os.WriteFile(b.path, data, 0o600) != nil
}

func (b *incidentFile) Incidents(context.Context, string) ([]Incident, error) {
	return slices.Clone(b.incidents), nil
}

func (b *incidentFile) SaveIncident(_ context.Context, _ string, i Incident) error {
	if at := slices.IndexFunc(b.incidents, func(old Incident) bool { return old.ID == i.ID }); at >= 0 {
		b.incidents[at] = i
	} else {
		b.incidents = append(b.incidents, i)
	}
	b.save()
	return nil
}

func (b *incidentFile) DeleteIncident(_ context.Context, id string) error {
	b.incidents = slices.DeleteFunc(b.incidents, func(i Incident) bool { return i.ID == id })
	b.save()
	return nil
}
