package wire

// Revision is an MCP protocol version. Its dates sort as text. The zero value
// is a legacy connection whose handshake has not been seen.
type Revision string

// Modern reports whether each request stands alone, with no handshake.
func (r Revision) Modern() bool { return r >= "2026-07-28" }

// BadArgumentsAreProtocolErrors reports whether clients expect -32602, and not
// a result with isError, for arguments that break the schema.
func (r Revision) BadArgumentsAreProtocolErrors() bool { return r != "" && r <= "2025-06-18" }

// The _meta keys of the modern revision.
const (
	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaClientInfo   = "io.modelcontextprotocol/clientInfo"
	metaServerInfo   = "io.modelcontextprotocol/serverInfo"
	metaLogLevel     = "io.modelcontextprotocol/logLevel"
)

// Meta is what decklog reads of a request's _meta.
type Meta struct {
	Revision      Revision // empty on a legacy request
	Client        string   // self-declared, not yet cleaned
	LogLevel      Level
	Traceparent   string
	ProgressToken ID

	raw []byte
}

// ParseMeta reads the value of a request's _meta.
func ParseMeta(raw []byte) Meta {
	m := Meta{raw: raw}
	for name, value := range Members(raw) {
		switch string(name) {
		case metaVersion:
			m.Revision = Revision(String(value))
		case metaClientInfo:
			m.Client = String(Get(value, "name"))
		case metaLogLevel:
			m.LogLevel = ParseLevel(String(value))
		case "traceparent":
			m.Traceparent = String(value)
		case "progressToken":
			m.ProgressToken = value
		}
	}
	return m
}

// ClientName returns the name that the params of initialize declare.
func ClientName(params []byte) string { return String(Get(params, "clientInfo", "name")) }

// AgreedRevision returns the revision that the result of initialize settles on.
func AgreedRevision(result []byte) Revision { return Revision(String(Get(result, "protocolVersion"))) }

// ServerName returns the name that a result declares, in either era.
func ServerName(result []byte) string {
	if name := String(Get(result, "serverInfo", "name")); name != "" {
		return name
	}
	return String(Get(result, "_meta", metaServerInfo, "name"))
}

// negotiates reports whether an error is one from which a client learns the
// server's era: a header mismatch, a missing capability or a wrong version.
func negotiates(errorObject []byte) bool {
	switch string(Get(errorObject, "code")) {
	case "-32020", "-32021", "-32022":
		return true
	}
	return false
}
