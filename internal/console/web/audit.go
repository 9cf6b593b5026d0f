package web

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/decklog/decklog/internal/audit"
)

// verifiedUnasked is the longest chain that is verified each time the page loads.
const verifiedUnasked = 5000

type auditPage struct {
	Size    int64
	Report  *audit.Report // nil until asked for
	Entries []audit.Entry
	Next    string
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
	for record, err := range v.engine.Store.Entries(v.ctx, v.Who.Workspace, query) {
		if err != nil {
			return err
		}
		e, err := record.Entry()
		if err != nil {
			e = audit.Entry{Index: record.Index, Event: audit.Event{Kind: "unreadable"}}
		}
		page.Entries = append(page.Entries, e)
		if len(page.Entries) == pageRows && e.Index > 1 {
			page.Next = strconv.FormatInt(e.Index-1, 10)
		}
	}
	if head.Size <= verifiedUnasked || v.query("verify") != "" {
		report, err := scan(v, func() (audit.Report, error) { return v.engine.Store.VerifyChain(v.ctx, v.trail(), nil) })
		if err != nil {
			return err
		}
		page.Report = &report
	}
	return v.render("audit", "Audit trail", page)
}

func downloadCheckpoint(v *visit) error {
	checkpoint, err := scan(v, func() ([]byte, error) { return v.engine.Store.Checkpoint(v.ctx, v.trail()) })
	if fault, ok := errors.AsType[*audit.Fault](err); ok {
		return &problem{http.StatusConflict, "A broken chain is never signed", "Verifying found that " + fault.Problem + "."}
	} else if err != nil {
		return err
	}
	return v.download(checkpoint)
}

func downloadPublicKey(v *visit) error {
	public, err := audit.PublicKeyOf(v.engine.Key, v.Who.Workspace)
	if err != nil {
		return err
	}
	return v.download([]byte(public.String() + "\n"))
}

func (v *visit) download(text []byte) error {
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", "attachment")
	v.write(text)
	return nil
}
