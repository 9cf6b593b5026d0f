package process

import (
	"bytes"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/record/redact"
)

const (
	// An unfinished line, such as a prompt, waits this long for the rest of a secret.
	promptWait = 50 * time.Millisecond
	// A longer line is passed on in pieces, each less its end, which may be half of a secret.
	maxLine, lineEnd = 64 << 10, 4 << 10
)

// keyLine finds the Base64 in a line of a private key, wherever a logger has put it.
var keyLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{32,}=*|[A-Za-z0-9+/]+=+(?m:\r?$)`) })

// maskedLines passes on a server's stderr without its secrets. It never fails: a
// server must not die because nobody reads our stderr.
type maskedLines struct {
	out io.Writer

	mu      sync.Mutex // guards the rest
	line    []byte     // the unfinished one
	shown   []byte     // as much of it as has been passed on, masked
	inKey   bool       // a private key has begun, and not ended
	waiting bool       // for promptWait
}

func (m *maskedLines) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var out []byte
	for part := range bytes.Lines(p) {
		m.line = append(m.line, part...)
		if part[len(part)-1] == '\n' {
			out = append(out, m.news(m.masked())...)
			if bytes.Contains(m.line, []byte("PRIVATE KEY")) {
				m.inKey = bytes.LastIndex(m.line, []byte("-----BEGIN")) > bytes.LastIndex(m.line, []byte("-----END"))
			}
			m.line, m.shown = m.line[:0], nil
		} else if len(m.line) > maxLine {
			out = append(out, m.cut()...)
		}
	}
	m.write(out)
	if len(m.line) > 0 && !m.waiting {
		m.waiting = true
		time.AfterFunc(promptWait, m.flush)
	}
	return len(p), nil
}

// flush shows the unfinished line. It keeps it, since what follows may be the value of a key in it.
func (m *maskedLines) flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = false
	m.write(m.news(m.masked()))
}

func (m *maskedLines) write(out []byte) {
	if len(out) > 0 {
		_, _ = m.out.Write(out)
	}
}

func (m *maskedLines) masked() []byte {
	if m.inKey {
		return redact.Line(keyLine().ReplaceAll(m.line, []byte("[secret]")))
	}
	return redact.Line(m.line)
}

// news returns what a masked line has beyond what has been shown of it.
func (m *maskedLines) news(masked []byte) []byte {
	same := 0
	for same < min(len(masked), len(m.shown)) && masked[same] == m.shown[same] {
		same++
	}
	m.shown = append(m.shown[:0], masked...)
	return masked[same:]
}

// cut returns the news of a long line, and keeps its end unless that would split a secret.
func (m *maskedLines) cut() []byte {
	masked, end := m.masked(), bytes.Clone(m.line[len(m.line)-lineEnd:])
	head, apart := bytes.CutSuffix(masked, redact.Line(end))
	if !apart || len(head) < len(m.shown) {
		head, end = masked, nil
	}
	news := m.news(head)
	m.line, m.shown = end, nil
	return news
}
