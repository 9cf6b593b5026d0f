package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the configuration and say what it puts in force",
		Long: `Check reads FILE, or the configuration that the other commands would use, and
compiles its conditions. It creates nothing and connects to nothing.

The exit status is 0 for a good file, and 2 for a bad one, whose first fault is
given with its line.`,
		Example: `  decklog check
  decklog check next.yaml --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				a.configFile = args[0]
			}
			account, err := a.checkConfig()
			if fault, ok := errors.AsType[*config.Error](err); ok {
				if a.asJSON {
					err = errors.Join(err, printJSON(a.stdout, configFault{File: fault.File, Line: fault.Line, Error: fault.Msg}))
				}
				return usageErrorf("%w", err)
			}
			if err != nil {
				return err
			}
			err = a.withAnyStore(func(s *store.Store) error {
				a.mentionStranded(s)
				return nil
			})
			if err != nil { // it may be meant for another machine, which has the files that it names
				a.notef("decklog would not start here: %v", err)
			}
			if a.asJSON {
				return printJSON(a.stdout, account)
			}
			return account.print(a.stdout)
		},
	}
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print one JSON object")
	return cmd
}

type configFault struct {
	OK    bool   `json:"ok"`
	File  string `json:"file"`
	Line  int    `json:"line,omitzero"`
	Error string `json:"error"`
}

// configAccount is what a configuration puts in force. It leaves out whatever
// could hold a secret: URLs, commands, headers and the values of variables in rules.
type configAccount struct {
	OK               bool                 `json:"ok"`
	File             string               `json:"file"`
	Exists           bool                 `json:"exists"`
	Store            string               `json:"store"`
	KeyFile          string               `json:"key_file,omitempty"`
	JSONL            string               `json:"jsonl,omitempty"`
	Retention        string               `json:"retention,omitempty"`
	MaxSize          string               `json:"max_size,omitempty"`
	Archive          string               `json:"archive,omitempty"`
	Notify           string               `json:"notify"`
	InvalidArguments string               `json:"invalid_arguments"`
	UnknownTools     string               `json:"unknown_tools"`
	ChangedTools     string               `json:"changed_tools"`
	Enforce          bool                 `json:"enforce"`
	Tools            []string             `json:"tools"`
	Rules            []policy.Description `json:"rules"`
}

func (a *app) checkConfig() (*configAccount, error) {
	cfg, rules, err := a.loadPolicyToEnforce()
	if err != nil {
		return nil, err
	}
	c := &configAccount{
		OK: true, File: cfg.Path, Exists: cfg.Source != nil,
		Store: cfg.Store, KeyFile: cfg.KeyFile, JSONL: cfg.JSONL,
		Notify: cfg.Notify.String(), InvalidArguments: cfg.InvalidArguments.String(),
		UnknownTools: "refuse", ChangedTools: "warn",
		Enforce: !cfg.Advisory, Rules: rules.AllRules(),
	}
	if cfg.OnPostgreSQL() {
		c.Store = "PostgreSQL"
	} else if c.Store == "" {
		c.Store = a.home.Database()
	}
	if cfg.ForwardUnknownTools {
		c.UnknownTools = "forward"
	}
	if cfg.RefuseChangedTools {
		c.ChangedTools = "refuse"
	}
	c.Retention = retentionSetting(cfg.Retention.Age, human.Duration, "forever")
	c.MaxSize = retentionSetting(cfg.Retention.MaxSize, human.Bytes, "none")
	c.Archive = retentionSetting(cfg.Retention.Archive, strings.Clone, "none")
	for _, note := range rules.Advice(cfg, logtools.Name) {
		a.notef("%s", note)
	}
	for _, t := range cfg.Tools {
		c.Tools = append(c.Tools, t.Pattern.String())
	}
	return c, nil
}

// retentionSetting is empty where the file is silent.
func retentionSetting[T comparable](setting *T, show func(T) string, off string) string {
	var zero T
	switch {
	case setting == nil:
		return ""
	case *setting == zero:
		return off
	}
	return show(*setting)
}

func (c *configAccount) print(w io.Writer) error {
	headline := "%s is valid.\n\n"
	if !c.Exists {
		headline = "There is no %s, so the defaults hold.\n\n"
	}
	fmt.Fprintf(w, headline, human.Printable(c.File))
	err := printFields(w,
		field{"store", c.Store},
		field{"key_file", c.KeyFile},
		field{"jsonl", c.JSONL},
		field{"retention", cmp.Or(c.Retention, "as last set in the store, or 30d")},
		field{"max_size", c.MaxSize},
		field{"archive", c.Archive},
		field{"notify", c.Notify},
		field{"invalid_arguments", c.InvalidArguments},
		field{"unknown_tools", c.UnknownTools},
		field{"changed_tools", c.ChangedTools},
		field{"enforce", fmt.Sprint(c.Enforce)},
		field{"timeout", human.Duration(policy.DefaultTimeout) + " unless a rule sets one"},
		field{"tools", strings.Join(c.Tools, ", ")},
	)
	if err != nil {
		return err
	}
	fmt.Fprintln(w)
	t := newTable(w, "RULE", "COVERS", "DOES")
	for _, r := range c.Rules {
		if !r.Enforced {
			r.Does += " (not enforced)"
		}
		t.row(r.Rule, r.Covers, r.Does)
	}
	return t.flush()
}
