package config

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	firstRule = "rules:\n  - timeout: 1s\n"
	twoRules  = firstRule + "  - limit:\n      calls: 300\n"
	edited    = "rules:\n  - timeout: 2s\n"
)

// watched is a file under Watch, on a fake clock.
type watched struct {
	*testing.T
	path    string
	applied chan *Config
	reports chan error
}

// watch runs test on a file that starts as initial, or absent if that is empty.
func watch(t *testing.T, initial string, test func(w watched)) {
	path := filepath.Join(t.TempDir(), "decklog.yaml")
	synctest.Test(t, func(t *testing.T) {
		w := watched{t, path, make(chan *Config, 100), make(chan error, 100)}
		last := Default()
		if last.Path = path; initial != "" {
			w.save(initial)
			last = must(Load(path))
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Watch(ctx, last, func(c *Config) error {
			if c.Advisory {
				return errors.New("refused by apply")
			}
			w.applied <- c
			return nil
		}, func(err error) { w.reports <- err })
		w.expect(time.Second+time.Millisecond, "", "")
		test(w)
	})
}

func (w watched) do(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w watched) save(text string) { w.do(os.WriteFile(w.path, []byte(text), 0o600)) }

// expect lets d pass, in which just that content is applied and just that is reported.
func (w watched) expect(d time.Duration, applied, report string) (c *Config) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	var gotApplied string
	var reports []string
	for len(w.applied) > 0 {
		c = <-w.applied
		gotApplied += string(c.Source)
	}
	for len(w.reports) > 0 {
		reports = append(reports, (<-w.reports).Error())
	}
	if gotApplied != applied || len(reports) != min(len(report), 1) || !strings.Contains(strings.Join(reports, ""), report) {
		w.Fatalf("applied %q and reported %q; want %q and %q", gotApplied, reports, applied, report)
	}
	return c
}

func TestChangedFileAppliesWithinASecond(t *testing.T) {
	watch(t, firstRule, func(w watched) {
		w.save(edited)
		w.expect(time.Second, edited, "")

		// Some editors move the old file away, then rename the new one into place.
		w.do(os.Rename(w.path, w.path+"~"))
		time.Sleep(pollEvery)
		w.do(os.WriteFile(w.path+".new", []byte(twoRules), 0o600))
		w.do(os.Rename(w.path+".new", w.path))
		w.expect(time.Second, twoRules, "")

		w.save(twoRules)
		w.expect(time.Minute, "", "")
		w.save("rules: []\n")
		w.expect(time.Second, "rules: []\n", "")
	})
}

func TestSwappedSymlinkApplies(t *testing.T) {
	if err := os.Symlink("a", filepath.Join(t.TempDir(), "b")); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	watch(t, firstRule, func(w watched) {
		for name, text := range map[string]string{".1": edited, ".2": twoRules} {
			w.do(os.WriteFile(w.path+name, []byte(text), 0o600))
			w.do(os.Symlink(w.path+name, w.path+".link"))
			w.do(os.Rename(w.path+".link", w.path))
			w.expect(time.Second, text, "")
		}
	})
}

func TestFileThatAppearsLaterApplies(t *testing.T) {
	watch(t, "", func(w watched) {
		w.save("# nothing yet\n")
		w.expect(time.Minute, "", "")
		w.save(firstRule)
		w.expect(time.Second, firstRule, "")
	})
}

func TestBadFileLiftsNoRuleAndIsReportedOnce(t *testing.T) {
	watch(t, twoRules, func(w watched) {
		for text, cause := range map[string]string{
			"": "empty", "# rules:\n": "empty", "rulez: []\n": "decklog.yaml:1: unknown key", "enforce: false\n": "refused by apply",
			strings.TrimSuffix(twoRules, "0\n"): "decklog.yaml:4: the file stops in the middle",
		} {
			w.save(text)
			w.expect(time.Minute, "", cause)
		}
		w.do(os.Remove(w.path))
		w.expect(time.Minute, "", "the last good configuration stays in force")
		w.save(twoRules)
		w.expect(time.Minute, "", "")
		w.save(edited)
		w.expect(time.Second, edited, "")
	})
}

func TestNoHalfSavedFileAppliesDuringAStalledSave(t *testing.T) {
	whole := strings.ReplaceAll("\ufeff# é\n"+twoRules+"  - deny: déjà\n", "\n", "\r\n")
	watch(t, whole, func(w watched) {
		for cut := range len(whole) - len("\r\n") {
			w.save(whole[:cut])
			time.Sleep(shortenedWait)
			synctest.Wait()
			if len(w.applied) > 0 {
				w.Fatalf("applied %q", whole[:cut])
			}
			for len(w.reports) > 0 {
				<-w.reports
			}
		}
	})
}

func TestDroppedLastRuleAppliesAfterAWait(t *testing.T) {
	watch(t, twoRules, func(w watched) {
		w.save(firstRule)
		w.expect(shortenedWait, "", "")
		w.expect(time.Second, firstRule, "")
	})
}

func TestFileThatKeepsChangingWaits(t *testing.T) {
	watch(t, firstRule, func(w watched) {
		text := edited
		for range 20 {
			text += "  - timeout: 3s\n"
			w.save(text)
			w.expect(pollEvery, "", "")
		}
		w.expect(time.Second, text, "")
	})
}

func TestStartupKeysNeedARestart(t *testing.T) {
	watch(t, firstRule, func(w watched) {
		text := "store: other.db\njsonl: a.jsonl\n" + edited
		w.save(text)
		if c := w.expect(time.Minute, text, "store, jsonl needs a restart"); c.Store != "" || c.JSONL != "" {
			w.Errorf("the applied configuration has store %q and jsonl %q", c.Store, c.JSONL)
		}
		w.save(edited)
		w.expect(time.Minute, edited, "")
	})
}
