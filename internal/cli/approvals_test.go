package cli

import (
	"context"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/store"
)

func init() {
	scriptCommands["propose"] = proposeCall
	scriptCommands["sign-on"] = signOn
	scriptCommands["see-tool"] = seeTool
}

// openScriptHome opens the store and the key that a script's commands use.
func openScriptHome(ts *testscript.TestScript) (*store.Store, home.Key) {
	h, err := home.Open(ts.Getenv("DECKLOG_HOME"))
	ts.Check(err)
	key, err := h.Key("")
	ts.Check(err)
	s, err := store.Open(h.Database())
	ts.Check(err)
	return s, key
}

// proposeCall is "propose VAR EXPIRES FILE": it opens an approval for the
// arguments in FILE, and puts its id in the variable.
func proposeCall(ts *testscript.TestScript, _ bool, args []string) {
	s, key := openScriptHome(ts)
	defer s.Close()
	expires, err := human.ParseDuration(args[1])
	ts.Check(err)
	arguments, err := os.ReadFile(ts.MkAbs(args[2]))
	ts.Check(err)
	a, err := approval.NewDesk(s, key).Propose(context.Background(), approval.Proposal{
		Workspace: "default", Server: "shop", Caller: "ana", Tool: "refund", Effect: call.Destructive,
		Arguments: arguments, Expires: expires,
	})
	ts.Check(err)
	ts.Setenv(args[0], a.ID)
}

// signOn is "sign-on SUBJECT NAME".
func signOn(ts *testscript.TestScript, _ bool, args []string) {
	s, _ := openScriptHome(ts)
	defer s.Close()
	ts.Check(s.NoteUses(context.Background(), []store.Use{{Workspace: "default", ID: args[0], ByToken: true, Name: args[1]}}))
}

// seeTool is "see-tool SERVER TOOL HASH EFFECT".
func seeTool(ts *testscript.TestScript, _ bool, args []string) {
	s, _ := openScriptHome(ts)
	defer s.Close()
	_, err := s.SeeTools(context.Background(), "default", args[0], []admission.Definition{
		{Name: args[1], Hash: audit.Digest(args[2]), Effect: call.Effect(args[3])},
	})
	ts.Check(err)
}
