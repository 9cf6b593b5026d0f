package insight

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	unspecified = "(unspecified)" // the code of a failure whose line gives none
	maxText     = 1024            // bytes of a name that a summary holds on to
)

var errCutShort = errors.New("the JSON is cut short")

// line is a row as a file has it. The file may be another program's, so unlike
// calllog.ParseRow this insists on nothing but tool and ok.
type line struct {
	Tool       jsontext.Value `json:"tool"`
	OK         jsontext.Value `json:"ok"`
	DurationMS text           `json:"duration_ms"`
	RunMS      text           `json:"run_ms"`
	HTTPStatus text           `json:"http_status"`
	ID         text           `json:"id"`
	Time       text           `json:"ts"`
	Workspace  text           `json:"workspace"`
	Source     text           `json:"source"`
	Server     text           `json:"server"`
	KeyID      text           `json:"key_id"`
	User       text           `json:"user"`
	Session    text           `json:"session"`
	Effect     text           `json:"effect"`
	Error      text           `json:"error"`
	ToolCode   text           `json:"tool_code"`
	TraceID    text           `json:"trace_id"`
	Records    jsontext.Value `json:"records"`
	Run        text           `json:"run"`
	Client     text           `json:"client"`
	Project    text           `json:"project"`
	Target     text           `json:"target"`
	Arguments  jsontext.Value `json:"arguments"`
	Result     jsontext.Value `json:"result"`
}

// text is a JSON string or number. Any other value leaves it empty.
type text string

func (t *text) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if kind := d.PeekKind(); kind != '"' && kind != '0' {
		return d.SkipValue()
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	*t = text(token.String())
	if len(*t) > maxText {
		*t = text(strings.Clone(string(*t)[:maxText]))
	}
	return nil
}

// parseLine reads the parts of a row that a summary and the filter f look at.
// Its errors never quote the line.
func parseLine(data []byte, f *calllog.Filter) (*calllog.Row, error) {
	if data[0] != '{' {
		return nil, errors.New("not a JSON object: a log has one object on each line")
	}
	var l line
	switch err := json.Unmarshal(data, &l, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutShort
	case err != nil:
		return nil, explainSyntax(data, err)
	case l.Tool.Kind() != '"':
		return nil, errors.New(`"tool" is missing, or not a string`)
	case l.OK.Kind() != 't' && l.OK.Kind() != 'f':
		return nil, errors.New(`"ok" is missing, or not true or false`)
	}
	var tool text
	if err := json.Unmarshal(l.Tool, &tool, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	row := &calllog.Row{
		ID: string(l.ID), Tool: string(tool), Workspace: string(l.Workspace), Source: calllog.Source(l.Source),
		Server: string(l.Server), KeyID: string(l.KeyID), User: string(l.User), Session: string(l.Session), Effect: call.Effect(l.Effect),
		ToolCode: string(l.ToolCode), TraceID: string(l.TraceID), Duration: -1,
		RunID: string(l.Run), Client: string(l.Client), Project: string(l.Project), Target: string(l.Target),
		Arguments: redact.Stored(l.Arguments), Result: redact.Stored(l.Result),
	}
	if l.OK.Kind() == 'f' {
		row.Error = call.Code(cmp.Or(l.Error, unspecified))
	}
	if l.DurationMS != "" {
		ms, err := strconv.ParseFloat(strings.TrimSpace(string(l.DurationMS)), 64)
		ns := math.Round(ms * float64(time.Millisecond))
		if err != nil || math.IsNaN(ns) || ns < 0 || ns >= math.MaxInt64 {
			return nil, errors.New(`"duration_ms" is not a number of milliseconds, such as 12.5`)
		}
		row.Duration = time.Duration(ns)
	}
	if ms, err := strconv.ParseFloat(string(l.RunMS), 64); err == nil && ms > 0 && ms*1e6 <= float64(row.Duration) {
		row.Run = time.Duration(math.Round(ms * 1e6))
	}
	return row, l.fillFiltered(row, f)
}

func explainSyntax(data []byte, err error) error {
	if bytes.Contains(data, []byte("}\r{")) {
		return errors.New("lines end in a bare carriage return: save the file with LF or CRLF")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON at byte %d", syntax.ByteOffset+1)
	}
	return errors.New("not valid JSON")
}

// fillFiltered reads the fields that matter only when f asks about them.
func (l *line) fillFiltered(row *calllog.Row, f *calllog.Filter) (err error) {
	if !f.Since.IsZero() || !f.Until.IsZero() {
		if row.Time, err = time.Parse(time.RFC3339, string(l.Time)); err != nil {
			if row.Time, err = human.ParseTime(string(l.Time), time.Now()); err != nil {
				return errors.New(`a filter on time needs "ts" to be a time, such as 2026-12-25T14:00:00Z`)
			}
		}
	}
	if f.Status != 0 && l.HTTPStatus != "" {
		if row.HTTPStatus, err = strconv.Atoi(string(l.HTTPStatus)); err != nil {
			return errors.New(`"http_status" is not a whole number`)
		}
	}
	if f.Record != "" && l.Records != nil && json.Unmarshal(l.Records, &row.Records) != nil {
		return errors.New(`"records" is not a list of strings`)
	}
	return nil
}
