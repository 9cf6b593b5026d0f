package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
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

func keyName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if err := access.CheckName(name); err != nil {
		return "", usageErrorf("%w", err)
	}
	return name, nil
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
	var shown []shownKey
	for _, k := range keys {
		shown = append(shown, showKey(k, ""))
	}
	return printList(a, t, shown, func(k shownKey) []string {
		return []string{k.ID, k.Name, k.State, k.Scopes.String(), localTime(k.Created), localTime(k.Expires),
			localTime(k.LastUsed), strings.Join(k.Roles, ","), strings.Join(k.Only, ","), strings.Join(k.FormerNames, ", ")}
	})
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
