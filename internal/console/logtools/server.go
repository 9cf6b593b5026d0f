package logtools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// For returns the tools as each caller has them: a stateless MCP server of both
// eras, and its description for the guard, which checks scopes and writes the rows.
func For(e *engine.Engine) func(workspace, caller, owner string) (guard.Upstream, upstream.Dial) {
	return func(workspace, caller, owner string) (guard.Upstream, upstream.Dial) {
		l := Log{Engine: e, Workspace: workspace, Caller: caller, Owner: owner}
		return guard.Upstream{Workspace: workspace, Name: Name, Own: true, Aliases: aliases},
			func(upstream.Receiver) upstream.Conn { return upstream.Local(l.answer) }
	}
}

func (l Log) answer(ctx context.Context, f wire.Frame) wire.Frame {
	revision := wire.RequestRevision(f)
	versions, _ := Encode(wire.Revisions, nil) // only strings
	if revision != "" && !slices.Contains(wire.Revisions, revision) {
		refusal := wire.Error(f.ID, wire.CodeWrongVersion, "unsupported protocol version")
		return refusal.With("error", wire.Set(refusal.Error, "data", fmt.Appendf(nil, `{"supported":%s,"requested":%s}`, versions, wire.Quote(string(revision)))))
	}
	const capabilities, uncached = `"capabilities":{"tools":{}}`, `"ttlMs":0,"cacheScope":"public"`
	var result []byte
	switch modern := revision.Modern(); {
	case f.Method == wire.MethodCall:
		result = l.call(ctx, wire.ParseCall(f, nil))
	case f.Method == wire.MethodList:
		var definitions [][]byte
		for _, t := range tools() {
			definitions = append(definitions, t.definition())
		}
		result = fmt.Appendf(nil, `{"tools":%s,%s}`, wire.Batch(definitions), uncached)
	case f.Method == wire.MethodDiscover && modern:
		result = fmt.Appendf(nil, `{"supportedVersions":%s,%s,%s}`, versions, capabilities, uncached)
	case f.Method == wire.MethodInitialize && !modern:
		asked, legacy := wire.AgreedRevision(f.Params), slices.DeleteFunc(slices.Clone(wire.Revisions), wire.Revision.Modern)
		result = fmt.Appendf(nil, `{"protocolVersion":%q,%s,"serverInfo":%s}`, legacy[max(0, slices.Index(legacy, asked))], capabilities, serverInfo())
	case f.Method == wire.MethodPing && !modern:
		result = []byte("{}")
	default:
		return wire.Error(f.ID, wire.CodeNoMethod, "there is no such method")
	}
	if revision.Modern() {
		result = wire.SetMeta(wire.Complete(revision, result), wire.MetaServerInfo, serverInfo())
	}
	return wire.Result(f.ID, result)
}

func serverInfo() []byte {
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return fmt.Appendf(nil, `{"name":%q,"version":%q}`, Name, version)
}

func (l Log) call(ctx context.Context, c wire.ToolCall) (result []byte) {
	all := tools()
	i := slices.IndexFunc(all, func(t tool) bool { return t.name == cmp.Or(aliases[c.Name], c.Name) })
	if i < 0 {
		return wire.ToolError(c.ID, "", "there is no such tool").Result
	}
	answer, err := all[i].run(ctx, l, asQuery(c.Arguments))
	if err == nil {
		return wire.StructuredResult("", string(answer), answer)
	}
	text := err.Error()
	if _, ours := errors.AsType[*calllog.ParamError](err); !ours && !errors.Is(err, ErrNoCall) {
		text = l.PublicError(ctx, err)
	}
	return wire.ToolError(c.ID, "", text).Result
}

// asQuery spells arguments as a URL's query would.
func asQuery(arguments []byte) url.Values {
	q := url.Values{}
	for name, value := range wire.Members(arguments) {
		text := wire.String(value)
		if n, err := strconv.ParseFloat(string(value), 64); err == nil {
			text = strconv.FormatFloat(n, 'f', -1, 64) // 10.0 is an integer too
		} else if value[0] != '"' && string(value) != "null" {
			text = string(value)
		}
		q.Add(string(name), text)
	}
	return q
}
