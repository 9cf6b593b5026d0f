package cli

import (
	"archive/zip"
	"context"
	"database/sql"
	"io/fs"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

func init() {
	scriptCommands["audit-append"] = appendAuditEntry
	scriptCommands["audit-tamper"] = tamperWithAuditTrail
	scriptCommands["audit-replace"] = replaceInExport
	scriptCommands["bundle-page"] = printBundlePage
}

// appendAuditEntry is "audit-append WORKSPACE KIND [CALL [ARGUMENTS]]".
func appendAuditEntry(ts *testscript.TestScript, _ bool, args []string) {
	h, err := home.Open(ts.Getenv("DECKLOG_HOME"))
	ts.Check(err)
	key, err := h.Key("")
	ts.Check(err)
	s, err := store.Open(h.Database())
	ts.Check(err)
	defer s.Close()

	e := audit.Event{Kind: audit.Kind(args[1]), Actor: "ops"}
	if len(args) > 2 {
		e.Call, e.Server, e.Tool = args[2], "shop", "refund"
	}
	switch e.Kind {
	case audit.Intent:
		e.Effect, e.Input = call.Destructive, audit.NewKeys(key).Input([]byte(args[3]))
	case audit.Result:
		e.Outcome, e.Error = audit.Unknown, call.Timeout
	}
	ts.Check(storetest.Append(context.Background(), s, args[0], e))
}

// tamperWithAuditTrail is "audit-tamper SQL": it runs SQL with the triggers gone.
func tamperWithAuditTrail(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", home.Home{Dir: ts.Getenv("DECKLOG_HOME")}.Database())
	ts.Check(err)
	defer db.Close()
	_, err = db.Exec(`DROP TRIGGER IF EXISTS audit_entries_no_update; DROP TRIGGER IF EXISTS audit_entries_no_delete; ` + args[0])
	ts.Check(err)
}

// replaceInExport is "audit-replace FROM TO OLD NEW": a copy with one change.
func replaceInExport(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.Replace(ts.ReadFile(args[0]), args[2], args[3], 1)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o600))
}

// printBundlePage is "bundle-page FILE".
func printBundlePage(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := zip.OpenReader(ts.MkAbs(args[0]))
	ts.Check(err)
	defer archive.Close()
	page, err := fs.ReadFile(archive, "README.html")
	ts.Check(err)
	_, err = ts.Stdout().Write(page)
	ts.Check(err)
}
