package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/human"
)

const (
	maxListed    = 64 << 20 // bytes of a file that is read whole
	maxDecisions = 20       // in a report; the page has them all
)

// Trust is what an auditor brings. Either may be absent.
type Trust struct {
	Key        *audit.PublicKey
	Checkpoint []byte
}

// Contents is what a bundle was found to hold.
type Contents struct {
	Period       string `json:"period"`
	First        int64  `json:"first"`
	Key          string `json:"key"`
	Fingerprint  string `json:"fingerprint"`
	OriginProved bool   `json:"origin_proved"`
	Decided      int64  `json:"decided"`
	Decisions    []Step `json:"decisions"`          // the last few
	Confirmed    int64  `json:"confirmed,omitzero"` // the size of the auditor's checkpoint
}

// ErrOutside means that a bundle says nothing for or against a checkpoint.
var ErrOutside = errors.New("ask for a bundle that reaches it, with an earlier --since or a later --until")

// Verify checks a bundle, zipped or unpacked. Whatever is wrong with it is in the report.
func Verify(ctx context.Context, files fs.FS, trust Trust) (report audit.Report, c Contents, err error) {
	report, err = c.verify(ctx, files, trust)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrOutside) {
		report, err = audit.Report{Fault: &audit.Fault{Problem: human.Printable(err.Error())}}, nil
	}
	if !report.OK {
		report.NotProved, c = []string{"anything that this copy says"}, Contents{Key: c.Key, Fingerprint: c.Fingerprint}
	}
	return report, c, err
}

// UnpackedFrom reports whether a file in dir came out of this very bundle, and so cannot vouch for it.
func UnpackedFrom(files, dir fs.FS, name string) bool {
	whole := func(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxListed)) }
	same := func(name string) bool {
		inside, insideErr := read(files, name, whole)
		if insideErr != nil {
			return false
		}
		beside, err := read(dir, name, whole)
		return err == nil && bytes.Equal(inside, beside)
	}
	return same(manifestFile) && same(name)
}

func (c *Contents) verify(ctx context.Context, files fs.FS, trust Trust) (report audit.Report, err error) {
	public, err := read(files, keyFile, audit.ReadPublicKey)
	if err != nil {
		return report, err
	}
	c.Key, c.Fingerprint = public.String(), public.Fingerprint()
	m, err := read(files, manifestFile, func(r io.Reader) (Manifest, error) { return readManifest(r, public) })
	if err != nil {
		return report, err
	}
	c.Period, c.First = m.Covers(), m.Before.Head.Size+1
	keys, err := c.trusted(m, public, trust.Key)
	if err != nil {
		return report, err
	}
	if err := checkFiles(files, m); err != nil {
		return report, err
	}
	against, err := readCheckpoints(files, m, public)
	if err != nil {
		return report, err
	}
	end := against[0].Size
	if trust.Checkpoint != nil {
		brought, err := audit.ReadCheckpoint(bytes.NewReader(trust.Checkpoint), keys...)
		switch {
		case err != nil:
			return report, err
		case brought.Size > m.ChainSize:
			return report, fmt.Errorf("the trail had %d entries when the bundle was made at %s, and your checkpoint signed %d: unless that is newer, the trail was cut short or rolled back", m.ChainSize, moment(m.Made), brought.Size)
		case brought.Size < m.Before.Head.Size || brought.Size > end:
			return report, fmt.Errorf("the checkpoint ends at entry %d, and the bundle holds entries %d to %d: %w", brought.Size, c.First, end, ErrOutside)
		}
		against, c.Confirmed = append(against, brought), brought.Size
	}
	who, err := read(files, actorsFile, readActors)
	if err != nil {
		return report, err
	}
	report, err = read(files, entriesFile, func(r io.Reader) (audit.Report, error) {
		return audit.VerifySpan(ctx, r, m.Workspace, m.Before, func(e *audit.Entry) { c.note(who, e) }, against...)
	})
	if err == nil && report.OK && report.Entries != end {
		return report, fmt.Errorf("the entries after %d are not signed", end)
	}
	report.NotProved = c.gaps()
	return report, err
}

// trusted returns the keys that may have signed a checkpoint that the auditor brings.
func (c *Contents) trusted(m Manifest, public audit.PublicKey, brought *audit.PublicKey) ([]audit.PublicKey, error) {
	keys := public.Predecessors(m.KeyChanges)
	c.OriginProved = brought != nil
	if brought != nil && !slices.ContainsFunc(keys, func(k audit.PublicKey) bool { return k.String() == brought.String() }) {
		return nil, fmt.Errorf("the bundle was not signed by your key (%s), nor by one that it handed over to", brought.Fingerprint())
	}
	return keys, nil
}

func (c *Contents) note(who actors, e *audit.Entry) {
	if e.Kind == audit.Approved || e.Kind == audit.Denied {
		c.Decided++
		c.Decisions = append(c.Decisions[max(len(c.Decisions)-maxDecisions+1, 0):], who.step(e))
	}
}

func (c *Contents) gaps() (gaps []string) {
	if !c.OriginProved {
		gaps = append(gaps, "who made the bundle: its origin is unproved without --pubkey, since anyone can sign with a key of their own")
	}
	rewritten := "that a holder of the key rewrote nothing: that takes a checkpoint that you were given at the time"
	if c.Confirmed > 0 {
		rewritten = fmt.Sprintf("that a holder of the key rewrote nothing after entry %d: that takes a later checkpoint", c.Confirmed)
	}
	return append(gaps, rewritten,
		"that the refused calls are all there: they come from the call log, which is not chained",
		"that every change passed through decklog")
}

func read[T any](files fs.FS, name string, parse func(io.Reader) (T, error)) (value T, err error) {
	f, err := files.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return value, fmt.Errorf("%s is missing", name)
	}
	if err == nil {
		defer f.Close()
		value, err = parse(f)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return value, err
}

func readManifest(r io.Reader, public audit.PublicKey) (m Manifest, err error) {
	signed, err := io.ReadAll(io.LimitReader(r, maxListed))
	if err != nil {
		return m, err
	}
	text, err := public.Open(signed)
	if err != nil {
		return m, err
	}
	text, known := strings.CutPrefix(text, heading)
	if !known || json.Unmarshal([]byte(text), &m) != nil {
		return m, errors.New("it is not a bundle's manifest that this version can read")
	}
	return m, nil
}

// checkFiles lets pass only what a file manager leaves in a folder, such as .DS_Store.
func checkFiles(files fs.FS, m Manifest) error {
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		sum := sha256.New()
		if _, err := read(files, name, func(r io.Reader) (int64, error) { return io.Copy(sum, r) }); err != nil {
			return err
		}
		if fmt.Sprintf("%x", sum.Sum(nil)) != m.Files[name] {
			return fmt.Errorf("%s was changed after the bundle was signed", name)
		}
	}
	return fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && m.Files[name] == "" && name != manifestFile && !strings.HasPrefix(path.Base(name), ".") {
			return fmt.Errorf("%s was added after the bundle was signed", name)
		}
		return err
	})
}

// readCheckpoints returns that of the bundle's end first.
func readCheckpoints(files fs.FS, m Manifest, public audit.PublicKey) (all []*audit.Checkpoint, err error) {
	earlier := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Files)), func(name string) bool { return !strings.HasPrefix(name, checkpointsDir) })
	for _, name := range append([]string{checkpointFile}, earlier...) {
		c, err := read(files, name, public.ReadCheckpoint)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}
