package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// typed brings the lines of stdin. A read of a terminal cannot be interrupted, so one
// reader lasts as long as the process, and what it gets goes to whoever asks next.
var (
	typed       = make(chan string)
	startTyping sync.Once
)

// readLine waits for a line of stdin.
func (a *app) readLine(ctx context.Context) (string, error) {
	startTyping.Do(func() {
		go func() {
			defer close(typed)
			for lines := bufio.NewScanner(a.stdin); lines.Scan(); {
				typed <- lines.Text()
			}
		}()
	})
	select {
	case line, ok := <-typed:
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// saysYes asks a question on the terminal. An interrupt is a no.
func (a *app) saysYes(ctx context.Context, question string) bool {
	fmt.Fprint(a.stderr, question, " [y/N] ")
	line, err := a.readLine(ctx)
	if err != nil {
		fmt.Fprintln(a.stderr)
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

// isTerminal takes one of the standard streams.
func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// readNamed returns what read makes of a file, or of standard input for "-".
func readNamed[T any](a *app, name string, read func(io.Reader) (T, error)) (value T, err error) {
	in, label := a.stdin, "standard input"
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return value, err
		}
		defer f.Close()
		in, label = f, name
	}
	if value, err = read(in); err != nil {
		err = fmt.Errorf("%s: %w", label, err)
	}
	return value, err
}
