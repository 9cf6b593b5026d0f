package redact

// zone is the part of a body that a value lies in. Key rules hold in the
// payload; in the MCP envelope around it, "content" and "text" are structure.
type zone uint8

const (
	zonePayload zone = iota // the arguments, or a tool's own data
	zoneExtra               // like the payload, but names no records: _meta
	zoneRequest             // what a server asks of the client; holds schemas
	zoneResult
	zoneBlock   // an item of content, of a resource or of a prompt
	zoneError   // a JSON-RPC error
	zoneText    // prose, or a payload as JSON text
	zoneDetail  // an error's data: text if it is a string, else a payload
	zoneBinary  // base64
	zoneState   // opaque, and the client must send it back as it is
	zoneHandle  // an id that the client must send back as it is
	zonePlain   // patterns are masked, and no key rules hold
	zoneKeyword // a word of the protocol, which no argument can make secret
)

// member returns the zone of a member of an envelope object, and whether the
// protocol knows its key.
func (z zone) member(key []byte) (zone, bool) {
	switch z {
	case zoneResult:
		switch string(key) {
		case "content", "contents", "messages", "completion":
			return zoneBlock, true
		case "structuredContent", "toolResult":
			return zonePayload, true
		case "isError", "resultType", "status":
			return zoneKeyword, true
		case "task", "result":
			return zoneResult, true
		case "taskId", "nextCursor":
			return zoneHandle, true
		case "statusMessage", "description":
			return zoneText, true
		case "requestState":
			return zoneState, true
		case "inputRequests":
			return zoneRequest, true
		}
		return zoneError.member(key) // Mask is given either
	case zoneBlock:
		switch string(key) {
		case "type", "mimeType", "role":
			return zoneKeyword, true
		case "text", "description", "values":
			return zoneText, true
		case "data", "blob":
			return zoneBinary, true
		case "resource", "content":
			return zoneBlock, true
		case "uri":
			return zoneHandle, true
		case "name", "title":
			return zonePlain, true
		}
	case zoneError:
		switch string(key) {
		case "code":
			return zoneKeyword, true
		case "message":
			return zoneText, true
		case "data":
			return zoneDetail, true
		}
	case zoneExtra:
		if string(key) == "io.modelcontextprotocol/serverInfo" { // its name is no person's
			return zoneBlock, true
		}
	case zonePayload, zoneText, zoneDetail:
		return zonePayload, false
	case zoneRequest:
		return zoneRequest, false
	}
	return zoneExtra, false
}

// isEnvelope reports whether an object here is the protocol's own.
func (z zone) isEnvelope() bool { return z == zoneResult || z == zoneBlock || z == zoneError }

// isText reports whether a string here is the tool's own words.
func (z zone) isText() bool { return z == zoneText || z == zoneDetail || z.isEnvelope() }
