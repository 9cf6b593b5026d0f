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

// shownKey is the --json form of a key. Only create has the secret.
type shownKey struct {
	store.Key
	ScopeNames []string `json:"scopes"`
	State      string   `json:"state"`
	Secret     string   `json:"secret,omitempty"`
}

func showKey(k store.Key, secret string) shownKey {
	state := "active"
	if !k.Revoked.IsZero() {
		state = "revoked"
	} else if k.Expired(time.Now()) {
		state = "expired"
	}
	return shownKey{k, k.Scopes.Names(), state, secret}
}

func (a *app) keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Make and revoke the gateway's API keys",
		Long: `A key lets its holder call 'decklog serve', in one workspace and within its scopes.
It travels as "Authorization: Bearer". Only its hash is stored.`,
		Example: `  decklog keys create support-bot --scope read,write --only shop/support
  decklog keys revoke 01KD9X5N3R8T2V6Y0B4C7F1HJM`,
	}
	cmd.PersistentFlags().BoolVar(&a.asJSON, "json", false, "print JSON, a key a line")
	cmd.AddCommand(a.keysCreateCommand(), a.keysListCommand(), a.keysRenameCommand(), a.keysRevokeCommand())
	return cmd
}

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

func keyName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if err := access.CheckName(name); err != nil {
		return "", usageErrorf("%w", err)
	}
	return name, nil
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

func (a *app) keysListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the workspace's keys",
		Long:    `List shows every key of the workspace, oldest first, revoked and expired ones too.`,
		Example: `  decklog keys list`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				keys, err := s.Keys(cmd.Context(), a.workspace)
				if err != nil {
					return err
				}
				if len(keys) == 0 && !a.asJSON {
					a.notef("There are no keys; %s makes one.", a.hint("keys create NAME"))
				}
				return a.printKeys(keys...)
			})
		},
	}
}

func (a *app) printKeys(keys ...store.Key) error {
	t := newTable(a.stdout, "ID", "NAME", "STATE", "SCOPES", "CREATED", "EXPIRES", "LAST USED", "ROLES", "ONLY", "FORMER NAMES")
	for _, k := range keys {
		shown := showKey(k, "")
		if !a.asJSON {
			t.row(k.ID, k.Name, shown.State, k.Scopes.String(), localTime(k.Created), localTime(k.Expires),
				localTime(k.LastUsed), strings.Join(k.Roles, ","), strings.Join(k.Only, ","), strings.Join(k.FormerNames, ", "))
		} else if err := printJSON(a.stdout, shown); err != nil {
			return err
		}
	}
	return t.flush()
}

func (a *app) keysRenameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename ID NAME",
		Short: "Give a key another name",
		Long: `Rename changes the name shown for a key, on its old calls too. A rule that matches
the old name still restricts the key, and any later key that takes the new name.`,
		Example: `  decklog keys rename 01KD9X5N3R8T2V6Y0B4C7F1HJM billing-bot`,
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := keyName(args[1])
			if err != nil {
				return err
			}
			return a.editKey(cmd.Context(), func(s *store.Store) (store.Key, error) {
				return s.RenameKey(cmd.Context(), a.workspace, typedID(args[0]), name, call.User())
			})
		},
	}
}

func (a *app) keysRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a key for good",
		Long:    `Revoke ends a key. Within 2 seconds every gateway on this store refuses it.`,
		Example: `  decklog keys revoke 01KD9X5N3R8T2V6Y0B4C7F1HJM`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editKey(cmd.Context(), func(s *store.Store) (store.Key, error) {
				return s.RevokeKey(cmd.Context(), a.workspace, typedID(args[0]), call.User())
			})
		},
	}
}

func (a *app) editKey(ctx context.Context, edit func(*store.Store) (store.Key, error)) error {
	return a.withControls(ctx, func(s *store.Store) error {
		k, err := edit(s)
		if errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("workspace %q has no key with that id in %s; %s shows the ids", a.workspace, s.ID(), a.hint("keys list"))
		}
		if err != nil {
			return err
		}
		return a.printKeys(k)
	})
}
