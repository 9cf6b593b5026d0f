package cli

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// replaceFile gives path the contents that write produces, all at once: a reader
// or a crash finds the old file or the new one. It follows a link, keeps the
// file's mode and owner, and writes straight to what is no file, such as
// /dev/stdout.
func replaceFile(path string, write func(io.Writer) error) error {
	return replaceFileWithMode(path, 0o666, write)
}

// replaceFileWithMode names the mode of a file that is new.
func replaceFileWithMode(path string, mode os.FileMode, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	exists := err == nil
	if exists {
		if !info.Mode().IsRegular() {
			device, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(write(device), device.Close())
		}
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".decklog-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err) // the draft's name would only puzzle
	}
	defer os.Remove(draft.Name())
	if exists {
		err = errors.Join(keepOwner(draft, info), draft.Chmod(mode)) // the umask may have taken bits away
	}
	if err := errors.Join(err, write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
