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

// A home notes each file that restricted something when it was last in force
// there, so that a later start can tell a file that was lost from one that never was.

const notesFolder = "rule-files"

// restricts reports whether the defaults would allow or store more than c does.
func (c *Config) restricts() bool {
	return len(c.Rules) > 0 || len(c.Tools) > 0 || c.RefuseChangedTools ||
		slices.ContainsFunc(c.Servers, func(s Server) bool { return len(s.Profiles) > 0 })
}

// note is the path of the note. It knows a file in the home by its place there, since a home can be moved.
func (c *Config) note(home string) string {
	name, _ := filepath.Abs(c.Path) // Parse has done the same
	if inside, err := filepath.Rel(home, name); err == nil && filepath.IsLocal(inside) {
		name = inside
	}
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(home, notesFolder, fmt.Sprintf("%x", sum[:16]))
}

// CheckEmptied returns an *Error if the file is empty or missing, and had rules
// when it was last in force on the home. It creates nothing.
func (c *Config) CheckEmptied(home string) error {
	if !c.blank || c.Path == "" {
		return nil
	}
	if _, err := os.Stat(c.note(home)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	state := "empty"
	if c.Source == nil {
		state = "missing"
	}
	return &Error{File: c.Path, Msg: "the file had rules, and is now " + state + `: restore it, or to have no rules write "rules: []" in it`}
}

// NoteInForce tells CheckEmptied of c. It reports whether the file has just lost
// its last rule without saying "rules: []".
func (c *Config) NoteInForce(home string) (dropped bool, err error) {
	if c.blank {
		return false, nil
	}
	note := c.note(home)
	_, err = os.Stat(note)
	switch noted := err == nil; {
	case noted == c.restricts():
		return false, nil
	case noted:
		return !c.listsRules, os.Remove(note)
	}
	_ = os.Mkdir(filepath.Dir(note), 0o700) // the write tells
	return false, os.WriteFile(note, []byte(c.Path+"\n"), 0o600)
}
