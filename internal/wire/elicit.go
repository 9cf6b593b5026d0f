package wire

import (
	"bytes"
	"fmt"
	"slices"
)

// ShowsForms reports whether a client's capabilities declare elicitation by form,
// which is also what naming no mode means.
func ShowsForms(capabilities []byte) bool {
	modes := Get(capabilities, "elicitation")
	return IsObject(modes) && (IsObject(Get(modes, "form")) || Get(modes, "url") == nil)
}

// Capabilities returns those that a modern request declares.
func (m Meta) Capabilities() []byte { return Get(m.raw, metaCapabilities) }

// YesOrNo returns the params of an elicitation with one required field and no
// default, since some clients accept an empty form with no person there.
func YesOrNo(revision Revision, message, field, title string) []byte {
	params := fmt.Appendf(nil, `{"message":%s,"requestedSchema":{"type":"object","properties":{%s:{"type":"boolean","title":%s}},"required":[%[2]s]}}`,
		Quote(message), Quote(field), Quote(title))
	if revision < "2025-11-25" { // which brought modes
		return params
	}
	return Set(params, "mode", Quote("form"))
}

// Answer reads the result of a YesOrNo. A decline or a cancel is no answer.
func Answer(result []byte, field string) (yes, answered bool) {
	value := string(Get(result, "content", field))
	return value == "true", String(Get(result, "action")) == "accept" && (value == "true" || value == "false")
}

// InputRequired returns the modern result that carries one elicitation.
func InputRequired(key string, params []byte, state string) []byte {
	return fmt.Appendf(nil, `{"resultType":%q,"inputRequests":{%s:{"method":%q,"params":%s}},"requestState":%s}`,
		ResultInputRequired, Quote(key), MethodElicit, params, Quote(state))
}

// FirstRound returns a call's params without what marks a later round.
func FirstRound(params []byte) []byte {
	var kept [][]byte
	for name, value := range Members(params) {
		if string(name) != "requestState" && string(name) != "inputResponses" {
			kept = append(kept, slices.Concat(Quote(string(name)), []byte(":"), value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}"))
}
