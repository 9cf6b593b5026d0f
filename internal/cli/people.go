package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) peopleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "people",
		Short: "List and block those who sign in through the OIDC issuer",
		Long: `Rows and the audit trail know a person, or a service, only by a subject. Its name
is kept here. WHO is the subject or the name.`,
		Example: `  decklog people list
  decklog people block ada@example.com`,
	}
	cmd.PersistentFlags().BoolVar(&a.asJSON, "json", false, "print JSON, a person a line")
	block := func(blocked bool) editPerson {
		return func(ctx context.Context, s *store.Store, p store.Person) (store.Person, error) {
			return s.SetBlocked(ctx, p.Workspace, p.Subject, blocked, call.User())
		}
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the workspace's people",
		Long:    `List shows everyone who has signed in to the workspace, or is blocked there.`,
		Example: `  decklog people list`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withControls(cmd.Context(), func(s *store.Store) error {
				people, err := s.People(cmd.Context(), a.workspace)
				if err == nil && len(people) == 0 && !a.asJSON {
					a.notef("Nobody has signed in to workspace %q through the issuer.", a.workspace)
				}
				return errors.Join(err, a.printPeople(people...))
			})
		},
	}, a.personCommand("block", "Shut a person out at once", `Block refuses a subject's tokens and dashboard sign-ins, and ends its streams,
sessions and held calls, within 2 seconds on every gateway on this store.`, block(true)),
		a.personCommand("unblock", "Let a blocked person back in", `Unblock lifts a block. Tokens that have not expired work again.`, block(false)),
		a.personCommand("forget", "Remove a person's name", `Forget leaves only the subject, until the person next signs in. A block stays.`,
			func(ctx context.Context, s *store.Store, p store.Person) (store.Person, error) {
				p.Name = ""
				return p, s.ForgetName(ctx, p.Workspace, p.Subject)
			}))
	return cmd
}

type editPerson func(context.Context, *store.Store, store.Person) (store.Person, error)

func (a *app) personCommand(verb, short, long string, edit editPerson) *cobra.Command {
	return &cobra.Command{
		Use: verb + " WHO", Short: short, Long: long, Example: "  decklog people " + verb + " ada@example.com",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, who := cmd.Context(), strings.TrimSpace(args[0])
			if !access.IsSubject(who) {
				return usageErrorf("a subject or a name has from 1 to 255 printable bytes")
			}
			return a.withControls(ctx, func(s *store.Store) error {
				p, known, err := a.findPerson(ctx, s, who)
				switch {
				case err != nil:
					return err
				case !known && verb != "block":
					return usageErrorf("workspace %q knows nobody by that subject or name; %s shows them", a.workspace, a.hint("people list"))
				case !known:
					a.notef("Nobody with this subject or name has signed in to workspace %q, so it is taken for a subject. %s shows them.", a.workspace, a.hint("people list"))
				}
				if p, err = edit(ctx, s, p); err != nil {
					return err
				}
				return a.printPeople(p)
			})
		},
	}
}

// findPerson tries subjects first, since people can often choose their names.
func (a *app) findPerson(ctx context.Context, s *store.Store, who string) (p store.Person, known bool, err error) {
	people, err := s.People(ctx, a.workspace)
	if err != nil {
		return p, false, err
	}
	if i := slices.IndexFunc(people, func(p store.Person) bool { return p.Subject == who }); i >= 0 {
		return people[i], true, nil
	}
	named := slices.DeleteFunc(people, func(p store.Person) bool { return !strings.EqualFold(p.Name, who) })
	switch name, err := s.DisplayName(ctx, a.workspace, typedID(who)); {
	case err != nil:
		return p, false, err
	case name != "":
		return p, false, usageErrorf("that is a key's id; %s ends a key", a.hint("keys revoke ID"))
	case len(named) > 1:
		return p, false, usageErrorf("%d people have that name; give the subject, as %s shows it", len(named), a.hint("people list"))
	case len(named) == 1:
		return named[0], true, nil
	}
	return store.Person{Workspace: a.workspace, Subject: who}, false, nil
}

func (a *app) printPeople(people ...store.Person) error {
	t := newTable(a.stdout, "SUBJECT", "NAME", "LAST USED", "BLOCKED")
	return printList(a, t, people, func(p store.Person) []string {
		return []string{p.Subject, p.Name, localTime(p.LastUsed), localTime(p.Blocked)}
	})
}
