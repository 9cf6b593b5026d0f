package redact

import "github.com/go-json-experiment/json/jsontext"

// Code returns an error code that a handler gave, or "" unless it is short
// snake_case with nothing to mask.
func Code(code string) string {
	if !isCode([]byte(code)) || Text(code) != code {
		return ""
	}
	return code
}

// Record returns kind:id for an id that a handler gave, or "" if the same id
// would not be kept when found in a body.
func Record(kind, id string) string {
	if Code(kind) == "" || !isID([]byte(id)) {
		return ""
	}
	body, _ := jsontext.AppendQuote([]byte(`{"id":`), id) // an id is valid UTF-8
	found := Clean(Call{Arguments: append(body, '}')}, Rules{Records: []RecordPath{{Kind: kind, Keys: []string{"id"}}}}).Records
	if len(found) == 0 {
		return ""
	}
	return found[0]
}
