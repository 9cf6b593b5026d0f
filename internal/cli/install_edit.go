package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/cli/install"
	"github.com/decklog/decklog/internal/home"
)

// clientEdit is what install and uninstall share: plan, show, ask, write.
type clientEdit struct {
	*app
	named       []string // --file
	dryRun, yes bool
	noHooks     bool

	wrapper    install.Wrapper
	installing bool
	prepare    func(home.Home) error // if set, runs after the yes and before the first edit
}

// fileEdit is a file's plan, and what has come of it.
type fileEdit struct {
	install.Plan
	written bool
	fault   error
}

func (j *clientEdit) plan(f install.File) (install.Plan, error) {
	if j.installing {
		return j.wrapper.Install(f)
	}
	return j.wrapper.Uninstall(f)
}

func (j *clientEdit) withFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringArrayVar(&j.named, "file", nil, "edit this JSON or TOML `FILE` and no other; may be repeated")
	cmd.Flags().BoolVar(&j.dryRun, "dry-run", false, "show the changes and make none")
	cmd.Flags().BoolVarP(&j.yes, "yes", "y", false, "make the changes without asking")
	cmd.Flags().BoolVar(&j.asJSON, "json", false, "print a line of JSON for each server, and for each client's hooks")
	return cmd
}

// run goes on past a file that it cannot read or write, and fails at the end.
func (j *clientEdit) run(ctx context.Context) error {
	own, shared, err := j.files()
	if err != nil {
		return err
	}
	var files []fileEdit
	for _, f := range own {
		p, err := j.plan(f)
		if err != nil {
			files = append(files, fileEdit{Plan: install.Plan{File: f}, fault: err})
		} else if j.installing || !p.Absent {
			files = append(files, fileEdit{Plan: p})
			if err := j.show(p); err != nil {
				return err
			}
		}
	}
	var faults []error
	if slices.ContainsFunc(files, fileEdit.changes) {
		faults = append(faults, j.apply(ctx, files))
	} else if !slices.ContainsFunc(files, func(f fileEdit) bool { return f.fault != nil }) {
		j.notef("Nothing to change.")
	}
	for _, f := range files {
		if f.fault != nil {
			faults = append(faults, fmt.Errorf("%s was not changed: %w", f.Path, f.fault))
		}
	}
	return errors.Join(append(faults, j.conclude(files, shared))...)
}

func (f fileEdit) changes() bool { return f.New != f.Old }

// conclude says how things now stand.
func (j *clientEdit) conclude(files []fileEdit, shared []install.File) error {
	if j.asJSON {
		if err := j.printJSON(files); err != nil {
			return err
		}
	}
	if !j.installing {
		if slices.ContainsFunc(files, func(f fileEdit) bool { return f.written }) {
			j.notef("Restart the clients for this to take effect.")
		}
		return nil
	}
	j.wrapper.Tried = nil
	for _, f := range shared {
		p, err := j.plan(f)
		p.File = f
		files = append(files, fileEdit{Plan: p, fault: err})
	}
	if !j.asJSON {
		return j.printLines(j.coverage(files))
	}
	for _, line := range j.coverage(files) {
		j.notef("%s", line)
	}
	return nil
}

// files returns those to edit, and those of the project here that are not to be.
func (j *clientEdit) files() (files, shared []install.File, err error) {
	own, err := install.UserFiles(!j.noHooks)
	for _, path := range j.named {
		files = append(files, install.NamedFile(path, own))
	}
	switch {
	case files != nil: // these need no home folder
		return files, nil, nil
	case err != nil:
		return nil, nil, fmt.Errorf("find the clients' files: %w", err)
	case own == nil:
		j.notef("Found no MCP client's file. Name one with --file.")
	}
	shared = install.ProjectFiles(".", own)
	for _, f := range shared {
		j.notef("%s is shared with this project, so it is edited only with --file.", f.Path)
	}
	return own, shared, nil
}

// apply contacts no server until the person has agreed.
func (j *clientEdit) apply(ctx context.Context, files []fileEdit) error {
	switch {
	case j.dryRun:
		j.notef("Nothing was changed, and no server was contacted: this is a dry run.")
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
	if j.wrapper.Tried, err = j.try(ctx, files); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	for i := range files {
		if files[i].changes() {
			files[i].fault = j.write(h, &files[i])
		}
	}
	return nil
}

// write plans again, since a running client may have saved its file while the person read.
func (j *clientEdit) write(h home.Home, f *fileEdit) error {
	p, err := j.plan(f.File)
	if err != nil {
		return err
	}
	if p.New != p.Old && !p.Follows(f.Plan) {
		return errors.New("its servers have changed since they were shown; run this again")
	}
	f.Plan = p
	if !f.changes() {
		return nil
	}
	note := "Made " + p.Path
	if p.Absent {
		err = p.MakeFolders(h)
	} else {
		var backup string
		backup, err = p.Backup(h)
		note = "Changed " + p.Path + "; its backup is " + backup
	}
	if err != nil {
		return err
	}
	if info, _ := os.Lstat(p.Path); p.Remove && info != nil && info.Mode().IsRegular() { // a link is the user's
		note, err = "Removed "+p.Path+", which held only decklog's hooks", os.Remove(p.Path)
		p.RemoveFolders(h)
	} else {
		err = replaceFile(p.Path, func(w io.Writer) error {
			_, err := io.WriteString(w, p.New)
			return err
		})
	}
	if err == nil {
		f.written = true
		j.notef("%s.", note)
	}
	return err
}
