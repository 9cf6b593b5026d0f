package web

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/console/bundle"
	"github.com/decklog/decklog/internal/record/calllog"
)

func explainUnsigned(err error) error {
	if fault, ok := errors.AsType[*audit.Fault](err); ok {
		return &problem{http.StatusConflict, "A broken chain is never signed", "Verifying found that " + fault.Problem + ". The entries can still be downloaded."}
	}
	return err
}

func downloadCheckpoint(v *visit) error {
	checkpoint, err := scan(v, func() ([]byte, error) { return v.engine.Store.Checkpoint(v.ctx, v.trail()) })
	if err != nil {
		return explainUnsigned(err)
	}
	return v.downloadText(string(checkpoint))
}

func downloadPublicKey(v *visit) error {
	public, err := audit.PublicKeyOf(v.engine.Key, v.Who.Workspace)
	if err != nil {
		return err
	}
	return v.downloadText(public.String() + "\n")
}

func downloadEntries(v *visit) error {
	return v.download("application/jsonl", func(w io.Writer) error { return v.trail().Export(v.ctx, w) })
}

func downloadBundle(v *visit) error {
	period := url.Values{}
	for _, name := range []string{"since", "until"} {
		if value := strings.TrimSpace(v.query(name)); value != "" {
			period.Set(name, value)
		}
	}
	f, err := calllog.ParseFilter(period, v.Now)
	if err != nil {
		return &problem{http.StatusBadRequest, "There is no such period", err.Error()}
	}
	b, err := scan(v, func() (*bundle.Bundle, error) {
		return bundle.Prepare(v.ctx, bundle.Request{
			Store: v.engine.Store, Trail: v.trail(), Key: v.engine.Key, Period: bundle.Period{Since: f.Since, Until: f.Until}, Refusals: v.SeesCalls(),
		})
	})
	if err != nil {
		return explainUnsigned(err)
	}
	return v.download("application/zip", func(w io.Writer) error { return b.Write(v.ctx, w) })
}

func (v *visit) downloadText(text string) error {
	return v.download("text/plain; charset=utf-8", func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// download cuts the connection on a failure, so that part of a file does not pass for all of it.
func (v *visit) download(mediaType string, write func(io.Writer) error) error {
	v.w.Header().Set("Content-Type", mediaType)
	v.w.Header().Set("Content-Disposition", "attachment")
	if err := write(patientWriter{v}); err != nil {
		if v.ctx.Err() == nil {
			v.engine.Guard.Log.Warn("a download from the dashboard failed", "error", err)
		}
		panic(http.ErrAbortHandler)
	}
	return nil
}

// patientWriter gives the browser its time anew for each piece.
type patientWriter struct{ *visit }

func (w patientWriter) Write(piece []byte) (int, error) {
	w.write(piece)
	return len(piece), w.ctx.Err()
}
