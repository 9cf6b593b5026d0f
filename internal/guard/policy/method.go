package policy

import (
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/wire"
)

// Kind says what the Tool of a Call names.
type Kind uint8

// The kinds of call.
const (
	ToolCall    Kind = iota
	MethodCall       // another MCP method, which a pattern may also spell out
	TaskRequest      // a method about a task, to which only the rules that spell it out apply
)

// KindOf returns the kind of a call, given its method unless that is tools/call.
func KindOf(method string) Kind {
	switch {
	case method == "":
		return ToolCall
	case wire.AboutTask(method):
		return TaskRequest
	}
	return MethodCall
}

// UnknownArguments are those of a Past call that were not kept.
var UnknownArguments = []byte(`"[redacted]"`)

// coversCall is coversTool for any kind of call.
func (r *rule) coversCall(c *Call) bool {
	if c.Kind != ToolCall && slices.ContainsFunc(r.Tools, func(g config.ToolGlob) bool { return g.NamesMethod(c.Server, c.Tool) }) {
		return r.coversEffect(c.Effect)
	}
	return c.Kind != TaskRequest && r.coversTool(c.Server, c.Tool, c.Effect)
}

// Method is Tool for another MCP method. Only an entry that spells it out gives it an effect.
func (p *Policy) Method(server, method string) Facts {
	var f Facts
	for i := range p.tools {
		switch t, effect := &p.tools[i], f.Effect; {
		case t.Pattern.NamesMethod(server, method), t.Pattern.Source() == method, t.Pattern.Source() == server+"/"+method:
			f.merge(t)
		case t.Pattern.Match(server, method):
			f.merge(t)
			f.Effect = effect
		}
	}
	return f
}

// doubtURI makes a method's uri unreadable if its server may take it for another.
func doubtURI(params *object) {
	if uri, ok := params.Get(types.String("uri")).(types.String); ok && meaning.IsOddURI(string(uri)) {
		params.members["uri"].value = types.NewErr("the URI is not in its normal form")
	}
}
