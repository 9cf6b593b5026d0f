package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read, sign and verify the audit trail",
		Long: `The audit trail is a hash chain of every call that may change something, every
approval, and every change of policy. It holds digests, never values. Keep signed
checkpoints elsewhere: only they show a chain that was cut short or rewritten.`,
		Example: `  decklog audit pubkey > audit.pub
  decklog audit checkpoint > checkpoint.txt
  decklog audit export > audit.jsonl
  decklog audit verify audit.jsonl --checkpoint checkpoint.txt --pubkey audit.pub`,
	}
	cmd.AddCommand(
		a.auditListCommand(), a.auditExportCommand(), a.auditCheckpointCommand(),
		a.auditPubkeyCommand(), a.auditVerifyCommand(), a.auditMatchCommand(),
	)
	return cmd
}

// withTrail runs work on the workspace's chain in the configured store.
func (a *app) withTrail(ctx context.Context, work func(audit.Trail) error) error {
	return a.withControls(ctx, func(s *store.Store) error { return work(a.trail(s)) })
}

func (a *app) trail(s *store.Store) audit.Trail { return audit.Trail{Store: s, Workspace: a.workspace} }

// withKey runs work on the configured store, with its key.
func (a *app) withKey(ctx context.Context, work func(*store.Store, home.Key) error) error {
	return a.withControls(ctx, func(s *store.Store) error {
		key, err := a.existingKey()
		if err != nil {
			return err
		}
		return work(s, key)
	})
}

// signingKey loads the key file, and makes the home's own on first use.
func (a *app) signingKey() (home.Key, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return home.Key{}, err
	}
	h, err := home.Open(a.homeDir)
	if err != nil {
		return home.Key{}, err
	}
	return h.Key(cfg.KeyFile)
}

// existingKey creates nothing: a new key would call every genuine digest and
// signature false.
func (a *app) existingKey() (home.Key, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return home.Key{}, err
	}
	h, err := home.Find(a.homeDir)
	if err != nil {
		return home.Key{}, err
	}
	return home.LoadKey(cmp.Or(cfg.KeyFile, h.KeyFile()))
}

// readNamed returns what read makes of a file, or of standard input for "-".
func readNamed[T any](a *app, name string, read func(io.Reader) (T, error)) (value T, err error) {
	in, label := a.stdin, "standard input"
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return value, err
		}
		defer f.Close()
		in, label = f, name
	}
	if value, err = read(in); err != nil {
		err = fmt.Errorf("%s: %w", label, err)
	}
	return value, err
}
