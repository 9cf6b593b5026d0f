package call

// Code says why a call failed. On a row's warnings it names something that
// was noticed and not enforced.
type Code string

// Why a call failed.
const (
	UnknownTool         Code = "unknown_tool"
	InvalidRequest      Code = "invalid_request"
	InvalidArguments    Code = "invalid_arguments"
	Forbidden           Code = "forbidden"
	ReadOnly            Code = "read_only"
	Denied              Code = "denied"
	Paused              Code = "paused"
	ToolChanged         Code = "tool_changed"
	RateLimited         Code = "rate_limited"
	ApprovalPending     Code = "approval_pending"
	ApprovalDenied      Code = "approval_denied"
	AuditUnavailable    Code = "audit_unavailable"
	Timeout             Code = "timeout"
	Cancelled           Code = "cancelled"
	TooLarge            Code = "too_large"
	UpstreamUnavailable Code = "upstream_unavailable"
	UpstreamError       Code = "upstream_error"
	ToolError           Code = "tool_error"
)

// Codes that are only ever warnings.
const (
	SchemaUnusable  Code = "schema_unusable"   // the tool's schema does not compile
	ToolListMissing Code = "tool_list_missing" // the server gave no tool list
	InvalidResult   Code = "invalid_result"    // the result breaks the outputSchema
	TooManyRecords  Code = "too_many_records"  // the call named more records than a row keeps

	OutcomeUnconfirmed Code = "outcome_unconfirmed" // the client did not tell its hook how the call ended
	FaultyConfig       Code = "faulty_config"       // a hook could not use the configuration as it was saved
	Erased             Code = "erased"              // a person had its bodies and target removed
)

// Errors lists every code that a failed call can have.
func Errors() []Code {
	return []Code{
		UnknownTool, InvalidRequest, InvalidArguments, Forbidden, ReadOnly, Denied, Paused, ToolChanged,
		RateLimited, ApprovalPending, ApprovalDenied, AuditUnavailable, Timeout, Cancelled, TooLarge,
		UpstreamUnavailable, UpstreamError, ToolError,
	}
}
