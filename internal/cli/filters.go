package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// filterFlags holds what a command's filter flags were given, by name.
type filterFlags map[string][]string

func addFilterFlags(cmd *cobra.Command) filterFlags {
	given := filterFlags{}
	cmd.Flags().SortFlags = false
	for _, p := range calllog.Params() {
		add := cmd.Flags().Func
		if p.Switch {
			add = cmd.Flags().BoolFunc
		}
		add(p.Name, "only "+p.Help, func(value string) error {
			given[p.Name] = append(given[p.Name], value)
			return nil
		})
		completeWith(cmd, p.Name, p.Values...)
	}
	return given
}

// completeWith has the shell offer these values for a flag, and no file names.
func completeWith[T ~string](cmd *cobra.Command, flag string, values ...T) {
	// It fails only for a flag that does not exist or is already registered.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(human.Words(values), cobra.ShellCompDirectiveNoFileComp))
}

func (given filterFlags) parse(workspace string) (calllog.Filter, error) {
	for name, values := range given {
		// An unset shell variable must not select every call.
		if strings.TrimSpace(values[0]) == "" {
			return calllog.Filter{}, usageErrorf("--%s: the value is empty", name)
		}
	}
	f, err := calllog.ParseFilter(given, time.Now())
	if err != nil {
		return f, usageErrorf("--%w", err)
	}
	f.Workspace = workspace
	return f, nil
}

// withCalls runs do with the store and the filter that the flags ask for.
func (a *app) withCalls(ctx context.Context, given filterFlags, do func(*store.Store, calllog.Filter) error) error {
	f, err := given.parse(a.workspace)
	if err != nil {
		return err
	}
	return a.withStore(ctx, func(s *store.Store) error {
		if f.Key != "" { // the caller may be stored as a digest
			if key, err := a.existingKey(); err == nil {
				s.TrustKey(key)
			}
		}
		if f, err = respell(ctx, s, f); err != nil {
			return err
		}
		if f.Run, err = s.ResolveRun(ctx, f); err != nil {
			return err
		}
		if err := do(s, f); err != nil || ctx.Err() != nil {
			return err
		}
		gap, err := s.TimelineGap(ctx, f)
		if gap != nil {
			a.notef("%s", insight.Incomplete(gap))
		}
		return err
	})
}

// explainNoCalls says why f selected nothing, and what to try.
func (a *app) explainNoCalls(ctx context.Context, s *store.Store, f calllog.Filter) error {
	for newest, err := range s.EachCall(ctx, calllog.Filter{Workspace: f.Workspace}, store.Page{Limit: 1}) {
		if err != nil {
			return err
		}
		a.notef("No call matches these filters. The newest call of all was at %s.", localTime(newest.Time))
		if f.Error != "" && !slices.Contains(call.Errors(), call.Code(f.Error)) {
			a.notef("%q is not one of decklog's error codes; %s shows those in use.", f.Error, a.hint("summary --by error"))
		}
		if strings.ContainsAny(f.Tool+f.Server, "*?/") {
			a.notef("--tool and --server each take one whole name, and no pattern; %s shows those in use.", a.hint("summary"))
		}
		return nil
	}
	a.notef("No calls are recorded in workspace %q of %s.", f.Workspace, s.ID())
	a.notef("Wrap a server with `%s -- COMMAND`, or see it work with `decklog demo`.", a.hints().Command(f.Workspace, "run"))
	return nil
}
