package engine

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

// NewLog returns a logger for a person's terminal. Each record is one masked
// line that names decklog, since the server's own output shares the stream.
func NewLog(w io.Writer) *slog.Logger { return slog.New(&lineHandler{w: w, mu: new(sync.Mutex)}) }

type lineHandler struct {
	mu    *sync.Mutex // guards w
	w     io.Writer
	attrs []slog.Attr
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h *lineHandler) Handle(_ context.Context, r slog.Record) error {
	var details []string
	add := func(a slog.Attr) bool {
		details = append(details, a.Key+": "+a.Value.String())
		return true
	}
	for _, a := range h.attrs {
		add(a)
	}
	r.Attrs(add)
	line := r.Message
	if details != nil {
		line += " (" + strings.Join(details, ", ") + ")"
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := io.WriteString(h.w, "decklog: "+human.Printable(redact.Text(line))+"\n")
	return err
}

func (h *lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &lineHandler{mu: h.mu, w: h.w, attrs: slices.Concat(h.attrs, attrs)}
}

func (h *lineHandler) WithGroup(string) slog.Handler { return h }
