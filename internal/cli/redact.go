package cli

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// redactJob says what a value is taken for.
type redactJob struct {
	server, tool   string
	result, failed bool
}

func (a *app) redactCommand() *cobra.Command {
	var job redactJob
	cmd := &cobra.Command{
		Use:   "redact [FILE]",
		Short: "Show what would be stored of a JSON value",
		Long: `Show what the call log would keep of one JSON value, read from FILE or from
standard input. The value is taken as a call's arguments unless --result or
--failed says otherwise. Nothing is stored.

The cleaned JSON goes to standard output. Record ids, a failed tool's code and
a note of any cut go to standard error.`,
		Example: `  echo '{"order_id":7,"email":"kim@example.org"}' | decklog redact
  decklog redact --tool search_docs arguments.json
  decklog redact --result result.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file := "-"
			if len(args) == 1 {
				file = args[0]
			}
			return a.showRedacted(file, job)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&job.tool, "tool", "", "apply the configuration's settings for the tool `NAME`")
	flags.StringVar(&job.server, "server", "", "the `NAME` of that tool's server")
	flags.BoolVar(&job.result, "result", false, "take the value as a tool's result, or as the payload of one")
	flags.BoolVar(&job.failed, "failed", false, "take the value as a failed call's result, or as a JSON-RPC error")
	flags.Bool("json", false, "accepted for scripts; the output is always JSON")
	return cmd
}

func (a *app) showRedacted(file string, job redactJob) error {
	_, rules, err := a.loadPolicy()
	if err != nil {
		return err
	}
	value, err := readNamed(a, file, func(r io.Reader) ([]byte, error) {
		value, err := human.ReadText(r, wire.MaxFrame)
		if err != nil && !errors.Is(err, human.ErrEmpty) { // Check words that for JSON
			return nil, err
		}
		return value, redact.Check(value)
	})
	if err != nil {
		return err
	}
	if server, tool, both := strings.Cut(job.tool, "/"); both && job.server == "" {
		job.server, job.tool = server, tool
	}
	facts := rules.Tool(job.server, job.tool)
	c := redact.Call{Arguments: value}
	if job.result || job.failed {
		c = asResult(value, job.failed)
	}
	c.Tool, c.Change = job.tool, facts.Effect != call.Read
	cleaned := redact.Clean(c, facts.Redaction)

	body := cleaned.Result
	if c.Arguments != nil {
		body = cleaned.Arguments
	}
	if err := printLine(a.stdout, body.JSON()); err != nil {
		return err
	}
	if cleaned.Target != "" {
		a.notef("target: %s", cleaned.Target)
	}
	if len(cleaned.Records) > 0 {
		a.notef("records: %s", strings.Join(cleaned.Records, " "))
	}
	if cleaned.ToolCode != "" {
		a.notef("tool_code: %s", cleaned.ToolCode)
	}
	if cleaned.Truncated {
		a.notef("truncated: true")
	}
	return nil
}

// asResult takes a value as a whole result or error if it has their members,
// and otherwise as a tool's own data or text.
func asResult(value jsontext.Value, failed bool) redact.Call {
	var top struct {
		Content    jsontext.Value `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
		IsError    jsontext.Value `json:"isError"`
		Code       jsontext.Value `json:"code"`
	}
	// This fails only for what is not an object, and that has no members.
	_ = json.Unmarshal(value, &top, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch {
	case top.Content.Kind() == '[' || top.Structured != nil:
		failed = failed || top.IsError.Kind() == 't'
	case failed && top.Code.Kind() == '0':
		return redact.Call{Error: value, Failed: true}
	case value.Kind() == '"':
		value = slices.Concat([]byte(`{"content":[{"type":"text","text":`), value, []byte(`}]}`))
	default:
		value = slices.Concat([]byte(`{"structuredContent":`), value, []byte(`}`))
	}
	return redact.Call{Result: value, Failed: failed}
}
