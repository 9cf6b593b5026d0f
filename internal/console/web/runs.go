package web

import "github.com/decklog/decklog/internal/record/calllog"

type runsPage struct {
	filterForm
	Runs         []*calllog.RunSummary
	Cursor, Next string
	Gap          *gap
}

func listRuns(v *visit) (err error) {
	if to := v.withoutBlanks(); to != "" {
		return v.redirect(to)
	}
	page := runsPage{Cursor: v.query("cursor")}
	if page.filterForm, err = v.filters("grep", "since", "client", "project"); err != nil {
		return err
	}
	if page.Mistake != "" {
		return v.render("runs", "Runs", page)
	}
	page.Runs, err = scan(v, func() ([]*calllog.RunSummary, error) {
		return v.engine.Store.Runs(v.ctx, page.filter, page.Cursor, pageRows+1)
	})
	if err != nil {
		return err
	}
	if len(page.Runs) > pageRows {
		page.Runs, page.Next = page.Runs[:pageRows], page.Runs[pageRows-1].FirstCall
	}
	if page.Gap, err = v.gap(page.filter); err != nil {
		return err
	}
	return v.render("runs", "Runs", page)
}
