package web

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/record/calllog"
)

// filterForm is the filters of a list, as the address gives them.
type filterForm struct {
	Fields   []field
	Filtered bool
	Mistake  string
	filter   calllog.Filter
}

// field is a filter in the form.
type field struct {
	calllog.Param
	Value string
	Rare  bool // it is folded away while it is empty
}

// withoutBlanks is the address to go to, if a form has sent blank fields: one to share has none.
func (v *visit) withoutBlanks() string {
	for name := range v.r.URL.Query() {
		if v.query(name) == "" {
			return v.With(name, "")
		}
	}
	return ""
}

// filters reads the address. The common ones come first, in that order, and are never folded away.
func (v *visit) filters(common ...string) (form filterForm, err error) {
	query := v.r.URL.Query()
	for _, name := range []string{"cursor", "live", "after", "workspace"} {
		query.Del(name)
	}
	form.Filtered = len(query) > 0
	form.Fields = make([]field, len(common))
	for _, p := range calllog.Params() {
		p.Help = strings.ReplaceAll(p.Help, "`", "")
		value := query.Get(p.Name)
		if on, _ := strconv.ParseBool(value); p.Switch && !on {
			value = ""
		}
		if i := slices.Index(common, p.Name); i >= 0 {
			form.Fields[i] = field{p, value, false}
		} else {
			form.Fields = append(form.Fields, field{p, value, !p.Switch && value == ""})
		}
	}
	if form.filter, err = calllog.ParseFilter(query, v.Now); err == nil {
		form.filter = v.visible(form.filter)
		form.filter.Run, err = v.engine.Store.ResolveRun(v.ctx, form.filter)
	}
	if mistake, ok := errors.AsType[*calllog.ParamError](err); ok {
		v.status, form.Mistake, err = http.StatusBadRequest, mistake.Error(), nil
	}
	return form, err
}

// gap is a call that a record's timeline may lack.
type gap struct{ Call, Note string }

func (v *visit) gap(f calllog.Filter) (*gap, error) {
	f = v.visible(f)
	row, err := v.engine.Store.TimelineGap(v.ctx, f)
	if row == nil {
		return nil, err
	}
	return &gap{row.ID, insight.Incomplete(row)}, err
}
