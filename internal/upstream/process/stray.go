package process

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

// maxStray is the longest line of a server's stray output that is shown.
const maxStray = 16 << 10

// ShowStray moves to stderr, masked, what a server printed on stdout by mistake.
func ShowStray(stderr io.Writer, log *slog.Logger, line []byte) {
	line = bytes.TrimSuffix(line, []byte("\r"))
	if len(line) > maxStray {
		log.Warn("the server printed a long line on stdout that is not protocol", "bytes", len(line))
		return
	}
	text := redact.Text(string(line))
	if first := line[0]; first == '{' || first == '[' {
		if body, _, err := redact.Value(line, redact.Rules{}); err == nil {
			text = string(body.JSON())
		}
	}
	fmt.Fprintln(stderr, human.Printable(text))
}
