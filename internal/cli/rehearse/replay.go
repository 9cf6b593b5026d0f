package rehearse

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/recent"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Verdict is what a configuration would have done with a call.
type Verdict string

// The verdicts.
const (
	Allowed   Verdict = "allowed"
	Refused   Verdict = "refused"
	Held      Verdict = "held" // for a person
	TimedOut  Verdict = "timed_out"
	Undecided Verdict = "undecided" // it depends on something that the log does not keep
	Untried   Verdict = "untried"   // no rule stops it, but it did not run to its end, so its run time is unknown
	Skipped   Verdict = "skipped"   // it ended for a reason that no configuration changes
)

// Finding is a verdict and its cause.
type Finding struct {
	Verdict Verdict   `json:"verdict"`
	Rule    string    `json:"rule,omitempty"` // such as decklog.yaml:12, or a setting
	Code    call.Code `json:"code,omitempty"` // the error that the call would, or might, have had
}

// The causes that are not rules.
const (
	defaultTimeout = "default timeout"
	earlierRound   = "earlier round"
)

// maxRemembered bounds each of the things that a replay remembers by name.
const maxRemembered = 10_000

// Replay takes each call through a configuration, and tells each of it.
// rules must have been compiled from cfg.
func Replay(log Log, cfg *config.Config, rules *policy.Policy, each func(*calllog.Row, Finding) error) (*Report, error) {
	r := newReplayer(log, cfg, rules)
	report := &Report{groups: map[Finding]*Group{}}
	for row, err := range readAhead(log.Rows) {
		if err != nil {
			return nil, err
		}
		finding := r.round(row)
		report.add(row, finding)
		if err := each(row, finding); err != nil {
			return nil, err
		}
	}
	for _, g := range report.Rules {
		r.unused.strike(g.Rule) // it may have covered a tool whose name the log lacks
	}
	report.Unused = r.unused.rules
	slices.SortStableFunc(report.Rules, func(a, b *Group) int { return cmp.Compare(b.Calls, a.Calls) })
	return report, nil
}

type replayer struct {
	cfg     *config.Config
	rules   *policy.Policy
	tools   catalogue
	log     Log
	counts  counts
	marks   marks
	runs    recent.Map[string, policy.Holder] // the latest of each conversation
	unused  *unused
	stopped recent.Map[string, bool] // the ids of calls that asked for input, and now would not have
}

func newReplayer(log Log, cfg *config.Config, rules *policy.Policy) *replayer {
	r := &replayer{cfg: cfg, rules: rules, tools: log.catalogue(), log: log, marks: marks{}, unused: newUnused(rules)}
	r.runs.Limit, r.stopped.Limit = maxRemembered, maxRemembered
	return r
}

// round judges a call, unless it follows one that would have got no answer.
func (r *replayer) round(row *calllog.Row) Finding {
	f, past := Finding{Verdict: Skipped, Rule: earlierRound}, r.past(row)
	r.unused.see(&past.Call)
	if stopped, _ := r.stopped.Find(row.Continues); !stopped {
		t := trial{Row: row}
		f = r.judge(&t, past)
		r.marks.set(r.rules, row, f.Verdict, t.lenient.Marks, t.strict.Marks)
	}
	if row.ResultType != "" && (f.Verdict == Refused || f.Verdict == TimedOut || f.Verdict == Skipped) {
		r.stopped.Put(row.ID, true)
	}
	return f
}

// trial is one call on its way through the steps.
type trial struct {
	*calllog.Row
	lenient, strict policy.Decision
	doubt           Finding // the first step that may or may not have stopped it
}

func (t *trial) suspect(rule string, code call.Code) {
	t.doubt = cmp.Or(t.doubt, Finding{Undecided, rule, code})
}

// had reports whether the live call was refused for a fault, or warned of it.
func (t *trial) had(code call.Code) bool { return t.Error == code || slices.Contains(t.Warnings, code) }

// judge follows the steps of guard.Admit in their order. What only the live
// server or schema could tell, it takes from the row's error and warnings.
func (r *replayer) judge(t *trial, past policy.Past) Finding {
	row := t.Row
	switch {
	case row.Error == call.InvalidRequest, row.Error == call.TooLarge && !ran(row):
		return Finding{Verdict: Skipped, Code: row.Error}
	case row.Method != "" && (row.Error == call.UnknownTool || row.Error == call.InvalidArguments): // a profile's doing, or no such task
		return Finding{Verdict: Skipped, Code: row.Error}
	case t.had(call.UnknownTool) && !r.cfg.ForwardUnknownTools:
		return Finding{Refused, "unknown_tools", call.UnknownTool}
	case t.had(call.ToolChanged) && r.cfg.RefuseChangedTools:
		return Finding{Refused, "changed_tools", call.ToolChanged}
	}
	if row.Error == call.Forbidden || row.Error == call.ReadOnly || row.Error == call.Paused {
		if past.Effect == cmp.Or(row.Effect, call.Destructive) {
			return Finding{Verdict: Skipped, Code: row.Error}
		}
		t.suspect("tools", row.Error) // its new effect may be one that the caller was free to have
	}
	t.lenient, t.strict = r.rules.Reconsider(past)
	if deny := t.lenient.Deny; deny != nil {
		return Finding{Refused, deny.Rule, call.Denied}
	}
	if deny := t.strict.Deny; deny != nil {
		t.suspect(deny.Rule, call.Denied)
	}
	if t.had(call.InvalidArguments) && r.cfg.InvalidArguments != config.InvalidWarn {
		return Finding{Refused, "invalid_arguments", call.InvalidArguments}
	}
	if !ran(row) && (row.Error == call.Cancelled || row.Error == call.UpstreamUnavailable || row.Error == call.AuditUnavailable) {
		return Finding{Verdict: Skipped, Code: row.Error}
	}
	if row.Continues == "" { // a later round was charged and approved with its first
		if f, stopped := r.admit(t); stopped {
			return f
		}
	}
	return cmp.Or(t.doubt, t.timing())
}

// past is the call as the new configuration would have seen it.
func (r *replayer) past(row *calllog.Row) policy.Past {
	c := policy.Past{Nameless: nameless(row.Tool), Call: policy.Call{
		Server: row.Server, Tool: row.Tool, Effect: r.tools.effect(row),
		Key: caller(row), KeyName: r.log.KeyNames[row.KeyID], FormerNames: r.log.FormerNames[row.KeyID], RolesUnknown: row.KeyID != "",
		User: row.User, Arguments: row.Arguments.JSON(), Project: row.Project, Client: row.Client, Roams: row.Source == calllog.Hook,
	}}
	if home, _ := os.UserHomeDir(); home != "" && strings.HasPrefix(row.Project, home+string(os.PathSeparator)) {
		c.Base.Home = home
	}
	if r.rules.Remembers() {
		r.inherit(row)
		c.Memory = memory{r.marks, row}
	}
	if row.Method != "" {
		c.Kind, c.Effect = policy.KindOf(row.Method), cmp.Or(r.rules.Method(row.Server, row.Method).Effect, call.Read)
		c.Declared = c.Effect == call.Destructive
	} else if configured := r.rules.Tool(row.Server, row.Tool).Effect; configured != "" && !c.Nameless {
		c.Effect, c.Declared = configured, configured == call.Destructive
	} else {
		c.Effects = r.tools.effects(row)
		if row.Source == calllog.Hook && c.Effect == call.Destructive { // git push also sends
			c.Effects |= hook.Effects(row.Tool, c.Arguments) &^ call.Read.Set()
		}
		// A row does not tell a tool that calls itself destructive from one that says nothing.
		c.MaybeDeclared = c.Effect == call.Destructive && row.Source != calllog.Hook
	}
	return c
}

// admit takes a call through its limits and its approval, and counts it.
func (r *replayer) admit(t *trial) (f Finding, stopped bool) {
	charge := r.counts.charge(t)
	if rule := charge.surelyOver(); rule != "" {
		return Finding{Refused, rule, call.RateLimited}, true
	}
	held := needsPerson(t.lenient)
	// A call that was refused before its schema was checked may not fit it.
	checked := r.cfg.InvalidArguments == config.InvalidWarn ||
		t.Error != call.Denied && t.Error != call.ToolChanged && t.Error != call.UnknownTool
	certain := checked && t.doubt == Finding{} && !needsPerson(t.strict)

	if rule := charge.maybeOver(); rule != "" {
		t.suspect(rule, call.RateLimited)
	}
	if !held && needsPerson(t.strict) {
		t.suspect(t.strict.Approval.Rule, call.ApprovalPending)
	}
	// A person who let the live call wait, or denied it, is taken to do so again.
	if !held || t.Error != call.ApprovalPending && t.Error != call.ApprovalDenied {
		charge.count(certain)
	}
	if !held {
		return Finding{}, false
	}
	return cmp.Or(t.doubt, Finding{Held, t.lenient.Approval.Rule, call.ApprovalPending}), true
}

func needsPerson(d policy.Decision) bool { return d.Approval != nil && !d.Approval.Auto }

// timing compares the time that the call ran with its timeout.
func (t *trial) timing() Finding {
	// The run time includes decklog's own work on the answer, for which this allows.
	margin := t.lenient.Timeout / 100
	if t.Error == call.Timeout {
		margin = -1 // it would have run for longer still
	}
	switch {
	case t.Source == calllog.Hook && ran(t.Row): // no timeout applies
	case t.Run > t.lenient.Timeout+margin:
		return Finding{TimedOut, cmp.Or(t.lenient.TimeoutRule, defaultTimeout), call.Timeout}
	case t.Run >= t.strict.Timeout:
		return Finding{Undecided, cmp.Or(t.strict.TimeoutRule, t.lenient.TimeoutRule, defaultTimeout), call.Timeout}
	case t.Error == call.Timeout || !ran(t.Row):
		return Finding{Verdict: Untried, Code: t.Error}
	}
	return Finding{Verdict: Allowed}
}
