package store

import (
	"context"

	"github.com/decklog/decklog/internal/guard/admission"
)

// rebaseAt is the running count past which a counter starts again from zero.
// A large budget, which counts in millionths, could overflow within weeks.
const rebaseAt = 1 << 61

// refund takes a charge out of its row and the later running counts. If the row
// is gone, or was redated, the charge stays.
func refund(ctx context.Context, t *tx, workspace string, c admission.Charge) error {
	_, err := t.ExecContext(ctx, `
		UPDATE limit_hits SET total = total - $4, earlier = CASE WHEN expires > $3 THEN earlier - $4 ELSE earlier END
		WHERE workspace = $1 AND counter = $2 AND expires >= $3
		AND EXISTS (SELECT 1 FROM limit_hits WHERE workspace = $1 AND counter = $2 AND expires = $3 AND total - earlier >= $4)`,
		workspace, c.Counter, c.Expires, c.Amount)
	return err
}

func (cs *counters) rebase(ctx context.Context, c *counter) error {
	const ofCounter = ` WHERE workspace = $1 AND counter = $2`
	_, err := cs.tx.ExecContext(ctx, `DELETE FROM limit_hits`+ofCounter+` AND earlier < $3`, cs.workspace, c.name, c.gone)
	if err == nil {
		_, err = cs.tx.ExecContext(ctx, `UPDATE limit_hits SET earlier = earlier - $3, total = total - $3`+ofCounter, cs.workspace, c.name, c.gone)
	}
	c.stored, c.total, c.gone = c.stored-c.gone, c.total-c.gone, 0
	return err
}
