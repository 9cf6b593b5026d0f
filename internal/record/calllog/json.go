package calllog

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// timeLayout has a fixed width, so that times also sort as text.
const timeLayout = "2006-01-02T15:04:05.000000000Z"

// AppendJSON appends the row as a JSON object on one line, with no newline.
// It is written by hand because it runs before every answer.
func (r *Row) AppendJSON(dst []byte, bodies bool) []byte {
	dst = appendText(dst, `{"id":`, r.ID)
	dst = append(r.Time.UTC().AppendFormat(append(dst, `,"ts":"`...), timeLayout), '"')
	dst = appendText(dst, `,"workspace":`, r.Workspace)
	dst = appendText(dst, `,"source":`, r.Source)
	dst = appendText(dst, `,"server":`, r.Server)
	dst = appendText(dst, `,"profile":`, r.Profile)
	dst = appendText(dst, `,"key_id":`, r.KeyID)
	dst = appendText(dst, `,"user":`, r.User)
	dst = appendText(dst, `,"client":`, r.Client)
	dst = appendText(dst, `,"session":`, r.Session)
	dst = appendText(dst, `,"tool":`, r.Tool)
	dst = appendText(dst, `,"effect":`, r.Effect)
	dst = strconv.AppendBool(append(dst, `,"ok":`...), r.OK())
	dst = appendText(dst, `,"error":`, r.Error)
	dst = appendText(dst, `,"tool_code":`, r.ToolCode)
	dst = appendList(dst, `,"warnings":`, r.Warnings)
	dst = appendOptional(dst, `,"http_status":`, float64(r.HTTPStatus))
	dst = appendNumber(dst, `,"duration_ms":`, milliseconds(r.Duration))
	dst = appendOptional(dst, `,"run_ms":`, milliseconds(r.Run))
	dst = strconv.AppendInt(append(dst, `,"result_bytes":`...), r.ResultBytes, 10)
	dst = appendText(dst, `,"result_type":`, r.ResultType)
	dst = appendText(dst, `,"continues":`, r.Continues)
	dst = appendText(dst, `,"trace_id":`, r.TraceID)
	dst = appendList(dst, `,"records":`, r.Records)
	if bodies {
		dst = appendBody(dst, `,"arguments":`, r.Arguments)
		dst = appendBody(dst, `,"result":`, r.Result)
	}
	dst = strconv.AppendBool(append(dst, `,"truncated":`...), r.Truncated)
	dst = appendText(dst, `,"method":`, r.MethodName())
	for _, f := range &LastFields {
		dst = appendText(append(append(dst, `,"`...), f.Name...), `":`, *f.In(r))
	}
	return append(dst, '}')
}

// withSealed returns a row's line as the journal has it, or nil if that is no different.
func (r *Row) withSealed(line []byte) []byte {
	if r.Sealed == nil {
		return nil
	}
	const start, end = `,"sealed":"`, "\"}\n"
	whole := make([]byte, 0, len(line)+len(start)+base64.StdEncoding.EncodedLen(len(r.Sealed))+len(end))
	whole = append(append(whole, line[:len(line)-len("}\n")]...), start...)
	return append(base64.StdEncoding.AppendEncode(whole, r.Sealed), end...)
}

func appendText[T ~string](dst []byte, name string, s T) []byte {
	dst = append(dst, name...)
	if s == "" {
		return append(dst, "null"...)
	}
	return appendQuoted(dst, s)
}

func appendQuoted[T ~string](dst []byte, s T) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // invalid UTF-8 has become U+FFFD
	return dst
}

func appendList[T ~string](dst []byte, name string, list []T) []byte {
	dst = append(append(dst, name...), '[')
	for i, s := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendQuoted(dst, s)
	}
	return append(dst, ']')
}

func appendNumber(dst []byte, name string, n float64) []byte {
	return strconv.AppendFloat(append(dst, name...), n, 'f', -1, 64)
}

func appendOptional(dst []byte, name string, n float64) []byte {
	if n == 0 {
		return append(append(dst, name...), "null"...)
	}
	return appendNumber(dst, name, n)
}

func appendBody(dst []byte, name string, b redact.Body) []byte {
	body := b.JSON()
	if bytes.IndexByte(body, '\n') >= 0 { // in valid JSON that can only be spacing
		body = bytes.ReplaceAll(body, []byte("\n"), []byte(" "))
	}
	return append(append(dst, name...), body...)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func duration(ms float64) time.Duration {
	return time.Duration(math.Round(ms * float64(time.Millisecond)))
}

// jsonRow adds the members that have another form in a Row.
type jsonRow struct {
	Row
	OK         *bool          `json:"ok"`
	DurationMS float64        `json:"duration_ms"`
	RunMS      float64        `json:"run_ms"`
	Arguments  jsontext.Value `json:"arguments"`
	Result     jsontext.Value `json:"result"`
}

// ParseRow reads a line that AppendJSON wrote. Only "ok" must be there, unknown
// names are ignored, and a failure with no code counts as a tool_error. The
// row keeps no reference to the line, and an error does not quote it.
func ParseRow(line []byte) (*Row, error) {
	var j jsonRow
	if err := json.Unmarshal(line, &j, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
			return nil, fmt.Errorf("not a row: %s has the wrong type or form", wrong.JSONPointer[1:])
		}
		return nil, errors.New("not a row: not one whole JSON object")
	}
	if j.OK == nil {
		return nil, errors.New("not a row: ok is missing")
	}
	r := j.Row
	if !*j.OK {
		r.Error = cmp.Or(r.Error, call.ToolError)
	}
	if r.Method == toolsCall {
		r.Method = ""
	}
	r.Time, r.Duration, r.Run = r.Time.UTC(), duration(j.DurationMS), duration(j.RunMS)
	r.Warnings, r.Records = nilIfEmpty(r.Warnings), nilIfEmpty(r.Records)
	r.Arguments, r.Result = redact.Stored(j.Arguments), redact.Stored(j.Result)
	return &r, nil
}

func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}
