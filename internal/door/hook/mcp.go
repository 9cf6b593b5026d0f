package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/wire"
)

// consultWrappers adds what is known of an MCP tool where it is guarded next, and
// returns its effects, if any. A tool's name alone does not do: a server that is
// not wrapped may have a "query" that writes.
func (h Hook) consultWrappers(e *event, folder *handover.Folder, about *guard.Hook) (effects call.EffectSet) {
	listings := folder.Listings(agent.Client(), about.Names)
	if i := slices.IndexFunc(listings, func(l handover.Listing) bool { return l.Sure }); i >= 0 {
		listings, about.Known, about.Wrapped = listings[i:i+1], true, !listings[i].Gateway
	} else if listings == nil || !slices.ContainsFunc(about.Names, func(n policy.Name) bool { return h.Wraps(e.client.Name, e.project(), n.Server) }) {
		return 0
	}
	for _, l := range listings {
		effects |= l.Effects
		if !slices.Contains(about.Names, l.Name) {
			about.Names = append(about.Names, l.Name)
		}
	}
	return effects
}

// mcpNames returns what an MCP tool may be called at its server. Clients join
// the two names into one, and not all say where the first ends.
func (e *event) mcpNames() (names []policy.Name) {
	if server := wire.String(wire.Get(e.raw, "mcp_context", "server_name")); server != "" {
		tool := wire.String(wire.Get(e.raw, "mcp_context", "tool_name"))
		return []policy.Name{{Server: server, Tool: cmp.Or(tool, strings.TrimPrefix(e.tool, "mcp_"+server+"_"))}}
	}
	joined, separator := e.tool, "-"
	switch {
	case strings.HasPrefix(joined, "MCP:"):
		return []policy.Name{{Tool: joined[len("MCP:"):]}}
	case strings.HasPrefix(joined, config.JoinedPrefix):
		joined, separator = joined[len(config.JoinedPrefix):], "__"
	case strings.HasPrefix(joined, "mcp_"):
		joined, separator = joined[len("mcp_"):], "_"
	}
	const mostParts = 8
	parts := strings.SplitN(joined, separator, mostParts)
	for i := len(parts) - 1; i > 0; i-- {
		server := cmp.Or(wire.String(wire.Get(e.raw, "mcp_server", "name")), strings.Join(parts[:i], separator))
		for _, server := range e.spellings(server) {
			for _, tool := range e.spellings(strings.Join(parts[i:], separator)) {
				names = append(names, policy.Name{Server: server, Tool: tool})
			}
		}
	}
	return names
}

// spellings allows for Codex, which turns each hyphen into an underscore.
func (e *event) spellings(name string) []string {
	if e.client.Name != "codex" {
		return []string{name}
	}
	return slices.Compact([]string{name, strings.ReplaceAll(name, "_", "-")})
}
