package retention

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wait"
)

const (
	batchRows   = 250
	maxSizeWait = time.Hour // between two checks of the size

	// recordLength counts for a record's entry in the index, which can be many times as long as its id.
	recordLength = 45

	// longestBreak is for how long Prune believes, unasked, that the machine was off.
	longestBreak = 7 * 24 * time.Hour

	// Rows that a sink lacks are kept this much longer, and up to this many times the size.
	sinkWait       = 7 * 24 * time.Hour
	sinkSizeFactor = 2

	leaseName = "retention"
	leaseTerm = 30 * time.Second
	leasePoll = 250 * time.Millisecond
)

var errBusy = errors.New("another process is pruning")

// Report says what pruning did. After an error it holds what was done by then.
type Report struct {
	Settings  Settings
	Expired   int  // rows removed for their age
	Excess    int  // rows removed to stay under the size
	Sealed    int  // calls whose sealed bodies were removed, for either reason
	Unshipped int  // of the rows removed, those that a sink lacked
	Waiting   bool // rows that are due were kept for a sink
	// Distrusted is how far ahead the clock has jumped, if rows were kept that are old only by that.
	Distrusted time.Duration
}

// Prune has the store remember r and applies its retention now. If another
// process is pruning, it calls waiting once and prunes after it. Unlike Keep,
// it does not wait to see whether a short break with the machine off was real.
func Prune(ctx context.Context, s Store, r config.Retention, waiting func()) (Report, error) {
	if err := Remember(ctx, s, r); err != nil {
		return Report{}, err
	}
	var total Report
	for first := true; ; first = false {
		c, err := s.NoteClock(ctx)
		if err != nil {
			return total, err
		}
		now := c.Last.Wall
		if c.Skew() > 0 || c.Doubt > longestBreak {
			now = c.Certain(now)
		}
		report, err := prune(ctx, s, now)
		total = Report{
			Settings: report.Settings, Expired: total.Expired + report.Expired, Excess: total.Excess + report.Excess, Sealed: total.Sealed + report.Sealed,
			Unshipped: total.Unshipped + report.Unshipped, Waiting: report.Waiting,
		}
		if err == nil && report.Settings.Age > 0 && !report.Waiting && now.Before(c.Last.Wall) {
			var kept []*calllog.Row
			kept, err = s.OldestCalls(ctx, c.Last.Wall.Add(-report.Settings.Age), 1)
			if len(kept) > 0 {
				total.Distrusted = c.Doubt
			}
		}
		if !errors.Is(err, errBusy) {
			return total, err
		}
		if first {
			waiting()
		}
		if !wait.For(ctx, leasePoll) {
			return total, ctx.Err()
		}
	}
}

// pass is one run of pruning, under the lease.
type pass struct {
	store   Store
	holder  string
	renewed time.Time
	archive *archive // nil when rows are only deleted

	now       time.Time
	spared    bool // remove has left rows for a sink
	unshipped int  // how many it took that a sink lacked
}

// scope says whether pruning takes the rows that a sink lacks.
type scope bool

const shippedRows, allRows scope = false, true

func prune(ctx context.Context, s Store, now time.Time) (report Report, err error) {
	p := pass{store: s, holder: rand.Text(), now: now}
	if err := p.hold(ctx); err != nil {
		return report, err
	}
	defer p.release(ctx)

	if report.Settings, _, err = s.Retention(ctx); err != nil {
		return report, err
	}
	// These go first, since they are never archived, and need not wait for an archive that fails.
	if report.Sealed, err = p.removeSealed(ctx, report.Settings, now); err != nil {
		return report, err
	}
	if dir := report.Settings.Archive; dir != "" {
		if p.archive, err = openArchive(ctx, dir, s); err != nil {
			return report, fmt.Errorf("open the archive, without which no row is deleted: %w", err)
		}
		defer p.archive.close()
	}
	err = p.apply(ctx, &report, report.Settings, shippedRows)
	if p.spared && err == nil {
		bound := Settings{MaxSize: min(report.Settings.MaxSize, math.MaxInt64/sinkSizeFactor) * sinkSizeFactor}
		if report.Settings.Age > 0 {
			bound.Age = min(report.Settings.Age, math.MaxInt64-sinkWait) + sinkWait
		}
		err = p.apply(ctx, &report, bound, allRows)
	}
	report.Unshipped, report.Waiting = p.unshipped, p.spared
	return report, err
}

// apply removes rows for their age and then for the size, and adds them to the report.
func (p *pass) apply(ctx context.Context, report *Report, s Settings, which scope) (err error) {
	var expired, excess int
	if s.Age > 0 {
		expired, err = p.remove(ctx, p.now.Add(-s.Age), math.MaxInt64, which)
	}
	if s.MaxSize > 0 && err == nil {
		excess, err = p.shrink(ctx, s.MaxSize, which)
	}
	report.Expired, report.Excess = report.Expired+expired, report.Excess+excess
	return err
}

// hold takes the lease, or renews it well before it runs out.
func (p *pass) hold(ctx context.Context) error {
	if time.Since(p.renewed) < leaseTerm/3 {
		return nil
	}
	p.renewed = time.Now()
	held, err := p.store.TakeLease(ctx, leaseName, p.holder, leaseTerm)
	if err == nil && !held {
		return errBusy
	}
	return err
}

func (p *pass) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = p.store.ReleaseLease(ctx, leaseName, p.holder) // else it runs out by itself
}

// removeSealed gives sealed bodies a size of their own to fit in, so that they push out no row.
func (p *pass) removeSealed(ctx context.Context, s Settings, now time.Time) (removed int, err error) {
	var before time.Time
	if s.MaxSize > 0 {
		if before, err = p.store.SealedOver(ctx, s.MaxSize); err != nil {
			return 0, err
		}
	}
	for _, age := range [...]time.Duration{s.SealedAge, s.Age} {
		if age > 0 && now.Add(-age).After(before) {
			before = now.Add(-age)
		}
	}
	more, err := p.store.HasSealedBefore(ctx, before)
	for more && err == nil {
		err = p.step(ctx, func() error {
			n, err := p.store.DeleteSealed(ctx, before)
			removed, more = removed+n, n > 0
			return err
		})
	}
	return removed, err
}

// shrink removes the oldest rows until the log fits in size.
func (p *pass) shrink(ctx context.Context, size int64, which scope) (removed int, err error) {
	for {
		start := time.Now()
		over, err := p.store.CallBytesOver(ctx, size)
		if err != nil {
			return removed, err
		}
		if over == 0 { // measuring a large store is slow: give it a hundredth of the time
			wait := min(max(100*time.Since(start), interval), maxSizeWait)
			return removed, p.store.SetSizeDue(ctx, time.Now().Add(wait))
		}
		// A row can take twice its length on disk, so go half of the way and
		// measure again. Aiming a tenth lower ends that in a few rounds.
		n, err := p.remove(ctx, time.Time{}, (over+size/10)/2+1, which)
		removed += n
		if err != nil || n == 0 {
			return removed, err
		}
	}
}

// remove takes out the oldest rows from before a time, a batch in each
// transaction, until none is left or their length adds up to budget.
func (p *pass) remove(ctx context.Context, before time.Time, budget int64, which scope) (removed int, err error) {
	for budget > 0 {
		rows, err := p.store.OldestCalls(ctx, before, batchRows)
		if err != nil {
			return removed, err
		} else if len(rows) == 0 {
			break
		}
		ids, err := p.store.Unshipped(ctx, rows[0].ID, rows[len(rows)-1].ID, p.now.Add(-sinkWait))
		if err != nil {
			return removed, err
		}
		unshipped := func(row *calllog.Row) bool { return slices.Contains(ids, row.ID) }
		if which == shippedRows && len(ids) > 0 {
			p.spared = true
			if rows = slices.DeleteFunc(rows, unshipped); len(rows) == 0 {
				break
			}
		}
		batch, length := nextBatch(rows, budget)
		if err := p.step(ctx, func() error { return p.discard(ctx, batch) }); err != nil {
			return removed, err
		}
		removed, budget = removed+len(batch), budget-length
		p.unshipped += len(batch) - len(slices.DeleteFunc(batch, unshipped))
	}
	for more := true; more && err == nil; {
		err = p.step(ctx, func() (err error) {
			more, err = p.store.TidyCalls(ctx)
			return err
		})
	}
	return removed, err
}

// nextBatch returns the leading rows that share a day, as far as the budget goes.
func nextBatch(rows []*calllog.Row, budget int64) (batch []*calllog.Row, length int64) {
	var line []byte
	for i, row := range rows {
		if length >= budget || dayOf(row) != dayOf(rows[0]) {
			return rows[:i], length
		}
		line = row.AppendJSON(line[:0], true)
		length += int64(len(line) + recordLength*len(row.Records))
	}
	return rows, length
}

// step makes one write under the lease and then rests for as long as it took:
// SQLite has one write lock, and no queue for it.
func (p *pass) step(ctx context.Context, write func() error) error {
	if err := p.hold(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := write(); err != nil {
		return err
	}
	wait.For(ctx, time.Since(start))
	return nil
}

func (p *pass) discard(ctx context.Context, rows []*calllog.Row) error {
	if p.archive != nil {
		return p.archive.move(ctx, rows)
	}
	return p.store.DeleteCalls(ctx, rows)
}
