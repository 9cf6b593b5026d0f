package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
)

// isOpen is spelled as in the index approvals_open, which is only used then.
const isOpen = `state IN ('pending', 'approved')`

const approvalColumns = `id, workspace, state, server, tool, effect, caller, call_id, rule,
	digest, definition, input_digest, created, expires, decided, decided_by, reason, holder, quorum, votes, waits_until, refused, used_by`

const repeated = `CASE WHEN ` + isOpen + ` THEN (SELECT max(e.id) FROM approvals e WHERE e.state = 'spent' AND e.input_digest = approvals.input_digest
	AND e.workspace || '' = approvals.workspace AND e.server = approvals.server AND e.tool = approvals.tool) END` // || '' keeps the planner to approvals_spent

const selectApprovals = `SELECT ` + approvalColumns + `, coalesce(` + repeated + `, ''),
	coalesce((SELECT k.name FROM api_keys k WHERE k.workspace = approvals.workspace AND k.id = approvals.caller), ''),
	coalesce((SELECT p.name FROM people p WHERE p.workspace = approvals.workspace AND p.subject = approvals.caller), '') FROM approvals WHERE `

// OpenApproval implements approval.Store.
func (s *Store) OpenApproval(ctx context.Context, a approval.Approval, input approval.Sealed) (approval.Approval, error) {
	err := s.anchored(ctx, a.Workspace, synced, func(t *tx) error {
		// Recording expiries first keeps a clock that steps back from reviving one beside its successor.
		now := time.Now()
		if err := expireApprovals(ctx, t, a.Workspace, now); err != nil {
			return err
		}
		live, err := queryAll(ctx, t, scanApproval, selectApprovals+`digest = $1 AND state <> 'spent' AND state <> 'expired' AND expires > $2 AND workspace = $3 ORDER BY id DESC`,
			a.Digest, millis(now), a.Workspace)
		if err != nil {
			return err
		}
		if len(live) == 0 {
			err = insertApproval(ctx, t, a, input)
		} else if a.ID = live[0].ID; a.WaitsUntil.After(live[0].WaitsUntil) {
			_, err = t.ExecContext(ctx, noteWaiting, a.ID, millis(a.WaitsUntil), "")
		}
		if err == nil {
			a, err = findApproval(ctx, t, a.Workspace, a.ID)
		}
		return err
	})
	return a.At(a.Created), err
}

const noteWaiting = `UPDATE approvals SET waits_until = $2, refused = $3 WHERE id = $1 AND ` + isOpen

// NoteWaiting implements approval.Store.
func (s *Store) NoteWaiting(ctx context.Context, id string, until time.Time, refused call.Code) error {
	return s.exec(ctx, unsynced, noteWaiting, id, millis(until), string(refused))
}

// Definition implements approval.Store.
func (s *Store) Definition(ctx context.Context, workspace, server, tool string, hash audit.Digest) (string, error) {
	sealed, err := readOne[[]byte](ctx, s, `SELECT sealed FROM tool_definitions WHERE workspace = $1 AND server = $2 AND name = $3 AND hash = $4`,
		workspace, server, []byte(tool), hash)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return string(sealed), err
}

func insertApproval(ctx context.Context, t *tx, a approval.Approval, input approval.Sealed) error {
	var inWorkspace, ofCaller int
	err := t.QueryRowContext(ctx, `SELECT count(*), count(*) FILTER (WHERE caller = $2) FROM approvals WHERE workspace = $1 AND expires > $3 AND `+isOpen,
		a.Workspace, a.Caller, millis(a.Created)).Scan(&inWorkspace, &ofCaller)
	if err != nil {
		return err
	}
	if inWorkspace >= approval.MaxOpenPerWorkspace || ofCaller >= approval.MaxOpenPerCaller {
		return approval.ErrTooMany
	}
	quorum, err := json.Marshal(a.Quorum)
	if err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, `INSERT INTO approvals (`+approvalColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, 0, '', '', $15, $16, '[]', $17, '', '')`,
		a.ID, a.Workspace, a.State, a.Server, []byte(a.Tool), a.Effect, a.Caller, a.Call, a.Rule,
		a.Digest, a.Definition, a.Input, millis(a.Created), millis(a.Expires), string(a.Holder), string(quorum), millis(a.WaitsUntil))
	if err != nil {
		return err
	}
	if err := keepInput(ctx, t, a.ID, input); err != nil {
		return err
	}
	return appendEvents(ctx, t, a.Workspace, a.Event(audit.ApprovalOpened, a.Caller, a.Created))
}

// DecideApproval implements approval.Store.
func (s *Store) DecideApproval(ctx context.Context, workspace, id string, d approval.Decision) (a approval.Approval, err error) {
	err = s.anchored(ctx, workspace, synced, func(t *tx) error {
		if a, err = findApproval(ctx, t, workspace, id); err != nil {
			return err
		}
		known, shutOut, err := findDecider(ctx, t, workspace, d.By)
		if err != nil {
			return err
		}
		if shutOut && d.ByKey && d.Approve { // a gateway takes a moment to learn of that
			return fmt.Errorf("%w: your access has been withdrawn", approval.ErrNotApprover)
		}
		d.Name, d.Person = cmp.Or(known.Name, d.Name), cmp.Or(d.Person, known.Person)
		var entry audit.Event
		if a, entry, err = a.After(d, time.Now().UTC().Truncate(time.Millisecond)); err != nil {
			return err
		}
		votes, err := json.Marshal(a.Votes, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		_, err = t.ExecContext(ctx, `UPDATE approvals SET state = $2, decided = $3, decided_by = $4, reason = $5, votes = $6 WHERE id = $1`,
			id, a.State, millis(a.Decided), a.DecidedBy, a.Reason, string(votes))
		if err != nil {
			return err
		}
		if !d.Approve {
			if err := removeInput(ctx, t, id); err != nil {
				return err
			}
		}
		return appendEvents(ctx, t, workspace, entry)
	})
	return a.At(time.Now()), err
}

// spendApproval reports whether the approval was approved and unexpired, and so
// is now spent. The call's intent, which names it, is the audit entry.
func spendApproval(ctx context.Context, t *tx, workspace string, r admission.Request) (bool, error) {
	var usedBy string
	for _, e := range r.Events {
		usedBy = e.Call
	}
	now := max(r.Time.UnixMilli(), time.Now().UnixMilli()) // the call may have waited since it asked
	spent, err := t.affected(ctx, `UPDATE approvals SET state = 'spent', used_by = $4, refused = '' WHERE id = $1 AND workspace = $2 AND state = 'approved' AND expires > $3`,
		r.Spend, workspace, now, usedBy)
	if err != nil || spent == 0 {
		return false, err
	}
	return true, removeInput(ctx, t, r.Spend)
}

// Approval implements approval.Store.
func (s *Store) Approval(ctx context.Context, workspace, id string) (approval.Approval, error) {
	a, err := fetch(ctx, s, func(t *tx) (approval.Approval, error) { return findApproval(ctx, t, workspace, id) })
	return a.At(time.Now()), err
}

// Approvals implements approval.Store.
func (s *Store) Approvals(ctx context.Context, f approval.Filter) ([]approval.Approval, error) {
	now := time.Now()
	where, args := `workspace = $1`, []any{f.Workspace}
	if !f.All {
		where, args = where+` AND `+isOpen+` AND state = 'pending' AND expires > $2`, append(args, millis(now))
	}
	if f.Before != "" {
		args = append(args, f.Before)
		where += fmt.Sprintf(` AND id < $%d`, len(args))
	}
	list, err := readAll(ctx, s, scanApproval, fmt.Sprintf(`%s ORDER BY id DESC LIMIT %d`, selectApprovals+where, f.Limit), args...)
	for i := range list {
		list[i] = list[i].At(now)
	}
	return list, err
}

// PendingApprovals implements approval.Store.
func (s *Store) PendingApprovals(ctx context.Context, ids []string) ([]string, error) {
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	asked := s.dialect.pick(`SELECT value FROM json_each($1)`, `SELECT json_array_elements_text($1::json)`)
	return readAll(ctx, s, scanOne[string], `SELECT id FROM approvals WHERE id IN (`+asked+`) AND state = 'pending' AND expires > $2`,
		string(list), millis(time.Now()))
}

// ApprovalInput implements approval.Store.
func (s *Store) ApprovalInput(ctx context.Context, workspace, id string) (approval.Sealed, error) {
	sealed, err := readOne[[]byte](ctx, s, `SELECT sealed FROM approval_inputs JOIN approvals USING (id) WHERE id = $1 AND workspace = $2 AND sealed IS NOT NULL`,
		id, workspace)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, approval.ErrRemoved
	}
	return sealed, err
}

func findApproval(ctx context.Context, t *tx, workspace, id string) (approval.Approval, error) {
	// PostgreSQL would call these bytes an error, rather than find nothing.
	if strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }) {
		return approval.Approval{}, approval.ErrNotFound
	}
	a, err := queryFirst(ctx, t, scanApproval, approval.ErrNotFound, selectApprovals+`id = $1 AND workspace = $2`, id, workspace)
	for i := range a.Votes {
		if v := &a.Votes[i]; v.Name == "" && err == nil {
			var known approval.Vote
			known, _, err = findDecider(ctx, t, workspace, v.By)
			v.Person = known.Person
		}
	}
	return a, err
}

// findDecider gives the present name of a key or a person, and whether it is revoked or blocked.
func findDecider(ctx context.Context, t *tx, workspace, id string) (v approval.Vote, shutOut bool, err error) {
	v.By = id
	err = t.QueryRowContext(ctx, `SELECT coalesce(k.name, ''), coalesce(p.name, ''), coalesce(k.revoked, p.blocked, 0) <> 0 FROM (SELECT 1) one
		LEFT JOIN api_keys k ON k.workspace = $1 AND k.id = $2 LEFT JOIN people p ON p.workspace = $1 AND p.subject = $2`,
		workspace, id).Scan(&v.Name, &v.Person, &shutOut)
	return v, shutOut, err
}

func scanApproval(rows *sql.Rows) (a approval.Approval, err error) {
	var quorum, votes []byte
	err = rows.Scan(&a.ID, &a.Workspace, &a.State, &a.Server, &a.Tool, &a.Effect, &a.Caller, &a.Call, &a.Rule, &a.Digest,
		&a.Definition, &a.Input, (*millis)(&a.Created), (*millis)(&a.Expires), (*millis)(&a.Decided), &a.DecidedBy, &a.Reason, &a.Holder,
		&quorum, &votes, (*millis)(&a.WaitsUntil), &a.Refused, &a.UsedBy, &a.Repeats, &a.Asker.Name, &a.Asker.Person)
	a.Asker.By, a.CallerName = a.Caller, cmp.Or(a.Asker.Name, a.Asker.Person)
	if err == nil {
		err = errors.Join(json.Unmarshal(quorum, &a.Quorum), json.Unmarshal(votes, &a.Votes))
	}
	// An older binary keeps only the last decision, and knows of no quorum.
	if !a.Decided.IsZero() && !slices.ContainsFunc(a.Votes, func(v approval.Vote) bool { return v.By == a.DecidedBy && v.Approve == (a.State != approval.Denied) }) {
		a.Votes = append(a.Votes, approval.Vote{Approve: a.State != approval.Denied, By: a.DecidedBy, Time: a.Decided, Reason: a.Reason})
	}
	if a.State == approval.Approved && len(a.Lacking()) > 0 {
		a.State = approval.Pending
	}
	return a, err
}
