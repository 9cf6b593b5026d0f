package guard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// A client's dialog may cut a longer input, and nobody should approve what they cannot see.
	maxShownCharacters, maxShownLines = 2000, 40

	questionKey   = "decklog_approval"
	questionField = "approve"
	statePrefix   = "decklog-approval."
	maxAnswered   = 10_000 // states that are remembered as used
)

// Window is the agent's own, in which a person can be asked.
type Window interface {
	// ShowsForms reports whether the client declared form elicitation, and can be reached.
	ShowsForms(ctx context.Context) bool
	// Elicit asks a legacy client, and withdraws the question when ctx ends.
	Elicit(ctx context.Context, params []byte) (result []byte, err error)
}

// IsOwnState reports whether a requestState is that of a question of decklog's, which no tool should see.
func IsOwnState(state string) bool { return strings.HasPrefix(state, statePrefix) }

// answersUs leaves a state that we relayed to the decklog behind us that made it.
func (f *Flight) answersUs() bool { return IsOwnState(f.RequestState) && f.row.Continues == "" }

// askClient puts a pending approval to the person at the client, if the rules allow.
// A legacy client is asked until withdraw is called. For a modern one the question
// is left in f.question, to be this round's result, and the next round brings the answer.
func (f *Flight) askClient(ctx context.Context, a approval.Approval) (withdraw func()) {
	withdraw = func() {}
	if !f.mayAskClient(ctx) {
		return withdraw
	}
	if f.answersUs() && f.claimState(a) {
		f.hear(ctx, a, wire.Get(f.InputResponses, questionKey))
		return withdraw
	}
	params := f.wordQuestion(a)
	switch {
	case params == nil:
	case f.Revision.Modern():
		f.question = wire.InputRequired(questionKey, params, f.signState(a, rand.Text()))
	case time.Now().Before(f.heldUntil):
		ctx, cancel := context.WithCancel(ctx)
		var asking sync.WaitGroup
		asking.Go(func() {
			if result, err := f.Window.Elicit(ctx, params); err == nil {
				f.hear(ctx, a, result)
			}
		})
		return func() { cancel(); asking.Wait() }
	}
	return withdraw
}

func (f *Flight) mayAskClient(ctx context.Context) bool {
	switch {
	case !f.decision.Approval.AskClient, f.Window == nil, f.Method != "":
		return false
	case (f.RequestState != "" || f.HasInput) && !f.answersUs(): // our round would replace the server's
		return false
	case f.Meta.Revision.Modern():
		return wire.ShowsForms(f.Meta.Capabilities())
	}
	return f.Window.ShowsForms(ctx)
}

// wordQuestion returns nil if the input cannot be shown whole. The input is in the
// form that the approval is bound to, and fenced for the clients that render Markdown.
func (f *Flight) wordQuestion(a approval.Approval) []byte {
	canonical, err := audit.Canonical(nil, f.Object())
	input := jsontext.Value(canonical)
	if err != nil || len(input) > maxShownCharacters*utf8.UTFMax || input.Indent(jsontext.WithIndent("  ")) != nil {
		return nil
	}
	shown := string(human.AppendVisibleJSON(nil, input))
	if utf8.RuneCountInString(shown) > maxShownCharacters || strings.Count(shown, "\n") >= maxShownLines {
		return nil
	}
	code := func(name string) string { return "`" + strings.ReplaceAll(human.Printable(name), "`", "'") + "`" }
	message := fmt.Sprintf("Run %s on %s with exactly this input?\n\n```json\n%s\n```\n\ndecklog holds this call under the rule %s, as approval %s.",
		code(a.Tool), code(a.Server), shown, code(a.Rule), a.ID)
	return wire.YesOrNo(f.Revision, message, questionField, "Approve this call (no denies it)")
}

// signState binds a state to one approval, and so to one caller, tool and input. Any
// process with the key can check it, and it is worth nothing once that approval is decided.
func (f *Flight) signState(a approval.Approval, nonce string) string {
	return statePrefix + nonce + "." + string(f.guard.Keys.Bytes("question", []byte(a.ID), []byte(a.Digest), []byte(nonce)))
}

// claimState reports whether the call's state was given out for a, and is not used up.
func (f *Flight) claimState(a approval.Approval) (fresh bool) {
	nonce, _, _ := strings.Cut(strings.TrimPrefix(f.RequestState, statePrefix), ".")
	if hmac.Equal([]byte(f.RequestState), []byte(f.signState(a, nonce))) {
		f.guard.answered.Get(nonce, func() struct{} { fresh = true; return struct{}{} })
	}
	return fresh
}

// hear records an explicit answer. Whether it counts, the waiting call reads from the store.
func (f *Flight) hear(ctx context.Context, a approval.Approval, result []byte) {
	yes, answered := wire.Answer(result, questionField)
	if !answered {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWait)
	defer cancel()
	by := strings.TrimSuffix("client:"+f.Caller.Client, ":")
	_, err := f.guard.Approvals.Decide(ctx, a.Workspace, a.ID, approval.Decision{Approve: yes, By: by, Client: true, Digest: a.Digest, Seen: approval.Pending})
	if err != nil {
		f.guard.Log.Warn("an answer given in the client decided nothing", "call", f.row.ID, "error", redact.Text(err.Error()))
	}
}

// endWithQuestion ends a modern round. Its row is that of a pending call, since the question holds the input unredacted.
func (f *Flight) endWithQuestion(pending *refusal) Answer {
	question := wire.Result(f.ID, f.question)
	f.row.ResultType, f.ResultBytes = wire.ResultInputRequired, int64(len(question.Raw))
	answer := f.end(f.Failure(f.Revision, pending.text), pending)
	answer.Response = question
	return answer
}
