package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) keysCreateCommand() *cobra.Command {
	var scopeNames, roles, only []string
	var expires string
	cmd := &cobra.Command{
		Use:   "create NAME [--scope SCOPE,…] [--role ROLE]… [--only SERVER[/PROFILE]]…",
		Short: "Make a key, and show its secret once",
		Long: `Create prints the new key's secret, alone on stdout. It cannot be shown again.

No scope implies another:
  read, write, send, destructive   call the tools that have this effect
  logs                             read the call log
  approve                          see and decide approvals
  admin                            read the audit trail

--role gives the key what a role under roles: grants, now and after any change to
it. --scope then narrows that.

--only binds the key to a server, with its profiles, or to one profile. Where a
server of the workspace has profiles, a key that can call tools must have it;
--only '*' is everything. It does not narrow logs, approve or admin.`,
		Example: `  decklog keys create support-bot --scope read,write --only shop/support --expires 90d
  decklog --workspace acme keys create reviewer --scope logs,approve --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, nameErr := keyName(args[0])
			scopes, scopeErr := parseScopes(scopeNames, !cmd.Flags().Changed("role") || cmd.Flags().Changed("scope"))
			life, lifeErr := keyLife(expires, cmd.Flags().Changed("expires"))
			if err := errors.Join(nameErr, scopeErr, lifeErr); err != nil {
				return err
			}
			cfg, _, err := a.loadPolicyToEnforce()
			if err != nil {
				return err
			}
			k, secret := access.NewKey(a.workspace, name, scopes, life)
			if k.Roles, err = keyRoles(cfg, roles, cmd.Flags().Changed("role")); err != nil {
				return err
			}
			if k.Roles != nil {
				scopes = cfg.Auth.Roles.Named(k.Roles).Scopes() & cmp.Or(scopes, call.AllScopes)
				if beyond := k.Scopes &^ scopes; beyond != 0 {
					return usageErrorf("--scope narrows the key's roles, and they do not have %s", beyond)
				}
			}
			if k.Only, err = a.keyBinding(cfg, scopes, only, cmd.Flags().Changed("only")); err != nil {
				return err
			}
			return a.createKey(cmd.Context(), k, secret, cfg.Rules)
		},
	}
	cmd.Flags().StringSliceVar(&scopeNames, "scope", nil, "the `SCOPES` that the key has, with commas between")
	cmd.Flags().StringSliceVar(&roles, "role", nil, "a `ROLE` of the configuration's that the key has; repeat it for more")
	cmd.Flags().StringSliceVar(&only, "only", nil, "a `SERVER[/PROFILE]` that the key may use, or '*'; repeat it for more")
	cmd.Flags().StringVar(&expires, "expires", "", "how long the key lasts, a `DURATION` such as 90d (default: until revoked)")
	return cmd
}

func (a *app) createKey(ctx context.Context, k store.Key, secret string, rules []config.Rule) error {
	return a.withAnyStore(func(s *store.Store) error {
		if errors.Is(s.Exists(ctx), store.ErrNoStore) {
			a.notef("Making a new store at %s.", s.ID())
		}
		if _, err := a.findKey(ctx, s); err != nil {
			return err
		}
		if err := s.CreateKey(ctx, k, call.User()); err != nil {
			return err
		}
		keys, err := s.Keys(ctx, k.Workspace)
		if err != nil {
			return err
		}
		for _, other := range keys {
			if other.ID == k.ID {
				k = other // with the names that it has inherited
			} else if other.Name == k.Name {
				a.noteRulesByID(rules, other)
			}
		}
		if a.asJSON {
			return printJSON(a.stdout, showKey(k, secret))
		}
		a.notef("Created key %s in workspace %q, %s. Its secret is shown only now:", k.ID, k.Workspace, k.Details())
		_, err = fmt.Fprintln(a.stdout, secret)
		return err
	})
}

// noteRulesByID tells whoever rotates a key of the rules that stay with the old one.
func (a *app) noteRulesByID(rules []config.Rule, old store.Key) {
	for _, r := range rules {
		if slices.ContainsFunc(r.Keys, func(g config.Glob) bool { return g.Source() == old.ID }) {
			a.notef("The rule on line %d names another key %q by its id, %s. To cover the new key too, name it there.", r.Line, old.Name, old.ID)
		}
	}
}

// keyRoles takes an empty --role, as from an unset variable, for a mistake and not for a key without one.
func keyRoles(cfg *config.Config, typed []string, given bool) (roles []string, err error) {
	for _, name := range typed {
		roles = append(roles, strings.TrimSpace(name))
	}
	slices.Sort(roles)
	roles = slices.Compact(roles)
	if given && (roles == nil || len(cfg.Auth.Roles.Named(roles)) < len(roles)) {
		return nil, usageErrorf("--role: give a role of %s, which has %s", cfg.Path, cmp.Or(strings.Join(cfg.Auth.Roles.Names(), ", "), "none"))
	}
	return roles, nil
}

func parseScopes(names []string, needed bool) (scopes call.Scopes, err error) {
	for _, name := range names {
		scope, err := call.ParseScope(strings.ToLower(strings.TrimSpace(name)))
		if err != nil {
			return 0, usageErrorf("--scope: %w", err)
		}
		scopes |= scope
	}
	if scopes == 0 && needed {
		return 0, usageErrorf("say what the key may do with --scope: any of %s", call.AllScopes)
	}
	return scopes, nil
}

// keyLife takes an empty --expires, as from an unset variable, for a mistake and not for "never".
func keyLife(typed string, given bool) (time.Duration, error) {
	if !given {
		return 0, nil
	}
	life, err := human.ParseDuration(typed)
	if err != nil {
		return 0, usageErrorf("--expires: %w", err)
	}
	if life <= 0 {
		return 0, usageErrorf("--expires must be above zero; leave it out for a key that lasts until revoked")
	}
	return life, nil
}

// keyBinding checks --only against the workspace's servers. Where one has profiles,
// a key for tools must give it, or its holder could leave a profile by changing the URL.
func (a *app) keyBinding(cfg *config.Config, scopes call.Scopes, typed []string, given bool) ([]string, error) {
	var targets []string
	var profiles bool
	for _, s := range cfg.Servers {
		if s.Workspace != a.workspace {
			continue
		}
		targets = append(targets, s.Name)
		for _, p := range s.Profiles {
			targets, profiles = append(targets, s.Name+"/"+p.Name), true
		}
	}
	choices := strings.Join(append(slices.Clip(targets), "'*' for everything"), ", ")
	if len(typed) == 0 && (given || profiles && scopes&call.ToolScopes != 0) {
		return nil, usageErrorf("say which servers or profiles the key may use, with --only: %s", choices)
	}
	var only []string
	for _, target := range typed {
		target = strings.TrimSpace(target)
		switch {
		case target == store.Everything && len(typed) > 1:
			return nil, usageErrorf("--only '*' is everything, so it goes with no other --only")
		case target != store.Everything && !slices.Contains(targets, target):
			return nil, usageErrorf("--only: %s gives workspace %q no server or profile %q; the choices are: %s", cfg.Path, a.workspace, target, choices)
		case !slices.Contains(only, target):
			only = append(only, target)
		}
	}
	return only, nil
}
