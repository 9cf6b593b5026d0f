package cli

import (
	"context"
	"os"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

func init() { scriptCommands["expand"], scriptCommands["key-call"] = expandFile, storeKeyCall }

// expandFile is "expand FILE": it replaces the variables in the file.
func expandFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// storeKeyCall is "key-call NAME": it stores a call of the tool "keyed" by the key with that name.
func storeKeyCall(ts *testscript.TestScript, _ bool, args []string) {
	s, err := store.Open(home.Home{Dir: ts.Getenv("DECKLOG_HOME")}.Database())
	ts.Check(err)
	defer s.Close()
	keys, err := s.Keys(context.Background(), "default")
	ts.Check(err)
	row := callAged(0, "keyed")
	row.KeyID = keys[slices.IndexFunc(keys, func(k store.Key) bool { return k.Name == args[0] })].ID
	ts.Check(s.InsertCalls(context.Background(), "default", []*calllog.Row{row}))
}
