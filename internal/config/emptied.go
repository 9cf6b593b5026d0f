package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A home marks each file that restricted something when it was last in force
// there, so that a later start can tell a file that was lost from one that never was.

const marksFolder = "rule-files"

// restricts reports whether the defaults would allow or store more than c does.
func (c *Config) restricts() bool {
	return len(c.Rules) > 0 || len(c.Tools) > 0 || c.RefuseChangedTools ||
		slices.ContainsFunc(c.Servers, func(s Server) bool { return len(s.Profiles) > 0 })
}

// mark names a file in the home by its place there, since a home can be moved.
func (c *Config) mark(home string) string {
	name, _ := filepath.Abs(c.Path) // Parse has done the same
	if inside, err := filepath.Rel(home, name); err == nil && filepath.IsLocal(inside) {
		name = inside
	}
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(home, marksFolder, fmt.Sprintf("%x", sum[:16]))
}

// CheckEmptied returns an *Error if the file is empty or missing, and had rules
// when it was last in force on the home. It creates nothing.
func (c *Config) CheckEmptied(home string) error {
	if !c.blank || c.Path == "" {
		return nil
	}
	if _, err := os.Stat(c.mark(home)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	state := "empty"
	if c.Source == nil {
		state = "missing"
	}
	return &Error{File: c.Path, Msg: "the file had rules, and is now " + state + `: restore it, or to have no rules write "rules: []" in it`}
}

// MarkInForce tells CheckEmptied of c. It reports whether the file has just lost
// its last rule without saying "rules: []".
func (c *Config) MarkInForce(home string) (dropped bool, err error) {
	if c.blank {
		return false, nil
	}
	mark := c.mark(home)
	_, err = os.Stat(mark)
	switch marked := err == nil; {
	case marked == c.restricts():
		return false, nil
	case marked:
		return !c.listsRules, os.Remove(mark)
	}
	_ = os.Mkdir(filepath.Dir(mark), 0o700) // the write tells
	return false, os.WriteFile(mark, []byte(c.Path+"\n"), 0o600)
}
