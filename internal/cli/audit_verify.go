package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

// verifyRequest names what 'audit verify' reads. Any of it may be absent.
type verifyRequest struct {
	export, checkpoint, pubkey string
	workspace                  string // that an export must be of
}

// verifyReport adds the store that was read, unless an export was.
type verifyReport struct {
	audit.Report
	Store string `json:"store,omitempty"`
}

func (a *app) auditVerifyCommand() *cobra.Command {
	var req verifyRequest
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check the chain in the store, or in an export",
		Long: `Verify follows the chain from its first entry, names the first bad one, and says
what it did not prove. It exits with status 1 if it finds a fault.

Only a checkpoint shows a chain that was cut short, rolled back or rewritten. The
store is always checked against the newest that the home has kept.
Given an export, a checkpoint and the public key, verify needs no home.`,
		Example: `  decklog audit verify
  decklog audit verify --checkpoint checkpoint.txt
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
	cmd.Flags().StringVar(&req.pubkey, "pubkey", "", "the `FILE` with the key that signed the checkpoint (default: this home's key)")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (a *app) verifyTrail(ctx context.Context, req verifyRequest) (report verifyReport, err error) {
	var against *audit.Checkpoint
	if req.checkpoint != "" {
		public, err := a.publicKey(req.pubkey)
		if err != nil {
			return report, err
		}
		if against, err = readNamed(a, req.checkpoint, public.ReadCheckpoint); err != nil {
			return report, err
		}
	} else if req.pubkey != "" {
		a.notef("The public key is not used without --checkpoint.")
	}
	p := a.newProgress(verifiedFormat)
	defer p.clear()
	if req.export != "" {
		report.Report, err = readNamed(a, req.export, func(r io.Reader) (audit.Report, error) {
			return audit.VerifyExport(ctx, trackedLines{r, p}, req.workspace, against)
		})
		return report, err
	}
	err = a.withControls(ctx, func(s *store.Store) (err error) {
		report.Store = s.ID()
		if key, err := a.existingKey(); err == nil { // verifying needs no secret
			s.TrustKey(key)
		}
		report.Report, err = s.VerifyChain(ctx, trackedTrail(p, a.trail(s)), against)
		return err
	})
	return report, err
}

// publicKey reads a key's file or, with none named, derives the workspace's own.
func (a *app) publicKey(file string) (audit.PublicKey, error) {
	if file != "" {
		return readNamed(a, file, audit.ReadPublicKey)
	}
	key, err := a.existingKey()
	if errors.Is(err, fs.ErrNotExist) {
		return audit.PublicKey{}, usageErrorf("there is no key here to check the checkpoint with; give --pubkey (%w)", err)
	}
	if err != nil {
		return audit.PublicKey{}, err
	}
	return audit.PublicKeyOf(key, a.workspace)
}

func describeReport(r verifyReport) string {
	var b strings.Builder
	switch {
	case !r.OK:
		fmt.Fprintf(&b, "FAILED: %s.\n", r.Fault.Problem)
		if r.Fault.Index > 1 {
			fmt.Fprintln(&b, "The entries before it link up.")
		}
	case r.Entries == 0:
		fmt.Fprintf(&b, "OK: the chain has no entries. Nothing was ever recorded in workspace %q, or all of it is gone.\n", r.Workspace)
	default:
		fmt.Fprintf(&b, "OK: workspace %q has %s in an unbroken chain.\n", r.Workspace, human.Count(r.Entries, "entry", "entries"))
	}
	if r.Store != "" {
		fmt.Fprintf(&b, "The store is %s.\n", human.Printable(r.Store))
	}
	if r.Signed > 0 {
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
