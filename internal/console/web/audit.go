package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

// verifiedUnasked is the longest chain that is verified each time the page loads.
const verifiedUnasked = 5000

type auditPage struct {
	Size    int64
	Key     audit.PublicKey
	Verdict *verdict // nil until asked for
	Refused string   // why the checkpoint that was brought could not be used
	Entries []audit.Entry
	Next    string
}

// verdict is what verifying found, and when.
type verdict struct {
	audit.Report
	At      time.Time
	Brought *audit.Checkpoint
}

// question is what a verdict answers.
type question struct {
	workspace string
	brought   audit.Checkpoint
}

func (v *visit) trail() audit.Trail {
	return audit.Trail{Store: v.engine.Store, Workspace: v.Who.Workspace}
}

func showAudit(v *visit) error {
	head, err := v.engine.Store.ChainHead(v.ctx, v.Who.Workspace)
	if err != nil {
		return err
	}
	page, query := auditPage{Size: head.Size}, audit.Query{NewestFirst: true, Limit: pageRows}
	if from := v.query("from"); from != "" {
		if query.From, err = strconv.ParseInt(from, 10, 64); err != nil {
			return &problem{http.StatusBadRequest, "This page of entries does not exist", "“from” is the number of an entry."}
		}
	}
	keys, err := v.engine.Store.PublicKeys(v.ctx, v.engine.Key, v.Who.Workspace)
	if err != nil {
		return err
	}
	page.Key = keys[0]
	var brought *audit.Checkpoint
	if text := v.query("checkpoint"); text != "" {
		if brought, err = audit.ReadCheckpoint(strings.NewReader(text), keys...); err != nil {
			v.status, page.Refused = http.StatusBadRequest, err.Error()
		}
	}
	// A checkpoint that could not be used must not stand beside the word "verified".
	if page.Refused == "" && (head.Size <= verifiedUnasked || brought != nil || v.query("verify") != "") {
		if page.Verdict, err = v.verify(brought, head.Size > verifiedUnasked && query.From != 0); err != nil {
			return err
		}
	}
	for record, err := range v.engine.Store.Entries(v.ctx, v.Who.Workspace, query) {
		if err != nil {
			return err
		}
		page.Entries = append(page.Entries, record.Shown())
		if len(page.Entries) == pageRows && record.Index > 1 {
			page.Next = strconv.FormatInt(record.Index-1, 10)
		}
	}
	page.showGap(query.From)
	return v.render("audit", "Audit trail", page)
}

// verify reuses its last verdict for someone who pages through a long chain.
func (v *visit) verify(brought *audit.Checkpoint, paging bool) (*verdict, error) {
	asked := question{v.Who.Workspace, *cmp.Or(brought, &audit.Checkpoint{})}
	if last, ok := v.verdicts.Find(asked); ok && paging && last.Break == v.Break() {
		return last, nil
	}
	report, err := scan(v, func() (audit.Report, error) { return v.engine.Store.VerifyChain(v.ctx, v.trail(), brought) })
	if err != nil {
		return nil, err
	}
	found := &verdict{report, v.Now, brought}
	v.verdicts.Put(asked, found)
	return found, nil
}

// faulty is the index of the entry that verifying stopped at, or 0.
func (p auditPage) faulty() int64 {
	if p.Verdict == nil || p.Verdict.OK {
		return 0
	}
	return p.Verdict.Fault.Index
}

// showGap gives a missing entry a row, if its place is on the page.
func (p *auditPage) showGap(from int64) {
	index := p.faulty()
	at, present := slices.BinarySearchFunc(p.Entries, index, func(e audit.Entry, index int64) int { return cmp.Compare(index, e.Index) })
	if index > 0 && !present && (from == 0 || index <= from) && (at < len(p.Entries) || p.Next == "") {
		p.Entries = slices.Insert(p.Entries, at, audit.Entry{Index: index, Event: audit.Event{Kind: "missing"}})
	}
}

// IsFaulty reports whether this is the entry that the page's verdict names.
func (v *visit) IsFaulty(index int64) bool {
	page, ok := v.Page.(auditPage)
	return ok && page.faulty() == index
}

// EntryLink leads to an entry, below a few later ones, and keeps the verdict.
func (v *visit) EntryLink(index int64) string {
	return fmt.Sprintf("%s#entry-%d", v.With("from", strconv.FormatInt(index+3, 10)), index)
}

// Break says why the trail is broken, for a notice that is not worth a failed page.
func (v *visit) Break() string {
	ctx, cancel := context.WithTimeout(v.ctx, time.Second)
	defer cancel()
	problem, _ := v.engine.Store.CheckChain(ctx, v.Who.Workspace)
	return problem
}

// takeCheckpoint moves one into the page's address, where paging keeps it.
func takeCheckpoint(v *visit) error {
	err := v.r.ParseMultipartForm(maxForm)
	var text []byte
	if err == nil {
		var brought io.Reader = strings.NewReader(v.r.PostFormValue("text"))
		if file, _, err := v.r.FormFile("file"); err == nil {
			defer file.Close()
			brought = file
		}
		text, err = audit.ReadNote(brought)
	}
	if err != nil || len(text) > maxCheckpoint {
		return &problem{http.StatusBadRequest, "That is no checkpoint", "Choose the file or paste its text: a few short lines, the first of which starts with “decklog/”."}
	}
	return v.redirect(link("/audit", "checkpoint", string(text)))
}

// maxCheckpoint fits an address. Ours are about 250 bytes.
const maxCheckpoint = 2 << 10
