package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/approval"
)

// approvalHistory is how long an approval stays listed after its time ran out.
// The audit trail keeps its story for good.
const approvalHistory = 30 * 24 * time.Hour

// SweepApprovals implements approval.Store.
func (s *Store) SweepApprovals(ctx context.Context, now time.Time) error {
	c, err := s.Clock(ctx)
	if err != nil {
		return err
	}
	forget := millis(c.Certain(now).Add(-approvalHistory))
	workspaces, err := readAll(ctx, s, scanOne[string], `
			SELECT workspace FROM approvals `+s.dialect.pick(`INDEXED BY approvals_open`, ``)+` WHERE `+isOpen+` AND (expires <= $1 OR created > $2)
			UNION SELECT workspace FROM approvals WHERE expires <= $3`, millis(c.Certain(now)), millis(c.Latest(now)), forget)
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		err := s.control(ctx, workspace, synced, func(t *tx) error {
			if err := expireApprovals(ctx, t, workspace, now); err != nil {
				return err
			}
			_, err := t.ExecContext(ctx, `DELETE FROM approvals WHERE expires <= $1 AND workspace = $2`, forget, workspace)
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.eraseInputs(ctx)
}

// expireApprovals closes and audits the open approvals whose time has surely run
// out, and those opened under a clock that was ahead, which would outlive theirs.
func expireApprovals(ctx context.Context, t *tx, workspace string, now time.Time) error {
	c, err := clockNow(ctx, t)
	if err != nil {
		return err
	}
	due, err := queryAll(ctx, t, scanApproval, selectApprovals+`workspace = $1 AND `+isOpen+` AND (expires <= $2 OR created > $3) ORDER BY expires, id`,
		workspace, millis(c.Certain(now)), millis(c.Latest(now)))
	if err != nil {
		return err
	}
	return closeApprovals(ctx, t, workspace, due, "", now)
}

// voidApprovals ends every open approval of a store that may have gone back in
// time, since any of them may have been spent or denied. t holds the chain's lock.
func voidApprovals(ctx context.Context, t *tx, workspace, why string) error {
	return voidApprovalsBut(ctx, t, workspace, why, func(approval.Approval) bool { return false })
}

// voidApprovalsBy ends those that someone who is being shut out has approved, since
// the reason may be that the credential was stolen.
func voidApprovalsBy(ctx context.Context, t *tx, workspace, approver, why string) error {
	return voidApprovalsBut(ctx, t, workspace, why, func(a approval.Approval) bool {
		return !slices.ContainsFunc(a.Votes, func(v approval.Vote) bool { return v.By == approver })
	})
}

func voidApprovalsBut(ctx context.Context, t *tx, workspace, why string, spared func(approval.Approval) bool) error {
	open, err := queryAll(ctx, t, scanApproval, selectApprovals+`workspace = $1 AND `+isOpen+` ORDER BY id`, workspace)
	if err != nil {
		return err
	}
	return closeApprovals(ctx, t, workspace, slices.DeleteFunc(open, spared), approval.Voided+why, time.Now())
}

// closeApprovals ends them as expired. With no reason, each keeps that of its decision.
func closeApprovals(ctx context.Context, t *tx, workspace string, due []approval.Approval, reason string, now time.Time) error {
	events := make([]audit.Event, len(due))
	for i, a := range due {
		a.Reason = cmp.Or(reason, a.Reason)
		if _, err := t.ExecContext(ctx, `UPDATE approvals SET state = 'expired', reason = $2 WHERE id = $1`, a.ID, a.Reason); err != nil {
			return err
		}
		if err := removeInput(ctx, t, a.ID); err != nil {
			return err
		}
		events[i] = a.Event(audit.Expired, "", now)
	}
	return appendEvents(ctx, t, workspace, events...)
}

func keepInput(ctx context.Context, t *tx, id string, input approval.Sealed) error {
	return execWiping(ctx, t, `INSERT INTO approval_inputs (id, sealed) VALUES ($1, $2)`, id, []byte(input))
}

// removeInput leaves the row behind, to tell eraseInputs that there is work.
func removeInput(ctx context.Context, t *tx, id string) error {
	return execWiping(ctx, t, `UPDATE approval_inputs SET sealed = NULL WHERE id = $1`, id)
}

// eraseInputs scrubs removed inputs. If that cannot be done now, the next sweep tries again.
func (s *Store) eraseInputs(ctx context.Context) error {
	removed, err := readAll(ctx, s, scanOne[string], `SELECT id FROM approval_inputs WHERE sealed IS NULL LIMIT 10000`)
	if err != nil || len(removed) == 0 {
		return err
	}
	erased, err := s.scrub(ctx, "approval_inputs")
	if err != nil || !erased {
		return err
	}
	return s.write(ctx, unsynced, func(t *tx) error {
		if err := t.lock(ctx, "approval inputs"); err != nil {
			return err
		}
		for _, id := range removed {
			if err := execWiping(ctx, t, `DELETE FROM approval_inputs WHERE id = $1`, id); err != nil {
				return err
			}
		}
		return nil
	})
}
