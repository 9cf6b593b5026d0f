package guard

import (
	"cmp"
	"errors"
	"net/url"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
)

// remote reports whether the call came over HTTP. Such a caller is shown no
// path of this machine, and so no command that needs one.
func (f *Flight) remote() bool { return len(f.Header) > 0 }

// command is what the agent's user can run, in backticks, or else empty.
func (f *Flight) command(args string) string {
	if f.remote() && f.guard.Hints.NamesPaths() {
		return ""
	}
	return "`" + f.guard.Hints.Command(f.row.Workspace, args) + "`"
}

// howToApprove completes "Ask the user to".
func (f *Flight) howToApprove(a approval.Approval) string {
	command := f.command("approvals approve " + a.ID)
	dashboard := cmp.Or(f.settings.Config.DashboardURL, f.guard.Dashboard)
	page := dashboard + "/approvals/" + a.ID + "?" + url.Values{"workspace": {a.Workspace}}.Encode()
	switch lacking := a.Lacking(); {
	case len(lacking) > 0 && dashboard != "":
		return "have it approved by " + lacking.String() + " at " + page + " in a browser"
	case len(lacking) > 0:
		return "have " + lacking.String() + " approve " + a.ID
	case !f.remote() || dashboard == "" && command != "":
		return "run " + command
	case dashboard == "":
		return "have the server's operator approve " + a.ID
	}
	link := "have it approved at " + page
	if command == "" {
		return link + " in a browser"
	}
	return link + " or, on the server, with " + command
}

func (f *Flight) approvalPending(a approval.Approval) *refusal {
	r := refusef(call.ApprovalPending, "This call needs a person's approval and has not run. Ask the user to %s, "+
		"then repeat the call with exactly the same arguments.", f.howToApprove(a))
	r.approval = a.ID
	return r
}

func (f *Flight) toolChanged() *refusal {
	how := "pin it again"
	if command := f.command("tools pin"); command != "" {
		how = "run " + command
	}
	return refusef(call.ToolChanged, "The tool's definition has changed since it was pinned, so it did not run. Ask an operator to review it and %s.", how)
}

func (f *Flight) auditUnavailable(cause error) *refusal {
	next := "Retry later, or tell the operator."
	halt, halted := errors.AsType[*admission.Halt](cause)
	switch {
	case halted && f.remote():
		next = "A retry will not help. Tell the operator that decklog's store or key file was lost or replaced; its stderr says how to recover."
	case halted:
		next = "A retry will not help, and the remedy is not yours to carry out. Tell the user: " + halt.Error() + "."
	}
	return refusef(call.AuditUnavailable, "The audit trail cannot be written, so the tool did not run. Tools that read still work. %s", next)
}
