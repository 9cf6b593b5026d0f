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
	// A private key with no full line in so many was only mentioned, or cut short.
	keyGap = 100
)

// These find the Base64 in a line of a private key, wherever a logger has put it.
// The last line may be short, so the second is for one that follows a full line.
var (
	fullKeyLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{60,}=*`) })
	anyKeyLine  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[A-Za-z0-9+/]{32,}=*|(?m)[A-Za-z0-9+/]+=+\r?$|^[A-Za-z0-9+/]+\r?$`)
	})
)

// maskedLines passes on a server's stderr without its secrets. It never fails: a
// server must not die because nobody reads our stderr.
type maskedLines struct {
	out io.Writer

	mu      sync.Mutex     // guards the rest
	line    []byte         // the unfinished one
	number  int            // of that line
	shown   []byte         // as much of it as has been passed on, masked
	waiting bool           // for its promptWait
	key     *regexp.Regexp // what to mask of a private key that has begun,
	keyEnd  int            // before the line of this number
}

func (m *maskedLines) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var out []byte
	for part := range bytes.Lines(p) {
		m.line = append(m.line, part...)
		if part[len(part)-1] == '\n' {
			out = append(out, m.news(m.masked())...)
			m.followKey()
			m.line, m.number, m.shown, m.waiting = m.line[:0], m.number+1, nil, false
		} else if len(m.line) > maxLine {
			out = append(out, m.cut()...)
		}
	}
	m.write(out)
	if len(m.line) > 0 && !m.waiting {
		m.waiting = true
		number := m.number
		time.AfterFunc(promptWait, func() { m.show(number) })
	}
	return len(p), nil
}

// followKey notes what a finished line says about those after it.
func (m *maskedLines) followKey() {
	switch begin, end := bytes.LastIndex(m.line, []byte("-----BEGIN")), bytes.LastIndex(m.line, []byte("-----END")); {
	case begin > end && bytes.Contains(m.line[begin:], []byte("PRIVATE KEY")):
		m.key, m.keyEnd = fullKeyLine(), m.number+1+keyGap
	case end > begin:
		m.keyEnd = 0
	case m.number >= m.keyEnd:
	case fullKeyLine().Match(m.line):
		m.key, m.keyEnd = anyKeyLine(), m.number+1+keyGap
	case len(bytes.TrimSpace(m.line)) > 0:
		m.key = fullKeyLine()
	}
}

// flush shows what is left after the last Write.
func (m *maskedLines) flush() { m.show(m.number) }

// show passes on a line if it is still unfinished. It keeps it, since what follows may be the value of a key in it.
func (m *maskedLines) show(number int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if number == m.number {
		m.waiting = false
		m.write(m.news(m.masked()))
	}
}

func (m *maskedLines) write(out []byte) {
	if len(out) > 0 {
		_, _ = m.out.Write(out)
	}
}

func (m *maskedLines) masked() []byte {
	if m.number < m.keyEnd {
		return redact.Line(m.key.ReplaceAll(m.line, []byte("[secret]")))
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
