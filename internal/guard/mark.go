package guard

import (
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/redact"
)

// A call's marks are set with its intent: a failure's text and a progress message
// reach the agent too, and a hook may never hear how the call ended. Its answer
// sets them again, in case a person cleared them meanwhile, and adds its success.

const maxLeases = 4096

type leaseKey struct {
	workspace, name string
	holder          policy.Holder
}

// lease is this process's word that a mark is stored; see policy.MarkLease.
type lease struct {
	from      time.Time
	succeeded bool
}

// holder is the run only if the caller cannot choose that, and shares it with no other.
func (f *Flight) holder() policy.Holder {
	if f.Caller.Run != nil && f.Caller.KeyID == "" {
		return policy.RunHolder(f.row.RunID)
	}
	return policy.CallerHolder(f.Caller.identity())
}

// dueMarks returns those of the call's marks that the store may lack.
func (f *Flight) dueMarks(succeeded bool) (marks []policy.Mark) {
	for _, m := range f.decision.Marks {
		now, holder, grants := time.Now(), f.holder(), succeeded && !m.Doubtful
		l, ok := f.guard.leases.Find(leaseKey{f.row.Workspace, m.Name, holder})
		if !ok || now.Sub(l.from) >= policy.MarkLease || grants && !l.succeeded {
			marks = append(marks, policy.Mark{
				Name: m.Name, Holder: holder, Call: f.row.ID, Server: f.row.Server, Tool: f.row.Tool,
				Set: now, Expires: now.Add(f.settings.Policy.MarkLifetime(holder)), Succeeded: grants,
			})
		}
	}
	return marks
}

func (g *Guard) lease(workspace string, stored []policy.Mark) {
	for _, m := range stored {
		g.leases.Put(leaseKey{workspace, m.Name, m.Holder}, lease{m.Set, m.Succeeded})
	}
}

// markLocally fails only if an enforced rule needs the marks.
func (f *Flight) markLocally(marks []policy.Mark) error {
	err := f.guard.Store.MarkLocally(f.row.Workspace, marks)
	if err != nil && slices.ContainsFunc(f.decision.Marks, func(m policy.Marking) bool { return !m.Advisory }) {
		return err
	}
	return nil
}

// markAgain follows the server's answer. done says that it is the call's last, and a success.
func (f *Flight) markAgain(done bool) {
	marks := f.dueMarks(done && !slices.Contains(f.row.Warnings, call.OutcomeUnconfirmed))
	if marks == nil {
		return
	}
	if _, err := f.submit(f.guard.background, admission.Request{Workspace: f.row.Workspace, Marks: marks}); err != nil {
		f.guard.Log.Error("a call's marks could not be renewed", "call", f.row.ID, "error", redact.Text(admission.Gist(err).Error()))
	}
}

// inheritMarks gives a run the marks of the one whose conversation it resumes, since
// the agent still knows what it read there. After a failure the next call tries again.
func (f *Flight) inheritMarks(ctx context.Context) *refusal {
	if f.Caller.Run == nil || !f.settings.Policy.Remembers() {
		return nil
	}
	err := f.Caller.Run.Continue(f.row.Workspace+" "+f.Session.shared, func(earlier string) error {
		bounded, cancel := context.WithTimeout(ctx, storeWait)
		defer cancel()
		marks, err := f.guard.Store.Marks(bounded, f.row.Workspace, policy.RunHolder(earlier))
		if err != nil || len(marks) == 0 {
			return err
		}
		for i := range marks {
			marks[i].Holder = f.holder()
		}
		_, err = f.submit(ctx, admission.Request{Workspace: f.row.Workspace, Marks: marks})
		return err
	})
	if err != nil && f.effect().Changes() {
		return f.unavailable(ctx, err)
	}
	return nil
}

// memory is a policy.Memory for one decision. It asks the store at most once.
type memory struct {
	read  func() ([]policy.Mark, error) // nil once called
	marks []policy.Mark
	err   error
}

// memory returns nil if no rule would ask it.
func (f *Flight) memory(ctx context.Context) *memory {
	if !f.settings.Policy.Remembers() {
		return nil
	}
	return &memory{read: func() ([]policy.Mark, error) {
		bounded, cancel := context.WithTimeout(ctx, storeWait)
		defer cancel()
		marks, err := f.guard.Store.Marks(bounded, f.row.Workspace, f.holder())
		// A call that has passed a hook does not come after itself.
		return slices.DeleteFunc(marks, func(m policy.Mark) bool { return f.prior != nil && m.Call == f.prior.Row.ID }), err
	}}
}

func (m *memory) Recall(name string) (least, most policy.MarkState) {
	if m.read != nil {
		m.marks, m.err = m.read()
		m.read = nil
	}
	switch i := slices.IndexFunc(m.marks, func(mark policy.Mark) bool { return mark.Name == name }); {
	case m.err != nil:
		return policy.Unmarked, policy.Succeeded
	case i < 0:
		return policy.Unmarked, policy.Unmarked
	case m.marks[i].Succeeded:
		return policy.Succeeded, policy.Succeeded
	}
	return policy.Marked, policy.Marked
}
