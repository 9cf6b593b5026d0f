package calllog

import (
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// jsonlFile is the operator's copy of the rows. Other processes append to it
// too, and it may be rotated, deleted or edited at any time.
type jsonlFile struct {
	path   string
	missed atomic.Int64

	mu      sync.Mutex // guards the rest
	file    *os.File
	opened  fs.FileInfo
	end     int64 // the size at which we know that the file ends a line
	err     error // of the last write that failed
	failing bool  // that was the last write
}

func (j *jsonlFile) open() error {
	file, err := os.OpenFile(j.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	opened, err := file.Stat()
	if err != nil {
		file.Close()
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file, j.opened, j.end = file, opened, 0
	return nil
}

// append adds rows' lines with one write, so that no other process's can split them.
func (j *jsonlFile) append(lines []byte, rows int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err := j.write(lines)
	j.failing = err != nil
	if j.failing {
		j.err = err
		j.missed.Add(int64(rows))
	}
}

func (j *jsonlFile) write(line []byte) error {
	now, err := os.Stat(j.path)
	if err != nil || j.file == nil || !os.SameFile(now, j.opened) {
		if err := j.open(); err != nil {
			return err
		}
		now = j.opened
	}
	if now.Mode().IsRegular() && now.Size() != j.end && j.endsMidLine(now.Size()) {
		line = append([]byte{'\n'}, line...)
	}
	if _, err := j.file.Write(line); err != nil {
		return err
	}
	j.end = now.Size() + int64(len(line))
	return nil
}

// endsMidLine reports whether the last line was left unfinished. One that
// another process is writing looks the same, but only for a moment. A file in
// which we have just failed gets no such grace, or a full disk would slow calls.
func (j *jsonlFile) endsMidLine(size int64) bool {
	var last [1]byte
	if _, err := j.file.ReadAt(last[:], size-1); err != nil || last[0] == '\n' {
		return false
	}
	for wait := 50 * time.Microsecond; wait < 50*time.Millisecond && !j.failing; wait *= 2 {
		time.Sleep(wait)
		if now, err := j.file.Stat(); err == nil && now.Size() != size {
			return false
		}
	}
	return true
}

func (j *jsonlFile) lastError() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

func (j *jsonlFile) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	file := j.file
	j.file = nil
	return file.Close()
}
