package cli

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/oauth"
	"github.com/decklog/decklog/internal/wire"
)

// remote reads --url and its headers, and returns no address if the server is a
// command. Its errors quote neither, since both may hold secrets.
func (f runFlags) remote(argv []string) (*url.URL, http.Header, error) {
	if f.urlVariable != "" {
		f.url = "${" + f.urlVariable + "}"
	}
	switch {
	case f.url == "" && len(argv) == 0:
		return nil, nil, usageErrorf("name the server's command, as in: decklog run -- npx -y some-server, or give its --url")
	case f.url != "" && len(argv) > 0:
		return nil, nil, usageErrorf("give either --url or a command, and put quotes around each --header")
	case f.url == "" && len(f.headers)+len(f.headerVariables)+len(f.helperVariable) > 0:
		return nil, nil, usageErrorf("--header goes with --url")
	case f.url == "":
		return nil, nil, nil
	}
	text, err := config.Expand(f.url)
	if err != nil {
		return nil, nil, usageErrorf("--url: %w", err)
	}
	address, err := human.ParseURL(strings.TrimSpace(text))
	if err != nil {
		return nil, nil, usageErrorf("--url: %w", err)
	}
	header := http.Header{}
	for i, flag := range f.headers {
		line, err := config.Expand(flag)
		if err != nil {
			return nil, nil, usageErrorf("--header number %d: %w", i+1, err)
		}
		name, value, found := strings.Cut(strings.TrimSpace(line), ":")
		if !found || !wire.IsHeaderName(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, nil, usageErrorf("--header number %d: expected 'Name: value' on one line", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	// Clients expand ${VAR} in args themselves, which would put the value on the command line.
	for i, flag := range f.headerVariables {
		name, variable, _ := strings.Cut(flag, "=")
		variable, optional := strings.CutSuffix(variable, "?")
		value, set := os.LookupEnv(variable)
		if optional && strings.TrimSpace(value) == "" {
			continue
		}
		if value = strings.TrimSpace(value); !set || !wire.IsHeaderName(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, nil, usageErrorf("--header-env number %d: expected NAME=VARIABLE, with the variable set to one line", i+1)
		}
		header.Add(name, value)
	}
	return address, header, nil
}

func (a *app) runRemote(ctx context.Context, e *engine.Engine, door *stdio.Stdio, flags runFlags, address *url.URL, header http.Header) error {
	remote := upstream.NewRemote(address, header, e.Guard.Log)
	defer remote.Close()
	door.Server.Fallback, door.Server.Origin = redact.Label(address.Hostname()), address.String()
	grants := oauth.NewGrants(e.Store, e.Key, e.Guard.Log)
	defer grants.Close()
	options := upstream.RemoteOptions{Tokens: a.tokens(grants, address)}
	if flags.helperVariable != "" {
		helper := &headersHelper{command: os.Getenv(flags.helperVariable), remote: remote, fixed: header, env: append(
			e.Guard.Settings().Config.ServerEnviron(), "CLAUDE_CODE_MCP_SERVER_NAME="+flags.name, "CLAUDE_CODE_MCP_SERVER_URL="+address.String())}
		if err := helper.run(ctx); err != nil {
			return err
		}
		options.Tokens = helper
	}
	door.Dial = func(to upstream.Receiver) upstream.Conn { return remote.Dial(to, options) }
	door.Run(ctx)
	return nil
}
