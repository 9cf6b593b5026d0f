package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

const helperWait = 10 * time.Second

// headersHelper is a shell command that prints a server's headers as a JSON object, as
// Claude Code has them. As upstream.Tokens, it runs again when the server refuses a request.
type headersHelper struct {
	command string
	env     []string
	remote  *upstream.Remote
	fixed   http.Header

	mu    sync.Mutex // guards token, and keeps one run at a time
	token string
}

// run takes the command's headers. Its errors quote none of its output.
func (h *headersHelper) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, helperWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", h.command)
	cmd.Env, cmd.WaitDelay = h.env, time.Second
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // it may leave an agent running
		return fmt.Errorf("the headers helper failed: %w", cmp.Or(ctx.Err(), err))
	}
	var printed map[string]string
	valid, header := json.Unmarshal(out, &printed) == nil, h.fixed.Clone()
	for name, value := range printed {
		valid = valid && wire.IsHeaderName(name) && !strings.ContainsFunc(value, unicode.IsControl)
		header.Set(name, value)
	}
	if !valid {
		return errors.New("the headers helper did not print a JSON object of names and one-line values")
	}
	if token, ok := strings.CutPrefix(header.Get("Authorization"), "Bearer "); ok {
		h.token = token
		header.Del("Authorization")
	}
	h.remote.SetHeader(header)
	return nil
}

func (h *headersHelper) Token(context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.token, nil
}

func (h *headersHelper) Renew(ctx context.Context, d *upstream.Denial) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.token == d.Token && d.Tries == 0 {
		d.Detail = h.run(ctx)
	}
	if h.token == d.Token {
		d.Remedy = "A person must check the credential that this server's headers helper prints."
		return "", d.Unreached
	}
	return h.token, nil
}

func (*headersHelper) Await(context.Context, string) bool { return false }

func (*headersHelper) Prove(string, *url.URL, string, string) string { return "" }
