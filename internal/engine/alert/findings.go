package alert

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	defaultDashboard = "http://127.0.0.1:7411"
	maxNamedTools    = 5
)

// covers reports whether the alert's workspace, server and tool let p through.
func (w *watcher) covers(p place) bool {
	return anyMatch(w.Workspaces, func(g config.Glob) bool { return g.Match(p.workspace) }) &&
		anyMatch(w.Servers, func(g config.Glob) bool { return g.Match(p.server) }) &&
		anyMatch(w.Tools, func(g config.ToolGlob) bool { return g.Match(p.server, p.tool) })
}

func anyMatch[G any](globs []G, match func(G) bool) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, match)
}

// changedTools has one finding for the tools of a server that changed together,
// so an upgrade is one message, and a change nobody pinned hides no later one.
func (w *watcher) changedTools(ctx context.Context) (found []Finding, err error) {
	tools, err := w.Store.ChangedTools(ctx)
	var changes []ChangedTool
	names := map[ChangedTool][]string{}
	for _, t := range tools {
		if !w.covers(place{t.Workspace, t.Server, t.Name}) {
			continue
		}
		change := ChangedTool{t.Workspace, t.Server, "", t.At}
		if names[change] == nil {
			changes = append(changes, change)
		}
		names[change] = append(names[change], t.Name)
	}
	for _, c := range changes {
		p, all := place{c.Workspace, c.Server, ""}, names[c]
		list := strings.Join(all[:min(len(all), maxNamedTools)], ", ")
		query := url.Values{"server": {c.Server}}
		if len(all) == 1 {
			p.tool = all[0]
			query.Set("tool", p.tool)
		} else if len(all) > maxNamedTools {
			list += fmt.Sprintf(" and %d more", len(all)-maxNamedTools)
		}
		summary := fmt.Sprintf("the definition of %s changed on %s%s. Review it, then run: %s", list, c.Server, inWorkspace(c.Workspace), home.Hints{}.Command(c.Workspace, "tools pin"))
		found = append(found, Finding{fmt.Sprintf("%q %q %d", c.Workspace, c.Server, c.At.UnixMilli()), w.details(p, summary, "/calls", query)})
	}
	return found, err
}

func (w *watcher) pendingApprovals(ctx context.Context, now time.Time) (found []Finding, err error) {
	pending, err := w.Store.WaitingApprovals(ctx, now)
	names := map[fair.Caller]string{}
	for _, a := range pending {
		if now.Sub(a.Created) < w.Wait || !w.covers(place{a.Workspace, a.Server, a.Tool}) {
			continue
		}
		p := place{a.Workspace, a.Server, redact.Label(a.Tool)}
		summary := fmt.Sprintf("a call to %s on %s%s is waiting for approval %s.", p.tool, p.server, inWorkspace(a.Workspace), a.ID)
		caller := fair.Caller{Workspace: a.Workspace, ID: a.Caller}
		if names[caller] == "" {
			name, _ := w.Store.DisplayName(ctx, a.Workspace, a.Caller) // the id will do
			names[caller] = cmp.Or(name, redact.Label(a.Caller), "an anonymous caller")
		}
		summary += " Asked by " + names[caller]
		if a.Rule != "" {
			summary += ", under the rule " + a.Rule
		}
		d := w.details(p, summary+".", "/approvals/"+a.ID, url.Values{})
		d.Caller, d.Rule = names[caller], a.Rule
		found = append(found, Finding{a.ID, d})
	}
	return found, err
}

func (w *watcher) brokenTrails(ctx context.Context) (found []Finding, err error) {
	workspaces, err := w.Store.BrokenTrails(ctx)
	for _, workspace := range workspaces {
		if p := (place{workspace: workspace}); w.covers(p) {
			summary := "the audit trail" + inWorkspace(workspace) + " lost or changed entries. Its open approvals are void, and nothing is signed until a person acknowledges it."
			found = append(found, Finding{workspace, w.details(p, summary, "/audit", url.Values{})})
		}
	}
	return found, err
}

func (w *watcher) laggingSinks(ctx context.Context) (found []Finding, err error) {
	for _, name := range w.Sinks {
		lag, err := w.Store.SinkLag(ctx, name)
		if err != nil {
			return nil, err
		}
		if lag -= max(w.clock.Skew(), 0); lag >= w.Wait {
			summary := fmt.Sprintf("the sink %s is %s behind. Its records wait in the store.", name, human.Duration(lag.Round(time.Second)))
			found = append(found, Finding{name, Details{Summary: summary}})
		}
	}
	return found, nil
}

// details names the workspace in the link, so that a reader who is signed in to
// another is told so, and is not shown that one's calls.
func (w *watcher) details(p place, summary, path string, query url.Values) Details {
	query.Set("workspace", p.workspace)
	link := cmp.Or(w.dashboard, defaultDashboard) + path + "?" + query.Encode()
	return Details{Summary: summary, Workspace: p.workspace, Server: p.server, Tool: p.tool, Link: link}
}

// inWorkspace spares those who use no workspaces the word.
func inWorkspace(name string) string {
	if name == call.DefaultWorkspace {
		return ""
	}
	return " in workspace " + name
}
