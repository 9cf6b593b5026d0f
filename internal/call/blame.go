package call

// Blame says whose doing a failure is.
type Blame string

// Those who can be to blame.
const (
	OnCaller Blame = "caller" // it asked wrongly, or gave up
	OnGuard  Blame = "guard"  // decklog refused a well-formed call
	OnServer Blame = "server"
)

// Blame says whose doing a failure with this code is. A code that is not one of
// ours is the server's. No code blames nobody.
func (c Code) Blame() Blame {
	switch c {
	case "":
		return ""
	case UnknownTool, InvalidRequest, InvalidArguments, TooLarge, Cancelled:
		return OnCaller
	case Forbidden, ReadOnly, Denied, Paused, ToolChanged, RateLimited, ApprovalPending, ApprovalDenied, AuditUnavailable:
		return OnGuard
	}
	return OnServer
}
