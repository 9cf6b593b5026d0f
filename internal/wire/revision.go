package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
)

// Revision is an MCP protocol version. Its dates sort as text. The zero value
// is a legacy connection whose handshake has not been seen.
type Revision string

// Revisions are those that decklog knows, newest first.
var Revisions = []Revision{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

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
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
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

// HookCallID returns the id by which Claude Code or Codex named the call to its hooks.
func (m Meta) HookCallID() string {
	return cmp.Or(String(Get(m.raw, "claudecode/toolUseId")), String(Get(m.raw, "callId")))
}

// SetMeta returns a copy of params or a result in which one key of _meta is set.
func SetMeta(object []byte, key string, value []byte) []byte {
	return Set(object, "_meta", Set(Get(object, "_meta"), key, value))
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
	return String(Get(result, "_meta", MetaServerInfo, "name"))
}

// The errors from which a client learns the server's era.
const (
	CodeHeaderMismatch = -32020
	CodeNoCapability   = -32021
	CodeWrongVersion   = -32022
)

// ErrorCode returns the code of an error response, or zero.
func (f Frame) ErrorCode() int {
	code, _ := strconv.Atoi(string(Get(f.Error, "code")))
	return code
}

func (f Frame) negotiates() bool {
	code := f.ErrorCode()
	return code == CodeHeaderMismatch || code == CodeNoCapability || code == CodeWrongVersion
}

// HTTPStatus is the status with which a Streamable HTTP server sends a response.
func (f Frame) HTTPStatus(modern bool) int {
	switch {
	case f.Error == nil:
	case f.negotiates(), modern && f.ErrorCode() == CodeInvalidParams:
		return http.StatusBadRequest
	case modern && f.ErrorCode() == CodeNoMethod:
		return http.StatusNotFound
	}
	return http.StatusOK
}

// Discover returns a request that asks a server whether it is modern.
func Discover(id ID) Frame {
	return Request(id, MethodDiscover, Set(nil, "_meta", ModernMeta(nil)))
}

// ModernMeta returns the _meta of a modern client with no capabilities. With no clientInfo, it is decklog.
func ModernMeta(clientInfo []byte) []byte {
	if clientInfo == nil {
		clientInfo = []byte(`{"name":"decklog","version":"1"}`)
	}
	return fmt.Appendf(nil, `{%q:%q,%q:{},%q:%s}`, metaVersion, Revisions[0], metaCapabilities, metaClientInfo, clientInfo)
}

// ShowsModern reports whether only a modern server would answer so.
func ShowsModern(answer Frame) bool {
	return Get(answer.Result, "supportedVersions") != nil || answer.negotiates()
}
