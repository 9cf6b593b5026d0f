package config

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/decklog/decklog/internal/home"
)

// FindOrLastGood is Find for a process that is too brief to Watch. The home keeps
// a copy of the last version that passed check. While the file is faulty,
// emptied or half saved, that comes back with the fault, or else nil does.
func FindOrLastGood(named, inHome string, check func(*Config) error) (_ *Config, fault error) {
	dir, path := filepath.Dir(inHome), cmp.Or(Named(named), inHome)
	copyPath := (&Config{Path: path}).note(dir) + ".yaml"
	good, _ := readFile(copyPath) // there may be none

	cfg, fault := Find(named, inHome)
	if fault == nil {
		fault = cfg.CheckEmptied(dir)
	}
	if fault == nil && !bytes.Equal(cfg.Source, good) {
		if fault = cmp.Or(cfg.checkWhole(good), check(cfg)); fault == nil {
			// If the home cannot be written, changes are refused anyway.
			_, _ = cfg.NoteInForce(dir)
			_ = home.Replace(copyPath, cfg.Source)
		}
	}
	if fault == nil {
		return cfg, nil
	}
	if last, err := Parse(path, good); err == nil && !last.blank && check(last) == nil {
		return last, fault
	}
	return nil, fault
}

func (c *Config) checkWhole(good []byte) error {
	line, midLine := cutShort(good, c.Source)
	info, err := os.Stat(c.Path)
	if !c.blank && (midLine || line > 0 && err == nil && time.Since(info.ModTime()).Abs() < shortenedWait) {
		return halfSaved(c.Path, line)
	}
	return nil
}
