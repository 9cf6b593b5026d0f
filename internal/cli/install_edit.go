package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
)

// clientEdit is what install and uninstall share: plan, show, ask, write.
type clientEdit struct {
	*app
	named       []string // --file
	dryRun, yes bool

	plan    func(install.File) (install.Plan, error)
	prepare func(home.Home) error // if set, runs after the yes and before the first edit
}

func (j *clientEdit) withFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringArrayVar(&j.named, "file", nil, "edit this JSON or TOML `FILE` and no other; may be repeated")
	cmd.Flags().BoolVar(&j.dryRun, "dry-run", false, "show the changes and make none")
	cmd.Flags().BoolVarP(&j.yes, "yes", "y", false, "make the changes without asking")
	cmd.Flags().BoolVar(&j.asJSON, "json", false, "print a line of JSON for each server")
	return cmd
}

// run goes on past a file that it cannot read or write, and fails at the end.
func (j *clientEdit) run(ctx context.Context) error {
	files, err := j.files()
	if err != nil {
		return err
	}
	var plans []install.Plan
	var faults []error
	for _, f := range files {
		p, err := j.plan(f)
		if err != nil {
			faults = append(faults, untouched(f, err))
			continue
		}
		if err := j.show(p); err != nil {
			return err
		}
		if p.New != p.Old {
			plans = append(plans, p)
		}
	}
	if plans != nil {
		faults = append(faults, j.carryOut(ctx, plans))
	} else if faults == nil {
		j.notef("Nothing to change.")
	}
	return errors.Join(faults...)
}

func untouched(f install.File, cause error) error {
	return fmt.Errorf("%s was not changed: %w", f.Path, cause)
}

func (j *clientEdit) files() (files []install.File, err error) {
	for _, path := range j.named {
		files = append(files, install.File{Path: path})
	}
	if files != nil {
		return files, nil
	}
	if files, err = install.UserFiles(); err != nil {
		return nil, fmt.Errorf("find the clients' files: %w", err)
	}
	if files == nil {
		j.notef("Found no MCP client's file. Name one with --file.")
	}
	for _, f := range install.ProjectFiles(".", files) {
		j.notef("%s is shared with this project, so it is edited only with --file.", f.Path)
	}
	return files, nil
}

// show prints a diff of command lines. One of the file's own lines would show
// the credentials that stand beside them.
func (j *clientEdit) show(p install.Plan) error {
	if j.asJSON {
		return showPlanJSON(j.stdout, p)
	}
	lines := []string{strings.TrimPrefix(p.Client+": ", ": ") + p.Path}
	if p.Changes == nil {
		lines = append(lines, "  no servers")
	}
	for _, c := range p.Changes {
		name := "  " + c.Server
		if c.Project != "" {
			name += " (in " + c.Project + ")"
		}
		switch c.Outcome {
		case install.LeftAlone:
			lines = append(lines, name+" is left alone: "+c.Reason)
		case install.Unchanged:
			lines = append(lines, name+" is "+c.Reason)
		default:
			lines = append(lines, name, "  - "+c.Before, "  + "+c.After)
		}
	}
	for i, line := range lines {
		lines[i] = human.Printable(line)
	}
	_, err := fmt.Fprint(j.stdout, strings.Join(lines, "\n"), "\n\n")
	return err
}

func showPlanJSON(w io.Writer, p install.Plan) error {
	type line struct {
		Client string `json:"client,omitempty"`
		File   string `json:"file"`
		install.Change
	}
	for _, c := range p.Changes {
		if err := printJSON(w, line{p.Client, p.Path, c}); err != nil {
			return err
		}
	}
	return nil
}

func (j *clientEdit) carryOut(ctx context.Context, plans []install.Plan) error {
	switch {
	case j.dryRun:
		j.notef("Nothing was changed: this is a dry run.")
		return nil
	case j.yes:
	case !isTerminal(j.stdin):
		return usageErrorf("nothing was changed, since there is no terminal to ask on; add --yes to make these changes")
	case !j.saysYes(ctx, "Make these changes?"):
		return errors.New("nothing was changed")
	}
	h, err := home.Open(j.homeDir)
	if err != nil {
		return err
	}
	if j.prepare != nil {
		if err := j.prepare(h); err != nil {
			return err
		}
	}
	var faults []error
	for _, p := range plans {
		if err := j.write(h, p); err != nil {
			faults = append(faults, untouched(p.File, err))
		}
	}
	if len(faults) < len(plans) {
		j.notef("Restart the clients for this to take effect.")
	}
	return errors.Join(faults...)
}

// write plans again, since a running client may have saved its file while the person read.
func (j *clientEdit) write(h home.Home, shown install.Plan) error {
	p, err := j.plan(shown.File)
	if err != nil || p.New == p.Old {
		return err
	}
	if !slices.Equal(p.Changes, shown.Changes) {
		return errors.New("its servers have changed since they were shown; run this again")
	}
	backup, err := p.Backup(h)
	if err != nil {
		return fmt.Errorf("make a backup: %w", err)
	}
	err = replaceFile(p.Path, func(w io.Writer) error {
		_, err := io.WriteString(w, p.New)
		return err
	})
	if err == nil {
		j.notef("Changed %s; its backup is %s.", p.Path, backup)
	}
	return err
}

// saysYes asks a question on the terminal. An interrupt is a no.
func (a *app) saysYes(ctx context.Context, question string) bool {
	fmt.Fprint(a.stderr, question, " [y/N] ")
	// A read of a terminal cannot be interrupted; this one ends with the process.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		return false
	}
}
