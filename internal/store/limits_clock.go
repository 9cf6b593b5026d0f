package store

import (
	"context"
	"time"
)

// correctClock takes a known jump out of the time by which calls are counted.
func (cs *counters) correctClock(ctx context.Context) error {
	c, err := clockNow(ctx, cs.tx)
	wall := time.UnixMilli(cs.now)
	cs.now, cs.certain = wall.Add(-c.Skew()).UnixMilli(), c.Certain(wall).UnixMilli()
	return err
}

// redate counts a counter's postdated calls as made now, which is the latest that they can have been.
func (cs *counters) redate(ctx context.Context, c *counter) error {
	const later = ` FROM limit_hits WHERE workspace = $1 AND counter = $2 AND expires > $3`
	_, err := cs.tx.ExecContext(ctx, `
		INSERT INTO limit_hits (workspace, counter, expires, earlier, total)
		SELECT workspace, counter, CAST($3 AS bigint), min(earlier), max(total)`+later+` GROUP BY workspace, counter
		ON CONFLICT (workspace, counter, expires) DO UPDATE SET total = excluded.total`, cs.workspace, c.name, c.expires)
	if err == nil {
		_, err = cs.tx.ExecContext(ctx, `DELETE`+later, cs.workspace, c.name, c.expires)
	}
	return err
}
