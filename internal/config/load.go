package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const maxFileSize = 1 << 20

// Error says what is wrong with a file, and where. It never holds a password
// or the value of a variable.
type Error struct {
	File string
	Line int // 0 when the fault is the whole file's
	Msg  string

	cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Msg
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Msg)
}

// Unwrap gives the reason why the file could not be read, if that is the fault.
func (e *Error) Unwrap() error { return e.cause }

// Load reads and checks the file at path. Conditions are compiled, and so
// checked, by the policy package. Every error is an *Error.
func Load(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is Load for the content of the file called name.
func Parse(name string, data []byte) (*Config, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	f := &file{name: name, dir: filepath.Dir(absolute)}
	c := &Config{Path: name, Source: data, blank: true}
	if root := f.parse(data); root != nil {
		c.blank = false
		c.read(f.value(root, "the file"))
	}
	if f.err != nil {
		return nil, f.err
	}
	return c, nil
}

// readFile stops one byte past the limit, which is enough for Parse to refuse.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

func unreadable(path string, err error) *Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Msg: "cannot read the configuration: " + err.Error(), cause: err}
}
