package calllog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/record/sealed"
)

const (
	adoptEvery = 10 * time.Second
	maxLine    = 1<<20 + 3*sealed.MaxBody // more than the largest row, with two sealed bodies in Base64
)

var (
	errSegmentGone = errors.New("a file of the journal was deleted")
	errDamagedLine = errors.New("a line of the journal is damaged")
)

// Recover stores the rows in the journals of this store's dead owners, deletes
// those journals, and returns how many rows they held. Any number of processes
// may do so at once, and each returns only when the rows are stored.
//
// What the store does not take stays for the next try. A damaged line is
// dropped and reported in the error; a torn last line is of a call that was
// never answered, and is dropped in silence.
func Recover(ctx context.Context, journals, storeID string, store Store) (rows int, err error) {
	return recoverAll(ctx, journals, storePrefix(journals, storeID), timedStore{store, commandTimeout})
}

func recoverAll(ctx context.Context, journals, prefix string, store Store) (rows int, err error) {
	names, err := listJournals(journals, prefix)
	var total tally
	for _, name := range slices.Sorted(maps.Keys(names)) {
		t, journalErr := recoverJournal(ctx, name, store)
		total.add(t)
		if journalErr != nil {
			err = fmt.Errorf("rows of ended processes wait in %s: %w", journals, journalErr)
		}
		if outOfTime(ctx, journalErr) {
			break
		}
	}
	if total.lost > 0 {
		err = errors.Join(err, fmt.Errorf("%d rows in %s are lost: %w", total.lost, journals, total.cause))
	}
	return total.stored, err
}

// listJournals maps each journal whose name starts with prefix to its segments.
func listJournals(dir, prefix string) (map[string][]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("look for journals: %w", err)
	}
	journals := map[string][]string{}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), ".")
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		name = filepath.Join(dir, name)
		switch filepath.Ext(file.Name()) {
		case segmentSuffix:
			journals[name] = append(journals[name], filepath.Join(dir, file.Name()))
		case lockSuffix:
			journals[name] = slices.Clip(journals[name]) // it may have no segment
		}
	}
	return journals, nil
}

func recoverJournal(ctx context.Context, name string, store Store) (total tally, err error) {
	// Shared, so that another reader does not mistake us for the live owner.
	lock := journalLock(name)
	defer lock.Close()
	if dead, err := lock.TryRLock(); !dead {
		return total, err
	}
	// Only now is the list final.
	journals, err := listJournals(filepath.Split(name))
	if err != nil {
		return total, err
	}
	for _, path := range journals[name] {
		t, err := insertSegment(ctx, store, path)
		if errors.Is(err, errSegmentGone) { // another process has stored it
			continue
		}
		if err != nil {
			return total, err
		}
		total.add(t)
		os.Remove(path) // if it stays, its rows are only offered again
	}
	removeLock(lock)
	return total, nil
}

// insertSegment stores a file's rows, a batch at a time.
func insertSegment(ctx context.Context, store Store, path string) (total tally, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return total, errSegmentGone
	} else if err != nil {
		return total, err
	}
	defer file.Close()
	lines := bufio.NewReaderSize(file, maxLine)
	var rows []*Row
	for more := true; more; {
		line, err := lines.ReadSlice('\n')
		if more = err != io.EOF; more && err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return total, err
		}
		// Power loss can leave zeros where a line's predecessors were.
		afterZeros := line[bytes.LastIndexByte(line, 0)+1:]
		row, parseErr := ParseRow(afterZeros)
		if parseErr == nil {
			rows = append(rows, row)
		}
		if whole := err == nil; whole && (parseErr != nil || len(afterZeros) < len(line)) {
			total.add(tally{lost: 1, cause: errDamagedLine})
		}
		if len(rows) == batchRows || !more {
			t, err := insertRows(ctx, store, rows)
			total.add(t)
			if err != nil {
				return total, err
			}
			rows = nil
		}
	}
	return total, nil
}

// adopt takes in the journals of owners that have died, or die while we run.
func (r *Recorder) adopt(ctx context.Context) {
	o, lastErr := r.options, ""
	for ctx.Err() == nil {
		_, err := recoverAll(ctx, o.Journals, storePrefix(o.Journals, o.StoreID), o.Store)
		if err != nil && ctx.Err() == nil && err.Error() != lastErr {
			o.Log.Warn("could not take in every journal", "error", err)
		}
		lastErr = fmt.Sprint(err)
		r.pause(adoptEvery, nil)
	}
}
