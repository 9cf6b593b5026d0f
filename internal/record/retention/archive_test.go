package retention_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

var errCrash = errors.New("crash")

// crashing stops a pass at its first deletion, before or after the commit.
type crashing struct {
	*store.Store
	afterCommit bool
}

func (c crashing) DeleteCalls(ctx context.Context, rows []*calllog.Row) error {
	if c.afterCommit {
		return errors.Join(errCrash, c.Store.DeleteCalls(ctx, rows))
	}
	return errCrash
}

func crash(t *testing.T, s crashing, dir string) {
	t.Helper()
	if _, err := retention.Prune(t.Context(), s, config.Retention{Archive: &dir}, func() {}); !errors.Is(err, errCrash) {
		t.Fatalf("got %v, want the crash", err)
	}
}

func wantArchived(t *testing.T, dir string, want int) {
	t.Helper()
	r := insight.FileReader{Summary: &insight.Summary{}, Report: func(f insight.Flaw) { t.Error(f) }}
	check(t, r.ReadPath(t.Context(), dir))
	if got := r.Summary.Total().Calls; got != int64(want) {
		t.Fatalf("the archive has %d rows, want %d", got, want)
	}
}

func dayFiles(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "calls-????-??-??.jsonl.gz"))
	check(t, err)
	return files
}

func TestArchiveHasAFileForEachDay(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		dir := filepath.Join(t.TempDir(), "new", "archive")
		add(t, s, "default", 41, 300, 10)
		add(t, s, "other", 40, 2, 10)
		recent := add(t, s, "default", 1, 1, 10)
		prune(t, s, config.Retention{Archive: &dir})
		add(t, s, "default", 40, 1, 10) // a late arrival, under a silent configuration
		prune(t, s, config.Retention{})

		wantStored(t, s, recent)
		files := dayFiles(t, dir)
		if len(files) != 2 {
			t.Fatalf("files %q", files)
		}
		wantArchived(t, files[0], 300)
		wantArchived(t, files[1], 3)
	})
}

func TestCrashAroundDeletionArchivesEachRowOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		dir := t.TempDir()
		for i, afterCommit := range []bool{false, true} {
			add(t, s, "default", 40, 5, 10)
			crash(t, crashing{s, afterCommit}, dir)
			wantArchived(t, dir, 7*i+5)
			add(t, s, "default", 40, 2, 10) // the next batch is not the same one
			prune(t, s, config.Retention{})
			wantArchived(t, dir, 7*i+7)
			wantStored(t, s, nil)
		}
	})
}

func TestCrashWhileWritingArchivesEachRowOnce(t *testing.T) {
	damages := []func(member []byte) []byte{
		func(m []byte) []byte { return nil },
		func(m []byte) []byte { return m[:1] },
		func(m []byte) []byte { return m[:10] },
		func(m []byte) []byte { return m[:len(m)/2] },
		func(m []byte) []byte { return m[:len(m)-8] }, // every row, but no checksum
		func(m []byte) []byte { return m[:len(m)-1] },
		func(m []byte) []byte { return make([]byte, len(m)) }, // the length reached the disk, the data did not
	}
	eachStore(t, func(t *testing.T, s *store.Store) {
		dir := t.TempDir()
		var whole []byte
		for i, damage := range damages {
			add(t, s, "default", 40, 4, 10)
			crash(t, crashing{Store: s}, dir)
			file := dayFiles(t, dir)[0]
			written, err := os.ReadFile(file)
			check(t, err)
			check(t, os.WriteFile(file, append(whole, damage(written[len(whole):])...), 0o600))

			prune(t, s, config.Retention{})
			wantArchived(t, dir, 4*(i+1))
			wantStored(t, s, nil)
			whole, err = os.ReadFile(file)
			check(t, err)
		}
	})
}

func TestStoresCanShareAnArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second := open(t, storetest.SQLite(t)), open(t, storetest.SQLite(t))
	add(t, first, "default", 40, 3, 10)
	add(t, second, "default", 40, 4, 10)
	crash(t, crashing{Store: first}, dir)
	prune(t, second, config.Retention{Archive: &dir})
	prune(t, first, config.Retention{})
	wantArchived(t, dir, 7)
	wantStored(t, first, nil)
}

func TestUnwritableArchiveDeletesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		old := add(t, s, "default", 40, 3, 10)
		rows, err := s.OldestCalls(t.Context(), time.Now(), 1)
		check(t, err)
		// Permissions would not stop root; these stop anyone.
		folderIsFile, fileIsFolder := filepath.Join(t.TempDir(), "file"), t.TempDir()
		check(t, os.WriteFile(folderIsFile, nil, 0o600))
		check(t, os.Mkdir(filepath.Join(fileIsFolder, rows[0].Time.Format("calls-2006-01-02.jsonl.gz")), 0o700))

		for _, dir := range []string{folderIsFile, fileIsFolder} {
			if _, err := retention.Prune(t.Context(), s, config.Retention{Archive: &dir}, func() {}); err == nil {
				t.Errorf("no error for %s", dir)
			}
			wantStored(t, s, old)
		}
	})
}
