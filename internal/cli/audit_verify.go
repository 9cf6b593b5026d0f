package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/console/bundle"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

// verifyRequest names what 'audit verify' reads. Any of it may be absent.
type verifyRequest struct {
	export, checkpoint, pubkey string
	workspace                  string // that an export must be of
}

// verifyReport adds the store or the bundle that was read.
type verifyReport struct {
	audit.Report
	Store  string           `json:"store,omitempty"`
	Bundle *bundle.Contents `json:"bundle,omitempty"`
}

func (a *app) auditVerifyCommand() *cobra.Command {
	var req verifyRequest
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check the chain in the store, a bundle or an export",
		Long: `Verify follows the chain from its first entry, names the first bad one, and says
what it did not prove. It exits with status 1 if it finds a fault.

Only a checkpoint shows a chain that was cut short, rolled back or rewritten. The
store is always checked against the newest that the home has kept.
A bundle, zipped or unpacked, needs no home; nor does an export with its
checkpoint and the public key.`,
		Example: `  decklog audit verify
  decklog audit verify --checkpoint checkpoint.txt
  decklog audit verify audit.zip --pubkey audit.pub
  decklog audit verify audit.jsonl --checkpoint checkpoint.txt --pubkey audit.pub`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			if len(args) == 1 {
				req.export = args[0]
			}
			// An unset shell variable must not turn into a weaker check that passes.
			if len(args) == 1 && req.export == "" || flags.Changed("checkpoint") && req.checkpoint == "" || flags.Changed("pubkey") && req.pubkey == "" {
				return usageErrorf("a file's name is empty")
			}
			if flags.Changed("workspace") {
				req.workspace = a.workspace
			}
			report, err := a.verifyTrail(cmd.Context(), req)
			if err != nil {
				return err
			}
			if a.asJSON {
				err = printJSON(a.stdout, report)
			} else {
				_, err = io.WriteString(a.stdout, describeReport(report))
			}
			if err == nil && !report.OK {
				return &exitError{status: exitFailed}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&req.checkpoint, "checkpoint", "", "also check against the checkpoint in this `FILE`")
	cmd.Flags().StringVar(&req.pubkey, "pubkey", "", "the `FILE` with the key that signed the bundle or checkpoint (default: this home's key)")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (a *app) verifyTrail(ctx context.Context, req verifyRequest) (report verifyReport, err error) {
	if isBundle(req.export) {
		return a.verifyBundle(ctx, req)
	}
	var against *audit.Checkpoint
	var keys []audit.PublicKey
	if req.checkpoint != "" {
		if keys, err = a.publicKeys(ctx, req.pubkey); err != nil {
			return report, err
		}
		against, err = readNamed(a, req.checkpoint, func(r io.Reader) (*audit.Checkpoint, error) { return audit.ReadCheckpoint(r, keys...) })
		if err != nil {
			return report, err
		}
	} else if req.pubkey != "" {
		a.notef("The public key is not used without --checkpoint.")
	}
	p := a.newProgress(verifiedFormat)
	defer p.clear()
	if req.export != "" {
		report.Report, err = readNamed(a, req.export, func(r io.Reader) (audit.Report, error) {
			lines := bufio.NewReader(r)
			if start, _ := lines.Peek(len(zipMagic)); string(start) == zipMagic {
				return audit.Report{}, usageErrorf("a bundle cannot be read from a pipe; give its file's name")
			}
			return audit.VerifyExport(ctx, trackedLines{lines, p}, req.workspace, against)
		})
		return report, err
	}
	brought := against != nil && req.pubkey != ""
	err = a.withControls(ctx, func(s *store.Store) (err error) {
		report.Store = s.ID()
		var homeKey string
		if key, err := a.existingKey(); err == nil { // verifying needs no secret
			s.TrustKey(key)
			homeKey = key.Fingerprint()
		}
		report.Report, err = s.VerifyChain(ctx, trackedTrail(p, a.trail(s)), against)
		if err != nil || report.OK || report.Rekeyed || !brought {
			return err
		}
		noted, err := s.KeyFingerprint(ctx)
		fingerprint := cmp.Or(noted, homeKey)
		if err == nil && fingerprint != "" && !keys[0].ClaimsKeyFile(fingerprint) {
			return errNoEntries(against, "the store here, "+s.ID()+", has another key")
		}
		return err
	})
	if brought && errors.Is(err, store.ErrNoStore) {
		err = errNoEntries(against, "there is no store here")
	}
	return report, err
}

// errNoEntries is for an auditor who holds a checkpoint and its key, but not the trail.
func errNoEntries(c *audit.Checkpoint, why string) error {
	return usageErrorf("nothing was verified. The checkpoint is signed by this key, and fixes %s of workspace %q, but %s.\n"+
		"Name a bundle or an export as FILE; the dashboard's audit page offers both", human.Count(c.Size, "entry", "entries"), c.Workspace, why)
}

// publicKeys reads a key's file or, with none named, derives the workspace's own, and its former ones.
func (a *app) publicKeys(ctx context.Context, file string) (keys []audit.PublicKey, err error) {
	if file != "" {
		key, err := readNamed(a, file, audit.ReadPublicKey)
		return []audit.PublicKey{key}, err
	}
	key, err := a.existingKey()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usageErrorf("there is no key here to check the checkpoint with; give --pubkey (%w)", err)
	}
	if err != nil {
		return nil, err
	}
	err = a.withAnyStore(func(s *store.Store) (err error) {
		ctx, cancel := context.WithTimeout(ctx, keyFileWait)
		defer cancel()
		if err = s.Exists(ctx); err == nil {
			keys, err = s.PublicKeys(ctx, key, a.workspace)
		}
		return err
	})
	if err == nil {
		return keys, nil
	}
	own, err := audit.PublicKeyOf(key, a.workspace) // an export needs no store
	return []audit.PublicKey{own}, err
}

func describeReport(r verifyReport) string {
	var b strings.Builder
	switch {
	case !r.OK:
		fmt.Fprintf(&b, "FAILED: %s.\n", r.Fault.Problem)
		if r.Fault.Index > 1 {
			fmt.Fprintln(&b, "The entries before it link up.")
		}
	case r.Bundle != nil:
		describeBundle(&b, r)
	case r.Entries == 0:
		fmt.Fprintf(&b, "OK: the chain has no entries. Nothing was ever recorded in workspace %q, or all of it is gone.\n", r.Workspace)
	default:
		fmt.Fprintf(&b, "OK: workspace %q has %s in an unbroken chain.\n", r.Workspace, human.Count(r.Entries, "entry", "entries"))
	}
	if r.Store != "" {
		fmt.Fprintf(&b, "The store is %s.\n", human.Printable(r.Store))
	}
	if r.Signed > 0 && r.Bundle == nil {
		fmt.Fprintf(&b, "The checkpoint confirms the chain up to entry %d.\n", r.Signed)
	}
	for _, e := range r.Acknowledged {
		fmt.Fprintln(&b, human.Printable(fmt.Sprintf("In entry %d, %s acknowledged a break (%s): %s", e.Index, e.Actor, e.Subject, e.Reason)))
	}
	if r.WithoutOutcome > 0 {
		fmt.Fprintf(&b, "%s no outcome: unknown, not failed. The call may still be running, or its process died.\n",
			human.Count(r.WithoutOutcome, "intent has", "intents have"))
	}
	fmt.Fprintln(&b, "\nThis does not prove")
	for _, gap := range r.NotProved {
		fmt.Fprintln(&b, "  -", gap)
	}
	return b.String()
}
