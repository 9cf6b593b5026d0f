package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/home"
)

const starter = config.SchemaComment + `

# decklog's configuration. Running servers take up a change within a second.
# "decklog check" says what it puts in force. After some days of use,
# "decklog suggest" writes timeouts and limits from the calls that it saw.

# Some clients send numbers as strings, and servers often take them. So a call
# that breaks its tool's schema is still forwarded, with a warning on its row.
# Change this to auto to refuse such calls.
invalid_arguments: warn

# Ready-made rules; "decklog presets" explains them.
# use:
#   - git-safe
#   - secret-files
#   - trifecta
#   - {preset: project-only, approval: true}   # asks in place of refusing
#   - {preset: sql-read-only, enforce: false}  # only warns

# retention: 30d

# tools:
#   "list_*": {effect: read}

# rules:
#   - timeout: 2m
#   - effect: [send, destructive]
#     limit: {calls: 20, per: key, every: 1h}
#   - tool: "delete_*"
#     approval: true
#   - name: daily refunds
#     tool: refund
#     limit: {sum: args.amount, max: 200, every: 1d}
#   - {tool: run_tests, mark: tested}
#   - {tool: deploy, unless_after: tested, deny: Run the tests first.}
`

// WriteStarter gives the home a commented configuration, unless it has one.
func WriteStarter(h home.Home) error {
	f, err := os.OpenFile(h.Config(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return fill(f, starter)
}

// WriteSchema puts this version's schema where the starter points editors.
func WriteSchema(h home.Home) error {
	return os.WriteFile(filepath.Join(h.Dir, config.SchemaFile), []byte(config.JSONSchema), 0o600)
}

// Backup saves the file's old text, for its owner alone, and returns the copy's
// path. It goes in the home: beside a project's file it could be committed.
func (p Plan) Backup(h home.Home) (string, error) {
	dir := filepath.Join(h.Dir, "backups")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("make a backup: %w", err)
	}
	f, err := os.CreateTemp(dir, time.Now().UTC().Format("20060102T150405Z")+"-*-"+filepath.Base(p.Path))
	if err != nil {
		return "", fmt.Errorf("make a backup: %w", err)
	}
	return f.Name(), fill(f, p.Old)
}

// fill leaves a new file whole and on disk, or not at all.
func fill(f *os.File, text string) error {
	_, err := f.WriteString(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		os.Remove(f.Name())
	}
	return err
}

// MakeFolders makes the folders that a new file lacks. The home notes each, since
// nothing else tells one from an empty folder of the user's own.
func (p Plan) MakeFolders(h home.Home) error {
	for dir := filepath.Dir(p.Path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err := home.Replace(folderNote(h, dir), []byte(dir+"\n")); err != nil {
			return err
		}
	}
	return os.MkdirAll(filepath.Dir(p.Path), 0o700)
}

// RemoveFolders undoes MakeFolders, as far as the folders are empty.
func (p Plan) RemoveFolders(h home.Home) {
	for dir := filepath.Dir(p.Path); os.Remove(folderNote(h, dir)) == nil; dir = filepath.Dir(dir) {
		_ = os.Remove(dir) // one that is in use is the client's from now on
	}
}

func folderNote(h home.Home, dir string) string {
	dir, _ = filepath.Abs(dir) // without a working folder the note is only not found
	return filepath.Join(h.Dir, "made-folders", handover.Digest(dir))
}
