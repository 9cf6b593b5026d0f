package dashboard

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

// auditPages signs in as an auditor and breaks the trail, so it comes last.
func auditPages(s site) {
	key := rig.Lines[struct{ Secret string }](s, s.home.Run("keys", "create", "auditor", "--scope", "admin,logs", "--json"))[0].Secret
	s.follow(".signout button")
	s.load(chromedp.SendKeys(chromedp.CSS("#key"), key+"\r"))
	call := s.store(1, calllog.Row{Tool: "refund"})[0].ID
	approved := s.append(1, audit.Event{Kind: audit.Approved, Call: call, Tool: "refund", Actor: "ada", Approval: "01APPROVAL", Rule: "big refunds"})
	row := fmt.Sprintf("#entry-%d", approved)
	kept := s.home.Path("kept.txt")
	must(s.T, os.WriteFile(kept, []byte("\ufeff"+strings.ReplaceAll(string(s.home.Run("audit", "checkpoint")), "\n", "\r\n")), 0o600))

	s.run("it explains itself, and rows say enough", func(s site) {
		s.visit("/audit")
		s.shows("A checkpoint is a signed statement", "verified", "keeps outside the database")
		s.has(row+" .under", "rule big refunds", "call "+call, "approval 01APPROVAL")
		if when := s.texts(row + " .when")[0]; !strings.Contains(when, strconv.Itoa(time.Now().Year())) {
			s.Errorf("the time is %q", when)
		}
	})
	s.run("a phone shows who acted", func(s site) {
		s.do(chromedp.EmulateViewport(360, 740))
		defer s.do(chromedp.EmulateViewport(1280, 900))
		s.has(row+" .who", "ada")
		if evaluate[bool](s.browser, `document.documentElement.scrollWidth > innerWidth`) {
			s.Error("the page is wider than a phone")
		}
	})
	s.run("what it offers verifies elsewhere", func(s site) {
		public := s.download(`document.querySelector('[href$=".pub"]').href`, "audit.pub")
		checkpoint := s.download(`document.querySelector('[href$=".txt"]').href`, "checkpoint.txt")
		entries := s.download(`document.querySelector('[href$=".jsonl"]').href`, "audit.jsonl")
		bundle := s.download(`(f => f.action + "?" + new URLSearchParams(new FormData(f)))(document.querySelector("[name=since]").form)`, "audit.zip")
		elsewhere := rig.NewHome(s, "")
		elsewhere.Run("audit", "verify", entries, "--checkpoint", checkpoint, "--pubkey", public)
		said := string(elsewhere.Run("audit", "verify", bundle, "--checkpoint", kept))
		if !strings.Contains(said, "ada approved call "+call) || !strings.Contains(said, s.texts("#fingerprint")[0]) {
			s.Error(said)
		}
	})
	s.run("it checks a checkpoint, and the verdict survives paging", func(s site) {
		s.append(5001, audit.Event{Kind: audit.Resumed})
		s.visit("/audit")
		s.follow(`a.notice[href*=verify]`)
		s.follow(`[rel=next]`)
		s.shows("link up in an unbroken chain")

		s.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{kept}))
		s.follow("#check")
		s.follow(`[rel=next]`)
		s.shows("verified", "Your checkpoint confirms the trail")

		forged := strings.Replace(string(accesstest.Must(os.ReadFile(kept))(s)), "default\r\n", "default\r\n1", 1)
		evaluate[string](s.browser, fmt.Sprintf(`document.querySelector("[name=text]").value = %q`, forged))
		s.follow("#check")
		s.shows("Nothing was verified", "changed after it was signed")
	})
	s.run("a garbled entry is linked, marked and said everywhere", func(s site) {
		s.tamper(fmt.Sprintf(`UPDATE audit_entries SET entry = 'x' WHERE idx = %d`, approved))
		s.visit("/audit", "verify", "1")
		s.follow("#fault")
		s.has(".faulty:target .how", "unreadable broken here")
		s.visit("/calls/" + call)
		s.shows("unreadable", "The audit trail lost or changed entries")
		s.visit("/audit/bundle.zip")
		s.shows("A broken chain is never signed")
	})
	s.run("a missing entry has a row", func(s site) {
		s.tamper(fmt.Sprintf(`DELETE FROM audit_entries WHERE idx = %d`, approved))
		s.visit("/audit", "verify", "1")
		s.follow("#fault")
		s.has(".faulty:target .how", "missing broken here")
		s.home.Run("audit", "acknowledge", "--reason", "a bad disk")
		s.visit("/calls")
		s.has("#break")
	})
}

// append adds n such entries, and returns the index of the last.
func (s site) append(n int, like audit.Event) int64 {
	must(s.T, storetest.Append(s.Context(), s.db, "default", slices.Repeat([]audit.Event{like}, n)...))
	for r, err := range s.db.Entries(s.Context(), "default", audit.Query{Call: like.Call, NewestFirst: true}) {
		must(s.T, err)
		return r.Index
	}
	return 0
}

func (s site) tamper(statement string) {
	db := accesstest.Must(sql.Open("sqlite", s.home.Path("decklog.db")+"?_pragma=busy_timeout(60000)"))(s)
	_, err := db.Exec(`DROP TRIGGER IF EXISTS audit_entries_no_update; DROP TRIGGER IF EXISTS audit_entries_no_delete; ` + statement)
	must(s.T, errors.Join(err, db.Close()))
}

// download has the page fetch the address that a script gives, and returns the file's path.
func (s site) download(address, name string) string {
	var content []byte
	for _, b := range evaluate[[]rune](s.browser, `(r => {
		r.open("GET", `+address+`, false); r.overrideMimeType("text/plain; charset=x-user-defined"); r.send();
		return [...r.responseText].map((c) => c.charCodeAt(0))
	})(new XMLHttpRequest())`) {
		content = append(content, byte(b))
	}
	must(s.T, os.WriteFile(s.home.Path(name), content, 0o600))
	return s.home.Path(name)
}
