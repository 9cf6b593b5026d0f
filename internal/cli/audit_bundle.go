package cli

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/console/bundle"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) auditBundleCommand() *cobra.Command {
	var out string
	period := filterFlags{}
	cmd := &cobra.Command{
		Use:   "bundle --out FILE",
		Short: "Write all that an auditor needs into one file",
		Long: `Bundle verifies the trail and writes a signed ZIP archive for a period: its entries
with proof that none is missing, checkpoints, the public key, who each actor was,
the policies in force without their secrets, the refused calls, and a page that
explains it all. 'decklog audit verify FILE' checks it on any machine.`,
		Example: `  decklog audit bundle --since 2026-01-01 --until 2026-04-01 --out q1.zip`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := period.parse(a.workspace)
			if err != nil {
				return err
			}
			if out == "" {
				return usageErrorf("name the file to write with --out")
			}
			return a.withStore(cmd.Context(), func(s *store.Store) error {
				return a.writeBundle(cmd.Context(), s, bundle.Period{Since: f.Since, Until: f.Until}, out)
			})
		},
	}
	for name, help := range map[string]string{"since": "begin at this `TIME`: 90d, a date, or RFC 3339", "until": "end before this `TIME`; a date means the start of that day"} {
		cmd.Flags().Func(name, help, func(value string) error {
			period[name] = append(period[name], value)
			return nil
		})
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write")
	return cmd
}

func (a *app) writeBundle(ctx context.Context, s *store.Store, period bundle.Period, out string) error {
	key, err := a.storeKey(ctx, s)
	if err != nil {
		return err
	}
	p := a.newProgress(verifiedFormat)
	b, err := bundle.Prepare(ctx, bundle.Request{Store: s, Trail: trackedTrail(p, a.trail(s)), Key: key, Period: period, Refusals: true})
	p.clear()
	if err != nil {
		return explainUnsigned(err)
	}
	if err := replaceFile(out, func(w io.Writer) error { return b.Write(ctx, w) }); err != nil {
		return fmt.Errorf("%s: %w", out, err)
	}
	a.notef("%s holds %s, %s.", out, human.Count(b.Entries(), "entry", "entries"), b.Covers())
	a.notef("Give the auditor the key's fingerprint by another route: %s", b.Public.Fingerprint())
	return nil
}

func explainUnsigned(err error) error {
	if _, broken := errors.AsType[*audit.Fault](err); broken {
		return fmt.Errorf("a broken chain is not signed: %w", err)
	}
	return err
}

const zipMagic = "PK"

// isBundle reads nothing of a pipe, which can only hold an export.
func isBundle(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return err == nil && info.IsDir()
	}
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	magic, _ := io.ReadAll(io.LimitReader(f, int64(len(zipMagic)))) // the reading of it as an export reports the error
	return string(magic) == zipMagic
}

func (a *app) verifyBundle(ctx context.Context, req verifyRequest) (report verifyReport, err error) {
	files := os.DirFS(req.export)
	if info, err := os.Stat(req.export); err != nil || !info.IsDir() {
		archive, err := zip.OpenReader(req.export)
		if err != nil {
			return report, fmt.Errorf("%s is damaged, or was not copied to its end: %w", req.export, err)
		}
		defer archive.Close()
		files = archive
	}
	brought := func(path string) bool {
		if path != "" && bundle.UnpackedFrom(files, os.DirFS(filepath.Dir(path)), filepath.Base(path)) {
			a.notef("%s is the bundle's own, so it proves nothing more. Use one that reached you by another route, and keep it in another folder.", path)
			return false
		}
		return path != ""
	}
	var trust bundle.Trust
	if brought(req.pubkey) {
		key, err := readNamed(a, req.pubkey, audit.ReadPublicKey)
		if err != nil {
			return report, err
		}
		trust.Key = &key
	}
	if brought(req.checkpoint) {
		if trust.Checkpoint, err = readNamed(a, req.checkpoint, audit.ReadNote); err != nil {
			return report, err
		}
	}
	report.Bundle = new(bundle.Contents)
	report.Report, *report.Bundle, err = bundle.Verify(ctx, files, trust)
	if errors.Is(err, bundle.ErrOutside) {
		return report, usageErrorf("%w", err)
	}
	if err == nil && report.OK && cmp.Or(req.workspace, report.Workspace) != report.Workspace {
		return report, fmt.Errorf("the bundle is of workspace %q, not %q", report.Workspace, req.workspace)
	}
	return report, err
}

func describeBundle(b *strings.Builder, r verifyReport) {
	c := r.Bundle
	fmt.Fprintf(b, "OK: the bundle is as it was signed. It covers workspace %q %s.\n", r.Workspace, c.Period)
	if r.Entries < c.First {
		fmt.Fprintln(b, "That time has no entries.")
	} else {
		fmt.Fprintf(b, "It holds entries %d to %d, and none is missing.\n", c.First, r.Entries)
	}
	fmt.Fprintf(b, "The key's fingerprint is %s.\n", c.Fingerprint)
	if c.OriginProved {
		fmt.Fprintln(b, "That is your key, or one that yours handed over to.")
	}
	if c.Confirmed > 0 {
		fmt.Fprintf(b, "Your checkpoint confirms the chain up to entry %d.\n", c.Confirmed)
	}
	if more := c.Decided - int64(len(c.Decisions)); more > 0 {
		fmt.Fprintf(b, "README.html in the bundle has %d decisions before these:\n", more)
	}
	for _, d := range c.Decisions {
		fmt.Fprintln(b, human.Printable(fmt.Sprintf("In entry %d, %s %s call %s to %s on %s, under the rule %q.", d.Index, d.By, d.Kind, d.Call, d.Tool, d.Server, d.Rule)))
	}
}
