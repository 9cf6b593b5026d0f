package bundle

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

//go:embed page.html
var pageText string

// page is what README.html shows. The writing of the other files fills it in.
type page struct {
	*Bundle
	First, Last        int64
	Actors             actors
	Policies           []policy
	Breaks             []audit.Entry
	Restores, Erasures []Step // of the period
	Refusals           bool
	Refused            int64
	OldestRow          time.Time
	Steps              func(yield func(Step) bool)
}

type policy struct {
	audit.Entry
	File string // empty if the store lacks the text
}

// writer stops at its first error.
type writer struct {
	page
	ctx context.Context
	zip *zip.Writer
	err error

	names map[string][]store.FormerName // of each person, ending with the present one
}

// Write holds in memory the actors, policies, restores and erasures, but no other entry and no row.
func (b *Bundle) Write(ctx context.Context, to io.Writer) error {
	w := &writer{ctx: ctx, zip: zip.NewWriter(to), names: map[string][]store.FormerName{}, page: page{
		Bundle: b, First: b.Before.Head.Size + 1, Last: b.span.End.Head.Size, Actors: actors{}, Breaks: b.breaks, Refusals: b.request.Refusals,
	}}
	w.text(keyFile, b.Public.String()+"\n")
	w.text(checkpointFile, b.span.End.Note)
	w.earlierCheckpoints()
	w.file(entriesFile, w.entries)
	w.file(actorsFile, w.actors)
	w.policyTexts()
	if w.Refusals {
		w.file(refusedFile, w.refused)
	}
	w.file(pageFile, w.explain)
	w.file(manifestFile, w.manifest)
	if w.err != nil {
		return w.err
	}
	return w.zip.Close()
}

func (w *writer) file(name string, write func(io.Writer) error) {
	if w.err != nil {
		return
	}
	out, err := w.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: w.Made})
	sum := sha256.New()
	if err == nil {
		err = write(io.MultiWriter(out, sum))
	}
	if err != nil {
		w.err = fmt.Errorf("write %s: %w", name, err)
	}
	w.Files[name] = fmt.Sprintf("%x", sum.Sum(nil))
}

func (w *writer) text(name, text string) {
	w.file(name, func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return err
	})
}

// earlierCheckpoints leaves out those of an earlier key, and those that a break may have outdated.
func (w *writer) earlierCheckpoints() {
	var since time.Time
	if len(w.breaks) > 0 {
		since = w.breaks[len(w.breaks)-1].Time
	}
	daily, err := w.request.Store.DailyCheckpoints(w.ctx, w.Workspace, since, w.First, w.Last)
	if w.err == nil {
		w.err = err
	}
	for _, c := range daily {
		name := fmt.Sprintf("%s%s.txt", checkpointsDir, c.Signed.UTC().Format(time.DateOnly))
		if _, err := w.Public.ReadCheckpoint(strings.NewReader(c.Note)); err == nil {
			w.text(name, c.Note)
		}
	}
}

func (w *writer) eachEntry(do func(line []byte, e *audit.Entry) error) error {
	if w.Entries() == 0 {
		return nil
	}
	for r, err := range w.request.Store.Entries(w.ctx, w.Workspace, audit.Query{From: w.First, Limit: int(w.Entries())}) {
		var e audit.Entry
		if err == nil {
			e, err = r.Entry()
		}
		if err == nil {
			err = do(r.Line, &e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) entries(out io.Writer) error {
	return w.eachEntry(func(line []byte, e *audit.Entry) error {
		if keyed := w.keys[e.Actor]; keyed != nil {
			w.Actors[e.Actor] = keyed
		} else if err := w.notePerson(e); err != nil {
			return err
		}
		switch e.Kind {
		case audit.Restored:
			w.Restores = append(w.Restores, w.Actors.step(e))
		case audit.Erased:
			w.Erasures = append(w.Erasures, w.Actors.step(e))
		}
		_, err := out.Write(append(line, '\n'))
		return err
	})
}

// policyTexts takes those noted in the period, and the last before it for each configuration file.
func (w *writer) policyTexts() {
	covered := map[string]bool{}
	for _, e := range slices.Backward(w.policies) {
		if e.Index > w.Last || covered[e.Subject] || w.err != nil {
			continue
		}
		covered[e.Subject] = e.Index < w.First
		p := policy{Entry: e}
		var text string
		if text, w.err = w.request.Store.PolicyText(w.ctx, e.PolicyText); text != "" {
			p.File = fmt.Sprintf("policies/entry-%d.yaml", e.Index)
			w.text(p.File, text)
		}
		w.Policies = append(w.Policies, p)
	}
	slices.Reverse(w.Policies)
}

func (w *writer) refused(out io.Writer) error {
	s := w.request.Store
	oldest, err := s.Calls(w.ctx, calllog.Filter{Workspace: w.Workspace}, store.Page{OldestFirst: true, Limit: 1})
	if err != nil || len(oldest) == 0 {
		return err
	}
	w.OldestRow = oldest[0].Time
	for row, err := range s.EachCall(w.ctx, calllog.Filter{Workspace: w.Workspace, Since: w.Since, Until: w.Until, Failed: true}, store.Page{OldestFirst: true}) {
		if err == nil && row.Error.Blame() == call.OnGuard {
			w.Refused++
			_, err = out.Write(append(row.AppendJSON(nil, false), '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) explain(out io.Writer) error {
	t, err := template.New("").Funcs(template.FuncMap{"moment": moment}).Parse(pageText)
	if err != nil {
		return err
	}
	var readErr error
	w.Steps = func(yield func(Step) bool) {
		readErr = w.eachEntry(func(_ []byte, e *audit.Entry) error {
			if (e.Approval != "" || e.Kind == audit.Approved) && !yield(w.Actors.step(e)) {
				return io.ErrShortWrite
			}
			return nil
		})
	}
	if err := t.Execute(out, w.page); err != nil {
		return err
	}
	return readErr
}

func (w *writer) manifest(out io.Writer) error {
	text, err := json.Marshal(w.Manifest, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	signed, err := audit.Sign(w.request.Key, w.Workspace, heading+string(text)+"\n")
	if err == nil {
		_, err = out.Write(signed)
	}
	return err
}
