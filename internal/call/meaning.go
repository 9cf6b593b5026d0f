package call

// Meaning explains an error code, and whether the tool can have done anything.
func (c Code) Meaning() string {
	const notRun, mayHaveRun = "; the tool did not run", "; the tool may still have run"
	return map[Code]string{
		UnknownTool:         "the server lists no tool of that name",
		InvalidRequest:      "the request was not a well-formed tool call" + notRun,
		InvalidArguments:    "the arguments do not fit the tool's schema" + notRun,
		Forbidden:           "the caller's scopes do not cover this call" + notRun,
		ReadOnly:            "only reads are allowed on this connection" + notRun,
		Denied:              "a rule denies this call" + notRun,
		Paused:              "changes were paused" + notRun,
		ToolChanged:         "the tool's definition is not the pinned one" + notRun,
		RateLimited:         "a call limit was used up" + notRun,
		ApprovalPending:     "nobody had approved the call yet" + notRun,
		ApprovalDenied:      "approval was refused" + notRun,
		AuditUnavailable:    "the audit trail could not be written" + notRun,
		Timeout:             "no answer came in time" + mayHaveRun,
		Cancelled:           "the client gave up on the call" + mayHaveRun,
		TooLarge:            "the request or its answer was over the size limit",
		UpstreamUnavailable: "the server was out of reach, or ended" + mayHaveRun,
		UpstreamError:       "the server answered with a protocol error",
		ToolError:           "the tool reported a failure",
	}[c]
}
